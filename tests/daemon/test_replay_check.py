"""Finished tasks are run again, which finds what itcq cannot see, and never blames a sound study."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

CLAIM = "[Claim('c', 'Small.', [Check('bias', 'bias', below=100)])]"
READS = "return {'estimate': rng.normal() + float(os.getenv('OFFSET', 0)), 'truth': 0.0}"


def execute(itcq, statement):
    with closing(sqlite3.connect(itcq.db)) as connection, connection:
        connection.execute(statement)


def topics(report):
    return {notice["topic"] for notice in report["notices"]}


def test_state_kept_between_tasks_makes_a_study_irreproducible(either):
    top = "import functools\nbig = np.random.default_rng(1)\ntruth = functools.cache(lambda: big.normal())"
    either("init", either.study("return {'estimate': rng.normal(), 'truth': truth()}", top=top, claims=CLAIM))
    said = either("work", "-j", 2, "--max-tasks", 10, status=3).stderr
    assert "truth is stored as" in said
    assert "per_cell" in said
    assert json.loads(either("status", "--json").stdout)["studies"][0]["status"] == "irreproducible"
    report = either.report()
    assert (report["status"], report["findings"][0]["outcome"]) == ("irreproducible", "undetermined")


def test_a_changed_input_stops_work_until_it_is_undone_or_amended(itcq):
    itcq("init", itcq.study(READS, claims=CLAIM))
    itcq("work", "--max-tasks", 4)
    for _ in range(2):
        assert "estimate is stored as" in itcq("work", env={"OFFSET": "1"}, status=3).stderr
        itcq("retry")
    assert itcq.progress() == (6, 0, 4, 0)
    itcq("work", "--max-tasks", 2)
    assert itcq.progress() == (4, 0, 6, 0)
    itcq("work", env={"OFFSET": "1"}, status=3)
    itcq("amend", "toy", "--reason", "A new offset", env={"OFFSET": "1"})
    itcq("work", env={"OFFSET": "1"})
    report = itcq.report()
    assert (report["status"], report["provenance"]["replayed"]) == ("final", 3)
    assert itcq.value("SELECT count(*) FROM superseded_toy") == 6


def test_under_other_libraries_no_result_is_added_but_the_findings_stand(itcq):
    prepare = "lambda: {'solver': os.getenv('OFFSET', '0')}"
    itcq("init", itcq.study(READS, prepare=prepare, claims=CLAIM, min_complete=0.1))
    itcq("work", "--max-tasks", 9)
    assert "solver 0, now 1" in itcq("work", env={"OFFSET": "1"}, status=3).stderr
    report = itcq.report()
    assert (report["status"], report["findings"][0]["outcome"]) == ("provisional", "holds")


def test_tasks_from_another_kind_of_machine_are_not_replayed(itcq):
    itcq("init", itcq.study(READS))
    itcq("work", "--max-tasks", 5)
    execute(itcq, "UPDATE itcq_worker SET processor = 'Another'")
    itcq("work", env={"OFFSET": "1e-3"})
    assert itcq.report()["status"] == "final"


THREADS = """
    from concurrent.futures import ThreadPoolExecutor, as_completed
    def part(x): time.sleep(np.random.default_rng().random() / 1000); return x
    with ThreadPoolExecutor(4) as pool:
        parts = [pool.submit(part, x) for x in rng.normal(size=40)]
        total = sum(each.result() for each in as_completed(parts))
    return {"estimate": total, "truth": 0.0}
"""
MCMC = """
    x, draws = 0.0, []
    for _ in range(300):
        step = x + np.random.normal()
        x = step if np.log(rng.random()) < (x * x - step * step) / 2 else x
        draws.append(x)
    return {"estimate": np.mean(draws), "truth": 0.0}
"""
ELAPSED = """
    started, x = time.perf_counter(), rng.random()
    return {'estimate': x, 'took': time.perf_counter() - started}
"""


@pytest.mark.parametrize(
    ("body", "arguments", "notices"),
    [
        (THREADS, {}, set()),
        (MCMC, {}, set()),
        (ELAPSED, {"timings": ["took"]}, set()),
        (ELAPSED, {}, {"Unseeded"}),
        (ELAPSED.replace("'estimate': x, 'took'", "'truth': 0, 'estimate'"), {}, {"Unseeded"}),
        ("return {'estimate': rng.random(), 'warm': next(calls) > 2}", {}, {"Not reproduced"}),
    ],
    ids=["threads", "mcmc", "declared timing", "undeclared timing", "time as the estimate", "another metric"],
)
def test_a_sound_study_is_never_called_irreproducible(itcq, body, arguments, notices):
    itcq("init", itcq.study(body, top="calls = iter(range(999))", repeats=20, **arguments))
    itcq("work")
    report = itcq.report()
    assert (report["status"], report["provenance"]["replayed"]) == ("final", 3)
    assert topics(report) & {"Unseeded", "Not reproduced"} == notices


def test_a_failure_that_an_earlier_task_caused_does_not_count(itcq):
    body = """
        if broken: raise RuntimeError("left broken")
        if cell["n"] == 2:
            broken.append(1)
            raise ValueError("its own")
        return {"x": 1}
    """
    itcq("init", itcq.study(body, top="broken = []", repeats="lambda cell: 20 if cell['n'] == 1 else 3"))
    itcq("work")
    assert itcq.rows("SELECT error, count(*) FROM failures GROUP BY 1") == [("ValueError: its own", 3)]
    assert itcq.progress() == (0, 0, 20, 3)


def test_an_extension_never_pools_its_reps_with_those_of_other_inputs(itcq):
    itcq("run", itcq.study(READS))
    itcq("extend", "toy", "--reason", "More", "--until-mcse", 0.01, "--of", "bias", "--most", 9)
    itcq("work", env={"OFFSET": "1"}, status=3)
    assert itcq.progress() == (0, 0, 10, 0)


def test_a_mended_study_runs_although_some_of_its_tasks_had_failed(itcq):
    def write(method):
        run = f"compare(run, {{'m': lambda data, cell, rng: {{'estimate': {method}}}}})"
        return itcq.study("return 1 / (cell['n'] - 1) + rng.random()", top="kept = {}", run=run)

    itcq("init", write("kept.setdefault(0, data)"))
    itcq("work", status=3)
    itcq("amend", write("data"), "--reason", "No cache")
    itcq("work")
    assert itcq.progress() == (0, 0, 5, 5)


SLOW_TO_STORE = """
import time
from itcq.cli import main
from itcq.daemon import worker
exchange = worker.exchange
worker.exchange = lambda db, number, outcomes=(), *rest, **named: (
    time.sleep(1 if outcomes else 0) or exchange(db, number, outcomes, *rest, **named)
)
main()
"""


def test_the_check_is_made_when_the_last_task_allowed_ends_the_study(itcq):
    itcq("init", itcq.study(READS, cells="[{}]", repeats=1))
    command = [sys.executable, "-c", SLOW_TO_STORE, "work", "--max-tasks", "1", "--db", itcq.db]
    subprocess.run(command, cwd=itcq.folder, check=True)
    assert itcq.value("SELECT stage FROM itcq_study") == "finished"
