"""`itcq work --dask`, on a real scheduler and real worker processes."""

import os
import signal
import subprocess
from contextlib import closing

import pytest
from cluster.machines import DaskCluster
from support import Itcq, is_running, wait_for

# The task of cell 2 notes its process, and lasts until the file `go` exists.
WAITS = """
if cell["n"] == 2:
    Path(f"pid-{os.getpid()}").touch()
    while not Path("go").exists():
        time.sleep(0.05)
return {"x": rng.random()}
"""


def task_processes(itcq):
    return [pid for path in itcq.folder.glob("pid-*") if is_running(pid := int(path.name[4:]))]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Two workers of one thread, the first under a nanny, as `dask worker` starts them by default."""
    with closing(DaskCluster(tmp_path_factory.mktemp("dask"))) as cluster:
        workers = [cluster.add_worker(nanny=True), cluster.add_worker()]
        wait_for(lambda: all("Registered to" in worker.said() for worker in workers))
        yield cluster


@pytest.fixture
def empty(tmp_path_factory):
    with closing(DaskCluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


def test_mod11_gives_the_same_metrics_on_sqlite_postgresql_and_dask(tmp_path, postgres_url, shared):
    exports = []
    for name, db, options in [
        ("sqlite", None, []),
        ("postgres", postgres_url, []),
        ("dask", None, ["--dask", shared.address]),
    ]:
        itcq = Itcq(tmp_path / name, db)
        itcq("init", "--pilot", "mod11")
        itcq("work", *options)
        assert itcq.value("SELECT count(*) FROM tasks WHERE state <> 'done'") == 0
        exports.append(itcq.export("mod11-pilot"))
    assert itcq.value("SELECT count(*) FROM workers") == 2
    assert exports[0] and exports[0] == exports[1] == exports[2]


def test_crashes_and_timeouts_fail_their_own_tasks_and_spare_the_cluster(itcq, shared):
    body = """
    if cell["n"] == 1:
        os.kill(os.getpid(), signal.SIGSEGV)
    time.sleep(600 * (cell["n"] == 2))
    return {"x": 1 / (cell["n"] - 3)}
    """
    itcq.study(body, cells="grid(n=[1, 2, 3, 4])", repeats=1, timeout=0.5)
    itcq("init", "toy.py")
    itcq("work", "--dask", shared.file)
    crash, timeout, error, fine = itcq.export()
    assert "SIGSEGV" in crash["error"] and "Timeout" in timeout["error"]
    assert "ZeroDivisionError" in error["error"] and fine["x"] == "1.0"
    assert all(process.poll() is None for process in shared.started)


def test_sets_keep_their_order_although_a_nanny_sets_its_own_hash_seed(itcq, shared):
    body = """
    Path(f"pid-{os.getpid()}").touch()
    while len(list(Path().glob("pid-*"))) < 2:  # So that both workers take part.
        time.sleep(0.05)
    return {"order": "".join(set("abcdefghijk"))}
    """
    itcq.study(body, repeats=1)
    itcq("init", "toy.py")
    itcq("work", "--dask", shared.address)
    for task in (1, 2):
        assert "It matches" in itcq("replay", task).stdout
    wait_for(lambda: not task_processes(itcq))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_clusters_tasks_end_with_the_submitting_process(itcq, shared, ending):
    itcq.study(WAITS, repeats=2)
    itcq("init", "toy.py")
    work = itcq.start("work", "--dask", shared.address)
    wait_for(lambda: len(task_processes(itcq)) == 2)
    work.send_signal(ending)
    status = work.wait()
    wait_for(lambda: not task_processes(itcq) and not list(shared.folder.rglob("itcq-*")))
    if ending == signal.SIGINT:
        assert status == 130 and "Traceback" not in work.said()
        assert itcq.progress()[1] == 0


def test_workers_come_freeze_and_die_and_at_last_the_scheduler_does(itcq, empty):
    itcq.study(WAITS, cells="grid(n=[2])", repeats=1)
    itcq("init", "toy.py")
    work = itcq.start("work", "--dask", empty.address, "--lease", 3)
    wait_for(lambda: "Waiting for workers" in work.said())

    frozen = empty.add_worker()
    [first] = wait_for(lambda: task_processes(itcq))
    frozen.send_signal(signal.SIGSTOP)
    wait_for(lambda: itcq.progress() == (1, 0, 0, 0))
    assert "Lost the Dask worker" in work.said()
    frozen.kill()
    wait_for(lambda: not is_running(first))

    empty.add_worker(threads=2)
    wait_for(lambda: task_processes(itcq) and itcq.value("SELECT count(*) FROM workers") >= 3)
    empty.scheduler.kill()
    assert work.wait() == 1
    assert "scheduler is gone" in work.said() and "Traceback" not in work.said()
    wait_for(lambda: not task_processes(itcq))
    assert itcq.progress() == (1, 0, 0, 0)
    assert itcq.value("SELECT count(*) FROM failures") == 0


def test_code_reaches_a_machine_that_cannot_see_its_folder(itcq, empty, rscript, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount", "--uts"]
    if subprocess.run(" ".join([*unshare, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces, to hide a folder")
    hide = f'mount -t tmpfs none {tmp_path} && hostname far && PATH={os.environ["PATH"]} exec "$@"'
    empty.add_worker(inside=[*unshare, "sh", "-c", hide, "sh"])
    itcq.write("data/shift.txt", "100")
    itcq.write("code/tools/helper.py", "SCALE = 3")
    itcq.write("code/model.R", "one_rep <- function(cell) list(r = cell$n + 0.5)")
    body = """
    shift = int(Path("../data/shift.txt").read_text())
    [row] = in_r(cell, rng)
    return {"x": SCALE * cell["n"] + shift, "r": row["r"], "undeclared": Path("other").exists()}
    """
    top = "from tools.helper import SCALE\nin_r = RFunction('model.R', 'one_rep')"
    for name in ("toy", "edited"):
        study = itcq.study(body, name=name, top=top, repeats=1, files=["../data/shift.txt"])
        itcq("init", study.rename(itcq.folder / "code" / study.name))
    itcq.write("code/other", "")
    itcq("work", "--study", "edited", "--max-tasks", 1)
    with (itcq.folder / "code/edited.py").open("a") as file:
        file.write("SCALE = 4\n")

    said = itcq("work", "--dask", empty.address, status=3).stderr
    assert itcq.rows("SELECT x, r, undeclared FROM results_toy ORDER BY n") == [(103, 1.5, 0), (106, 2.5, 0)]
    assert itcq.rows("SELECT DISTINCT host FROM tasks WHERE study = 'toy'") == [("far",)]
    assert itcq.value("SELECT min(cpu_seconds) FROM tasks WHERE study = 'toy'") > 0
    assert "file changed: edited.py" in said and itcq.progress("edited") == (1, 0, 1, 0)


def test_a_missing_scheduler_file_or_a_bad_address_gets_a_clear_message(itcq):
    itcq.study()
    itcq("init", "toy.py")
    assert "no Dask scheduler file" in itcq("work", "--dask", "nowhere.json", status=1).stderr
    assert "No Dask scheduler answers" in itcq("work", "--dask", "tcp://127.0.0.1:port", status=1).stderr
