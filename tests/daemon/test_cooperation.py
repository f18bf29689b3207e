"""Many workers on one database."""

import json
import sqlite3
import subprocess
import sys
from collections import Counter

from support import Itcq, wait_for

LOGGED = """
    with open("ran.log", "a") as log:
        log.write(f"{(x := rng.random())}\\n")
    time.sleep(0.5 if x < 0.01 else 0)  # so that claims overrun
    return {"x": x}
"""


def test_workers_that_start_together_on_a_new_database_run_each_task_once(itcq):
    itcq.study(LOGGED, repeats=500)
    command = f"{sys.executable} -m itcq init toy.py && {sys.executable} -m itcq work"
    starts = [
        subprocess.Popen(command, shell=True, cwd=itcq.folder, stderr=subprocess.PIPE) for _ in range(32)
    ]
    said = [process.communicate()[1].decode() for process in starts]
    assert [process.returncode for process in starts] == [0] * 32, said
    assert sum("toy: registered" in text for text in said) == 1
    assert itcq.progress() == (0, 0, 1000, 0)
    runs = Counter((itcq.folder / "ran.log").read_text().split())
    assert len(runs) == runs.total() - itcq.report()["provenance"]["replayed"] == 1000


def test_results_do_not_depend_on_workers_or_on_other_cells(either, tmp_path):
    body = "return {'x': rng.random(), 'global': np.random.random(), 'order': ''.join(set('abcdefgh'))}"
    either("init", either.study(body, repeats=200))
    either("work", "-j", 4)
    other = Itcq(tmp_path / "other")
    other("init", other.study(body, repeats=200, cells="grid(n=[0, 1.0, 2])"))
    other("work")

    def metrics(rows):
        return [(float(row["n"]), row["rep"], row["x"], row["global"], row["order"]) for row in rows]

    assert metrics(either.export()) == metrics(other.export())[200:]


def test_an_overrunning_claim_hands_back_what_it_has_not_started(itcq):
    body = """
        if next(calls) == 30:
            while not Path("go").exists(): time.sleep(0.05)
        return {"x": 1}
    """
    itcq("init", itcq.study(body, top="calls = iter(range(10**6))", repeats=100))
    worker = itcq.start("work")
    wait_for(lambda: itcq.progress() == (169, 1, 30, 0))
    itcq.write("go", "")
    assert worker.wait() == 0
    assert itcq.rows("SELECT DISTINCT attempts FROM tasks") == [(1,)]


def test_workers_wait_for_a_held_lock_say_so_and_lose_nothing(itcq):
    itcq("init", itcq.study(LOGGED, repeats=1500))
    workers = [itcq.start("work", "--lease", 2) for _ in range(2)]
    wait_for(lambda: itcq.progress()[2])
    reader, writer = (sqlite3.connect(itcq.db, isolation_level=None, timeout=60) for _ in range(2))
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM tasks").fetchone()
    writer.execute("BEGIN IMMEDIATE")
    wait_for(lambda: all("Waiting for" in worker.said() for worker in workers))
    assert json.loads(itcq("status", "--json").stdout)["studies"][0]["tasks"]["pending"] > 0
    wait_for(
        lambda: (
            min(w["seconds_since_heartbeat"] for w in json.loads(itcq("status", "--json").stdout)["workers"])
            > 4
        )
    )
    writer.close()
    assert [worker.wait() for worker in workers] == [0, 0]
    reader.close()
    assert (
        len((itcq.folder / "ran.log").read_text().split()) == 3000 + itcq.report()["provenance"]["replayed"]
    )
    assert itcq.rows("SELECT DISTINCT state FROM workers") == [("stopped",)]


def test_bounds(itcq):
    itcq("init", itcq.study(repeats=50), itcq.study("time.sleep(600)", name="slow"))
    itcq("work", "--study", "toy", "--max-tasks", 37, "-j", 3)
    assert itcq.progress() == (63, 0, 37, 0)
    itcq("work", "--study", "slow", "--max-time", "1s")
    assert itcq.progress("slow") == (10, 0, 0, 0)


def test_a_daemon_waits_for_more(itcq):
    itcq("init", itcq.study())
    daemon = itcq.start("work", "--wait")
    wait_for(lambda: itcq.progress()[2] == 10)
    itcq("init", itcq.study(name="later"))
    wait_for(lambda: itcq.progress("later")[2] == 10)
    assert daemon.poll() is None


def test_a_blocked_study_stays_pending_while_the_others_finish(either):
    top = """
        def prepare():
            if not Path("tool").exists(): raise Blocked("Install the tool.")
            return {"tool": "7.1"}
    """
    either("init", either.study(), either.study(name="needy", top=top, prepare="prepare"))
    assert "Install the tool." in either("work", "-j", 2, status=3).stderr
    assert (either.progress(), either.progress("needy")) == ((0, 0, 10, 0), (10, 0, 0, 0))
    assert "Install the tool." in either("status").stdout
    either.write("tool", "")
    either("work")
    assert "Install" not in either("status").stdout
    assert "7.1" in either("report", "needy", "--format", "json").stdout


