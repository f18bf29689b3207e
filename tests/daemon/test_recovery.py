"""Workers that are killed, frozen or signalled."""

import json
import os
import signal
import sqlite3
from pathlib import Path

import psutil
import pytest
from support import Itcq, is_running, wait_for

from itcq.daemon.tree import is_stopped

# A task waits while the file 'hold' names the process that it began under.
HELD = """
    Path(f"began-{os.getppid()}").touch()
    while Path("hold").exists() and Path("hold").read_text() in ("", str(os.getppid())):
        time.sleep(0.02)
    return {"x": rng.random(), "worker": os.getppid()}
"""


def start_held(itcq, *options):
    itcq.write("hold", "")
    worker = itcq.start("work", *options)
    wait_for((itcq.folder / f"began-{worker.pid}").exists)
    itcq.write("hold.new", str(worker.pid)).rename(itcq.folder / "hold")
    return worker


def test_killing_every_worker_many_times_fails_nothing(either):
    either("init", either.study(HELD, cells="[{}]", repeats=1))
    for _ in range(5):
        worker = start_held(either)
        worker.kill()
        worker.wait()
    status = json.loads(either("status", "--json").stdout)
    assert status["studies"][0]["tasks"] == {"pending": 1, "running": 0, "done": 0, "failed": 0}
    assert {worker["state"] for worker in status["workers"]} == {"dead"}
    either("work")
    assert either.progress() == (0, 0, 1, 0)
    assert either.value("SELECT count(*) FROM failures") == 0


def test_a_live_worker_takes_over_from_one_that_is_a_zombie(itcq):
    itcq("init", itcq.study(HELD))
    doomed = start_held(itcq)
    survivor = itcq.start("work", "--lease", 3600)
    wait_for(lambda: itcq.progress() == (0, 1, 9, 0))
    doomed.kill()  # and never waited for
    assert survivor.wait() == 0
    assert itcq.progress() == (0, 0, 10, 0)
    assert "has died" in survivor.said()


def test_a_killed_worker_leaves_no_process_or_file(itcq):
    body = """
        helpers = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
        Path(os.environ["TMPDIR"], "draws.csv").touch()
        Path("new").write_text(" ".join(map(str, [os.environ["TMPDIR"], *(p.pid for p in helpers)])))
        Path("new").rename("left")
        sum(range(10**15))  # never lets go of the GIL
    """
    itcq("init", itcq.study(body))
    worker = itcq.start("work")
    wait_for((itcq.folder / "left").exists)
    scratch, *helpers = (itcq.folder / "left").read_text().split()
    family = [process.pid for process in psutil.Process(worker.pid).children(recursive=True)]
    assert set(map(int, helpers)) < set(family)
    os.killpg(worker.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, family)) and not Path(scratch).exists())


def test_a_frozen_worker_that_wakes_after_losing_its_claim_cannot_write(either):
    either("init", either.study(HELD))
    frozen = start_held(either)
    wait_for(lambda: either.value("SELECT count(*) FROM itcq_environment"))
    frozen.send_signal(signal.SIGTSTP)
    wait_for(lambda: is_stopped(frozen.pid))
    other = either.start("work", "--lease", 3600)
    assert other.wait() == 0
    (either.folder / "hold").unlink()
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait() == 0
    assert either.rows("SELECT worker, count(*) FROM results_toy GROUP BY 1") == [(other.pid, 10)]


def test_a_silent_worker_that_lives_keeps_its_task_while_there_are_others(itcq):
    itcq("init", itcq.study("time.sleep(0.1)\n" + HELD.replace("\n    ", "\n"), repeats=30))
    starved = start_held(itcq)
    starved.send_signal(signal.SIGTSTP)
    itcq("work", "--lease", 2, "--max-tasks", 45)
    assert itcq.progress() == (14, 1, 45, 0)
    (itcq.folder / "hold").unlink()
    starved.send_signal(signal.SIGCONT)
    assert starved.wait() == 0
    assert itcq.rows("SELECT DISTINCT attempts FROM tasks") == [(1,)]


