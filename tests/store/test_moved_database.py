"""A database that is moved, replaced or deleted while in use stops its workers and loses nothing."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from store_support import claim, description, join, outcome, register, rows
from support import Itcq, wait_for

from itcq.errors import StorageError
from itcq.store import Database
from itcq.store.backup import backup
from itcq.store.queue import exchange


@pytest.fixture
def path(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder/itcq.db"


@pytest.fixture
def db(path):
    """An open database whose six results are all in its log."""
    with Database(str(path), create=True) as database:
        register(database, description())
        worker = join(database)
        exchange(database, worker, [outcome(job, x=1) for job in claim(database, worker, 6)])
        yield database


def results_in(path):
    with Database(str(path)) as database:
        assert rows(database, "PRAGMA integrity_check") == [("ok",)]
        return rows(database, "SELECT count(*) FROM results_toy")[0][0]


def replace(path):
    Database(str(other := path.with_name("other.db")), create=True).close()
    other.replace(path)


def delete_with_log(path):
    for suffix in ("", "-wal", "-shm"):
        path.with_name(path.name + suffix).unlink()


CHANGES = {
    "renamed": lambda path: path.rename(path.with_name("trial.db")),
    "folder renamed": lambda path: path.parent.rename(path.parent.with_name("moved")),
    "deleted": lambda path: path.unlink(),
    "deleted with its log": delete_with_log,
    "log deleted": lambda path: path.with_name("itcq.db-wal").unlink(),
    "replaced": replace,
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_next_transaction_stops_and_says_where_the_results_are(db, path, change):
    CHANGES[change](path)
    for use in (join, lambda db: rows(db, "SELECT 1")):
        with pytest.raises(StorageError, match="moved, replaced or deleted") as raised:
            use(db)
    db.close()
    assert results_in(re.search(r"stored is in (.*)\.$", str(raised.value))[1]) == 6
    if change == "replaced":
        with Database(str(path)) as other:
            assert rows(other, "SELECT * FROM progress") == []


def test_an_old_log_is_not_applied_to_a_file_that_was_written_under_its_new_name(tmp_path, path):
    Database(str(path), create=True).close()
    with Database(str(path)) as db:
        register(db, description())
        moved = Itcq(tmp_path, str(path.rename(path.with_name("trial.db"))))
        moved("init", moved.study(name="later"))
        os.utime(path.with_name("itcq.db-wal"), (1e9, 1e9))  # As if this process had long been suspended.
        with pytest.raises(StorageError, match="since been written"):
            join(db)
    assert moved.rows("SELECT study FROM progress") == [("later",)]


def test_a_stray_log_is_never_destroyed(db, path, tmp_path):
    # These copies are what a killed worker leaves, once the database has been renamed.
    shutil.copy(path, tmp_path / "trial.db")
    log = shutil.copy(f"{path}-wal", tmp_path / "itcq.db-wal")
    for create in (True, False):
        with pytest.raises(StorageError, match=r"rename the log to NEW\.db-wal"):
            Database(str(tmp_path / "itcq.db"), create=create)
    with pytest.raises(StorageError, match="rename the log"):
        backup(db, tmp_path / "itcq.db")
    log.rename(tmp_path / "trial.db-wal")
    assert results_in(tmp_path / "trial.db") == 6


def test_renaming_it_during_a_run_stops_every_process_and_the_work_goes_on_from_there(itcq):
    itcq("init", itcq.study("time.sleep(0.01)\nreturn {'x': rng.random()}", repeats=5000))
    workers = [itcq.start("work", "-j", 2), itcq.start("work")]
    wait_for(lambda: itcq.value("SELECT count(DISTINCT worker) FROM tasks WHERE state = 'done'") == 3)
    stored = itcq.progress()[2]
    trial = Itcq(itcq.folder, str(itcq.folder / "trial.db"))
    (itcq.folder / "itcq.db").rename(trial.db)
    for worker in workers:
        assert worker.wait() == 1
        assert f"All that was stored is in {trial.db}" in worker.said()
    with closing(sqlite3.connect(trial.db)) as connection:
        assert connection.execute("SELECT count(*) FROM results_toy").fetchone()[0] >= stored
    trial("work", "--max-tasks", 5)
    assert results_in(trial.db) == trial.progress()[2] >= stored + 5