def test_libraries_get_one_thread_unless_the_user_chose(itcq):
    body = "return {name: os.environ[f'{name}_NUM_THREADS'] for name in ('OMP', 'OPENBLAS', 'NUMBA')}"
    itcq("init", itcq.study(body))
    itcq("work", "--max-tasks", 5)
    itcq("work", env={"OPENBLAS_NUM_THREADS": "2"})
    assert itcq.rows("SELECT DISTINCT OMP, OPENBLAS, NUMBA FROM results_toy ORDER BY 2") == [
        ("1", "1", "1"),
        ("1", "2", "1"),
    ]


def test_cpu_includes_grandchildren_ended_or_alive_and_not_prepare(itcq):
    top = """
        BURN = "import sys, time\\nfor _ in sys.stdin:\\n t = time.process_time() + 0.3"
        BURN += "\\n while time.process_time() < t: pass\\n print(flush=True)"
        def start():
            return subprocess.Popen([sys.executable, "-c", BURN], stdin=-1, stdout=-1, bufsize=0)
        def burn(process):
            process.stdin.write(b"\\n"); process.stdout.readline()
        def prepare():
            global server
            burn(server := start())
    """
    body = """
        if cell["n"] == 1: start().communicate(b"\\n")
        if cell["n"] == 2: burn(server)
        if cell["n"] == 3: time.sleep(0.3)
        return {"x": 1}
    """
    itcq("init", itcq.study(body, top=top, prepare="prepare", cells="grid(n=[1, 2, 3])", repeats=2))
    itcq("work")
    for n, cpu, load in itcq.rows("SELECT n, cpu_seconds, load_average FROM results_toy"):
        assert (cpu < 0.1) if n == 3 else (0.27 < cpu < 0.55)
        assert load >= 0


def test_a_studys_own_generators_neither_repeat_nor_differ_between_workers(itcq):
    top = """
        import random
        TRUTH = np.random.normal()
        G, L, R = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
    """
    body = "time.sleep(0.01)\nreturn {'truth': TRUTH, 'g': G.random(), 'l': L.rand(), 'r': R.random()}"
    itcq("init", itcq.study(body, top=top, repeats=20))
    for _ in range(2):
        itcq("work", "--max-tasks", 20)
    distinct = ", ".join(f"count(DISTINCT {name})" for name in ("truth", "g", "l", "r"))
    assert itcq.rows(f"SELECT {distinct} FROM results_toy") == [(1, 40, 40, 40)]
    assert "It matches" in itcq("replay", 40).stdout


def test_generators_inside_objects_defaults_closures_and_forks_do_not_repeat_either(itcq):
    top = """
        import functools, multiprocessing
        class Simulator:
            shared = np.random.default_rng(1)
            def __init__(self): self.parts = {"rng": [np.random.default_rng(1)]}
        def closure(own): return lambda: own.random()
        def default(own=np.random.default_rng(1)): return own.random()
        def forked():
            with multiprocessing.get_context("fork").Pool(1) as pool: return pool.apply(global_draw)
        def global_draw(): return np.random.random()
        SIM, CLOSURE = Simulator(), closure(np.random.default_rng(1))
        BOUND = functools.partial(np.random.default_rng(1).uniform, 0, 1)
    """
    body = """
        draws = [SIM.parts["rng"][0].random, SIM.shared.random, default, CLOSURE, BOUND, forked, forked]
        return [{"method": str(number), "x": draw()} for number, draw in enumerate(draws)]
    """
    itcq("init", itcq.study(body, top=top, repeats=2))
    for _ in range(2):
        itcq("work", "--max-tasks", 2)
    assert itcq.value("SELECT count(DISTINCT x) FROM results_toy") == 4 * 7
    assert "It matches" in itcq("replay", 4).stdout


def test_a_task_can_pass_its_cell_to_a_pool_but_not_alter_it(itcq):
    top = "import multiprocessing\ndef double(cell): return 2 * cell['n']"
    body = """
        if cell["n"] == 1: cell["n"] = 5
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return {"x": pool.apply(double, [cell])}
    """
    itcq("init", itcq.study(body, top=top, repeats=1, timeout=120))
    itcq("work")
    assert itcq.rows("SELECT x, substr(error, 1, 30) FROM results_toy ORDER BY n") == [
        (None, "TypeError: A cell is read-only"),
        (4, None),
    ]


def test_many_studies_do_not_mean_as_many_processes(itcq):
    body = """
        import psutil
        siblings = psutil.Process().parent().children()
        return {"children": sum("itcq.daemon.child" in each.cmdline() for each in siblings)}
    """
    itcq("init", *(itcq.study(body, name=f"s{number}") for number in range(9)))
    itcq("work")
    assert itcq.value("SELECT sum(done + failed) FROM progress") == 90
    assert max(itcq.value(f"SELECT max(children) FROM results_s{number}") for number in range(9)) <= 4