def test_ctrl_z_never_stops_a_worker_inside_a_write(itcq):
    itcq("init", itcq.study(repeats=150_000))
    worker = itcq.start("work", "-j", 2)
    wait_for(lambda: itcq.progress()[2] > 2000)
    probe = sqlite3.connect(itcq.db, isolation_level=None, timeout=0)
    for _ in range(25):
        worker.send_signal(signal.SIGTSTP)
        wait_for(lambda: is_stopped(worker.pid))
        probe.executescript("BEGIN IMMEDIATE; ROLLBACK")
        worker.send_signal(signal.SIGCONT)
        wait_for(lambda: not is_stopped(worker.pid))
        itcq.progress()
    probe.close()


def test_suspension_does_not_count_towards_a_timeout(itcq):
    itcq("init", itcq.study(HELD, cells="[{}]", repeats=1, timeout=3))
    worker = start_held(itcq)
    worker.send_signal(signal.SIGTSTP)
    silence = "SELECT now - heartbeat_at FROM itcq_worker, itcq_clock"
    wait_for(lambda: itcq.value(silence) > 4.5)
    worker.send_signal(signal.SIGCONT)
    wait_for(lambda: itcq.value(silence) < 1)
    (itcq.folder / "hold").unlink()
    assert worker.wait() == 0
    assert itcq.value("SELECT count(*) FROM failures") == 0
    assert itcq.value("SELECT wall_seconds FROM tasks") < 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_finished_work_and_hands_back_the_rest(itcq, number):
    body = "if next(calls) == 7: Path('stuck').touch(); time.sleep(600)\nreturn {'x': 1}"
    itcq("init", itcq.study(body, top="calls = iter(range(99))"))
    worker = itcq.start("work")
    wait_for((itcq.folder / "stuck").exists)
    family = [process.pid for process in psutil.Process(worker.pid).children(recursive=True)]
    os.killpg(worker.pid, number)
    assert worker.wait() == 128 + number
    assert itcq.progress() == (3, 0, 7, 0)
    assert not any(map(is_running, family))


def test_sigterm_to_every_process_blames_no_task(itcq):
    itcq("init", itcq.study(HELD))
    worker = start_held(itcq)
    for process in (*psutil.Process(worker.pid).children(), worker):
        process.terminate()
    worker.wait()
    assert itcq.value("SELECT count(*) FROM failures") == 0


def test_ctrl_c_waits_for_a_held_database_and_a_second_gives_up(itcq):
    itcq("init", itcq.study(HELD))
    worker = start_held(itcq)
    holder = sqlite3.connect(itcq.db, isolation_level=None, timeout=60)
    holder.execute("BEGIN IMMEDIATE")
    worker.send_signal(signal.SIGINT)
    wait_for(lambda: "Ctrl-C again gives up" in worker.said())
    worker.send_signal(signal.SIGINT)
    assert worker.wait() == 130
    holder.close()
    itcq("work")
    assert itcq.progress() == (0, 0, 10, 0)


def test_tidying_away_the_lock_files_harms_nothing(itcq):
    itcq("init", itcq.study(HELD))
    worker = start_held(itcq)
    locks = itcq.folder / "itcq.db-locks"
    [token] = [path for path in locks.iterdir() if path.name != "write"]
    token.unlink()
    wait_for(token.exists)
    (itcq.folder / "hold").unlink()
    assert worker.wait() == 0


def test_mod11_is_identical_from_one_worker_from_four_and_after_a_kill(itcq, tmp_path):
    four, killed = Itcq(tmp_path / "four"), Itcq(tmp_path / "killed")
    for each in (itcq, four, killed):
        each("init", "--pilot", "mod11")
    itcq("work")
    four("work", "-j", 4)
    total = itcq.progress("mod11-pilot")[2]
    worker = killed.start("work")
    wait_for(lambda: killed.progress("mod11-pilot")[2] >= total // 4)
    worker.kill()
    assert worker.wait() == -signal.SIGKILL
    assert killed.progress("mod11-pilot")[2] < total
    killed("work")
    assert itcq.export("mod11-pilot") == four.export("mod11-pilot") == killed.export("mod11-pilot")
