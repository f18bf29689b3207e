"""A database written by the first release opens whole, and goes on with the same random streams."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import psycopg
import pytest
from sqlalchemy import TableClause, inspect
from support import ROOT

from itcq.store import Database, tables
from itcq.store.wide import results_table
from itcq.study.code import Code

RELEASED = ROOT / "tests/data/schema1"
HALF_RUN = RELEASED / "half_run"


def restore(itcq, dump):
    """Load a dump of schema 1, which is in the SQL of the command's kind of database."""
    if itcq.db.startswith("postgresql"):
        with psycopg.connect(itcq.db) as connection:
            connection.execute(dump.read_text("utf-8"))
    else:
        with closing(sqlite3.connect(itcq.db)) as connection:
            connection.executescript(dump.read_text("utf-8"))


@pytest.fixture
def half_run(either):
    """The study `pair` and a pilot of sfw06, each stopped halfway by itcq 0.1.0."""
    restore(either, HALF_RUN / ("postgresql.sql" if either.db.startswith("postgresql") else "sqlite.sql"))
    shutil.copy(HALF_RUN / "pair.py", either.folder)
    return either


def test_everything_is_there_and_the_study_goes_on(itcq):
    restore(itcq, RELEASED / "database.sql")
    itcq("export", "released", "-o", "now.csv")
    now, then = (
        pd.read_csv(path, dtype={"count": str}) for path in (itcq.folder / "now.csv", RELEASED / "export.csv")
    )
    pd.testing.assert_frame_equal(now, then, rtol=1e-14)
    assert itcq.progress("released") == (1, 0, 3, 2)
    assert itcq.rows("SELECT version, reason, rerun FROM versions") == [(1, None, 0), (2, "One more rep", 1)]
    assert itcq.value("SELECT count(*) FROM superseded_released") == 6
    assert itcq.value("SELECT count(*) FROM failures WHERE traceback LIKE '%no convergence%'") == 4
    assert itcq.value("SELECT count(*) FROM tasks WHERE warnings = 'UserWarning: careful'") == 3
    assert itcq.value("SELECT count(*) FROM workers") == 2
    assert itcq.report()["findings"][0]["outcome"] == "positive"

    shutil.copy(RELEASED / "released.py", itcq.folder)
    assert "It matches" in itcq("replay", 2).stdout
    itcq("work")
    assert itcq.progress("released") == (0, 0, 3, 3)


def test_a_half_run_study_ends_as_the_release_would_have_ended_it(half_run):
    made = half_run.rows("SELECT id, started_at FROM tasks WHERE state = 'done' ORDER BY id")
    half_run("work", "--study", "pair")
    assert set(made) < set(half_run.rows("SELECT id, started_at FROM tasks"))
    half_run("export", "pair", "-o", "now.csv")
    now, then = (
        pd.read_csv(path).iloc[:, :-2] for path in (half_run.folder / "now.csv", HALF_RUN / "pair.csv")
    )
    pd.testing.assert_frame_equal(now, then, rtol=1e-12)
    report, released = half_run.report("pair"), json.loads((HALF_RUN / "performance.json").read_text())
    now = pd.DataFrame(report["tables"]["performance"])
    pd.testing.assert_frame_equal(now[list(released[0])], pd.DataFrame(released), rtol=1e-9)
    assert "estimand" not in now  # In a study of 0.1.0, that is an ordinary metric.
    assert not report["amendments"]
    assert half_run.value("SELECT count(*) FROM provenance_pair WHERE fingerprint IS NULL") == 0


@pytest.mark.parametrize("loaded_first", [True, False])
def test_a_method_added_after_the_upgrade_runs_alone(itcq, loaded_first):
    restore(itcq, HALF_RUN / "sqlite.sql")
    text = (HALF_RUN / "pair.py").read_text()
    if loaded_first:
        itcq("init", itcq.write("pair.py", text))
    itcq.write("pair.py", text.replace('"median": median}', '"median": median, "again": mean}'))
    said = itcq("amend", "pair", "--reason", "A third").stderr
    assert "Redo" not in said
    assert "measures now read df, estimand" in said
    itcq("work", "--study", "pair")
    assert itcq.value("SELECT count(*) FROM superseded_pair") == 0
    assert itcq.rows("SELECT method, count(*) FROM results_pair GROUP BY 1") == [
        (method, 20) for method in ("again", "mean", "median")
    ]


def test_results_that_the_release_let_stand_under_a_fix_are_redone_by_the_next_amendment(itcq):
    restore(itcq, HALF_RUN / "sqlite.sql")
    text = (HALF_RUN / "pair.py").read_text()
    fixed = itcq.write("pair.py", text.replace("np.median(data)", "np.median(data) / 2"))
    code = Code.read(itcq.folder, [fixed])
    with closing(sqlite3.connect(itcq.db)) as db, db:  # This is what `amend` did without --rerun.
        [row] = db.execute("SELECT * FROM itcq_version WHERE study_id = 1")
        db.execute(f"INSERT INTO itcq_version VALUES (9, 1, ?, ?{', ?' * 9})", (row[2], code.hash, *row[4:]))
        db.execute("INSERT INTO itcq_file VALUES (9, 'pair.py', ?, ?)", code.files["pair.py"])
        db.executescript(
            "UPDATE itcq_study SET version_id = 9 WHERE id = 1; UPDATE itcq_meta SET last_id = 9"
        )
    itcq("work", "--study", "pair")
    assert "Mixed code" in str(itcq.report("pair")["notices"])
    itcq("amend", "pair", "--reason", "Settle the fix")
    assert itcq.rows("SELECT method, count(*) FROM superseded_pair GROUP BY 1") == [("median", 10)]
    assert "Mixed code" not in str(itcq.report("pair")["notices"])


def test_a_built_in_study_that_itcq_has_edited_keeps_its_results(itcq):
    restore(itcq, HALF_RUN / "sqlite.sql")
    before = itcq.rows("SELECT * FROM results_sfw06_pilot")
    [amendment] = itcq.report("sfw06-pilot")["amendments"]
    assert amendment["effects"]["automatic"]
    assert "as --keep does" in " ".join(itcq("report", "sfw06-pilot").stdout.split())
    assert "already registered" in itcq("init", "--pilot", "sfw06").stderr
    assert itcq.rows("SELECT * FROM results_sfw06_pilot") == before != []


KILLED_MIDWAY = """
import os, signal, sys
from itcq.study.code import Code
from itcq.store import Database, views
views.create_provenance = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
Database(sys.argv[1])
"""


def test_a_migration_may_be_killed_or_started_from_several_terminals(half_run):
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, half_run.db]).returncode == -signal.SIGKILL
    commands = [half_run.start("status") for _ in range(4)]
    assert [command.wait() for command in commands] == [0] * 4, [command.said() for command in commands]
    assert half_run.progress("pair") == (10, 0, 10, 0)
    assert half_run.value("SELECT count(*) FROM results_pair") == 20


def test_a_migrated_database_has_the_tables_that_the_code_declares(half_run):
    def columns(tx, name):
        return {column["name"] for column in inspect(tx.connection).get_columns(name)}

    declared = [each for each in vars(tables).values() if isinstance(each, TableClause)]
    with Database(half_run.db) as db:
        for table in declared:
            assert db.read(lambda tx: columns(tx, table.name)) == set(table.c.keys())  # noqa: B023
        assert db.read(lambda tx: columns(tx, "itcq_metrics_1")) > set(results_table(1).c.keys())
