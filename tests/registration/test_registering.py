"""Registration freezes a study once it has a result."""

import json
import shutil
import sqlite3

import pytest
from support import Itcq, wait_for

DECIDE = """
    LIMIT = 0.1
    def decide(results):
        check = Check("mean", stats.mean(results.x), at_least=LIMIT)
        return [Finding("primary", "high" if check.passed else "low", "A sentence.", [check])]
"""


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"seed": 2}, "seed: 1 -> 2"),
        ({"repeats": 6}, "repeats: 5 -> 6"),
        ({"cells": "grid(n=[1, 3])"}, 'cell added: {"n":3}'),
        ({"body": "return {'x': 0}"}, "+    return {'x': 0}"),
    ],
)
def test_a_changed_study_is_refused_with_the_difference(itcq, change, shown):
    itcq("init", itcq.study())
    itcq("work", "--max-tasks", 1)
    itcq.study(**change)
    for command, status in ((["init", "toy.py"], 1), (["init"], 1), (["work"], 3)):
        assert shown in itcq(*command, status=status).stderr
    assert itcq.progress() == (9, 0, 1, 0)
    itcq.study()
    itcq("work")


def test_a_design_that_changes_with_the_environment_is_refused(itcq):
    itcq("init", itcq.study(seed="int(os.environ.get('SEED', 1))"))
    assert "seed: 1 -> 9" in itcq("work", env={"SEED": "9"}, status=3).stderr


def test_editing_just_works_before_the_first_result_and_for_pilots(either):
    either("init", either.study())
    either("run", "--pilot", "toy.py")
    either("run", "--pilot", either.study("return {'y': 1}"))
    either("work")
    assert either.value("SELECT sum(y) FROM results_toy") == 10
    assert either.value("SELECT sum(y) FROM results_toy_pilot") == 4


def test_a_pilot_never_shows_registered_data(itcq):
    itcq("run", itcq.study())
    itcq("run", "--pilot")
    assert not {row["x"] for row in itcq.export()} & {row["x"] for row in itcq.export("toy-pilot")}
    assert itcq.report("toy-pilot")["status"] == "pilot"


def test_a_helper_edited_mid_run_never_mixes_with_the_old(itcq):
    itcq.write("helper.py", "VERSION = 1")
    body = "import importlib, helper; time.sleep(0.01)\nreturn {'version': importlib.reload(helper).VERSION}"
    itcq("init", itcq.study(body, repeats=5000))
    worker = itcq.start("work", "-j", 2)
    wait_for(lambda: itcq.progress()[2])
    itcq.write("helper.new", "VERSION = 2").rename(itcq.folder / "helper.py")
    assert worker.wait() == 3
    assert itcq.rows("SELECT DISTINCT version FROM results_toy") == [(1,)]


def test_numba_does_not_run_an_edited_helper_from_its_cache(itcq):
    top = "import numba, helper\n@numba.njit(cache=True)\ndef kernel(): return helper.value()"
    itcq.study("return {'x': kernel()}", top=top)
    for value in (1, 2):
        itcq.write("helper.py", f"import numba\n@numba.njit\ndef value(): return {value}")
        itcq("init", "--pilot", "toy.py")
        itcq("work", env={"ITCQ_CACHE": str(itcq.folder / "cache")})
        assert itcq.rows("SELECT DISTINCT x FROM results_toy_pilot") == [(value,)]


def test_amend_queues_what_is_new_and_keeps_every_result(either):
    either("run", either.study(top=DECIDE, decide="decide"))
    before = either.export()
    either.study(top=DECIDE, decide="decide", cells="grid(n=[1, 2, 3])", repeats=6)
    assert "8 tasks newly queued" in either("amend", "toy", "--reason", "More of both").stderr
    either("work")
    assert [row for row in either.export() if row["n"] != "3" and row["rep"] != "6"] == before
    assert either.rows("SELECT count(*) FROM tasks GROUP BY code_hash ORDER BY 1") == [(8,), (10,)]
    report = either("report").stdout
    assert "More of both" in report
    assert "decision rules" not in report


def test_rerun_keeps_superseded_results_and_the_report_tells_of_new_rules(either):
    either("run", either.study(top=DECIDE, decide="decide"))
    old = sorted(either.rows("SELECT x FROM results_toy"))
    either.study("return {'x': 2.5}", top=DECIDE.replace("0.1", "2"), decide="decide")
    either("amend", "toy.py", "--reason", "Fix a bug", "--rerun")
    assert either.progress() == (10, 0, 0, 0)
    either("work")
    assert either.rows("SELECT x, count(*) FROM results_toy GROUP BY 1") == [(2.5, 10)]
    assert sorted(either.rows("SELECT x FROM superseded_toy")) == old
    assert "decision rules" in " ".join(either("report").stdout.split())


def test_an_amendment_that_makes_no_sense_is_refused(itcq):
    itcq("run", itcq.study())
    assert "nothing to amend" in itcq("amend", "toy", "--reason", "x", status=1).stderr
    itcq.study(seed=2)
    assert "--rerun" in itcq("amend", "toy", "--reason", "x", status=1).stderr
    assert "needs a reason" in itcq("amend", "toy", "--reason", " ", "--rerun", status=1).stderr


def test_a_daemon_takes_up_an_amendment(itcq):
    itcq("init", itcq.study())
    itcq.start("work", "--wait")
    wait_for(lambda: itcq.progress()[2] == 10)
    itcq("amend", itcq.study("return {'x': 7}"), "--reason", "x", "--rerun")
    wait_for(lambda: itcq.progress()[2] == 10)
    assert itcq.value("SELECT sum(x) FROM results_toy") == 70


def test_drop_asks_first(either):
    either("run", either.study())
    for answer in ("n\n", ""):
        assert "10 finished tasks" in either("drop", "toy", input=answer, status=1).stderr
    assert either.progress() == (0, 0, 10, 0)
    either("drop", "toy", input="y\n")
    either("run", either.study(seed=2, repeats=1))
    assert either.progress() == (0, 0, 2, 0)


def test_a_folder_moves_with_its_database_and_runs_from_anywhere(tmp_path):
    first = Itcq(tmp_path / "first")
    first.write("data.txt", "3")
    first("init", first.study("return {'x': int(Path('data.txt').read_text())}", files=["data.txt"]))
    first("work", "--max-tasks", 4)
    moved = Itcq(first.folder.rename(tmp_path / "moved here"))
    moved("work", cwd="/")
    assert moved.value("SELECT sum(x) FROM results_toy") == 30


def test_the_database_alone_gives_stored_findings_and_runs_no_stored_code(tmp_path):
    author, reader = Itcq(tmp_path / "author"), Itcq(tmp_path / "reader")
    author("run", author.study(top=DECIDE, decide="decide"))
    author("backup", reader.db)
    shutil.rmtree(author.folder)
    connection = sqlite3.connect(reader.db, isolation_level=None)
    connection.execute("UPDATE itcq_file SET content = ?", [f"open({str(tmp_path / 'ran')!r}, 'w')"])
    connection.close()
    report = reader.report()
    assert report["findings"][0]["outcome"] == "high"
    assert "stored" in json.dumps(report)
    reader("replay", 1, status=1)
    assert not (tmp_path / "ran").exists()


def test_init_is_all_or_nothing_and_defaults_to_the_programme(itcq):
    assert "There is no study 'nope'" in itcq("init", itcq.study(), "nope", status=1).stderr
    assert not list(itcq.folder.glob("itcq.db*"))
    itcq("init")
    itcq("init")
    assert itcq.rows("SELECT study, pending FROM progress ORDER BY 1") == [("mod11", 4800), ("sfw06", 434)]


def test_a_finding_needs_the_reps_of_what_it_rests_on(itcq):
    top = """
        def decide(results):
            few = Check("few", stats.mean(results.se[results.n == 2]), above=0, where={"n": 2})
            many = Check("many", stats.mean(results.estimate[results.n == 1]), above=0, where={"n": 1})
            return [Finding("a", "yes", "A.", [many], rests_on=[few]), Finding("b", "yes", "B.", [many])]
    """
    body = "return {'estimate': 1.0, 'truth': 0.0, 'se': 1.0 if rng.random() < 0.5 else None}"
    itcq("run", itcq.study(body, top=top, decide="decide", repeats=40))
    report = itcq.report()
    assert [finding["outcome"] for finding in report["findings"]] == ["undetermined", "yes"]
    assert "Missing intervals" in [notice["topic"] for notice in report["notices"]]
