"""itcq on a real SQLite 3.26, as RHEL 8 has, put under this Python by the dynamic linker."""

import os
import sqlite3
import subprocess
import sys

import psutil
import pytest
from support import ROOT

from itcq import conda_environment
from itcq.errors import StorageError
from itcq.store import Database

TESTS = [
    "tests/store/test_values.py",
    "tests/store/test_released.py::test_a_half_run_study_ends_as_the_release_would_have_ended_it",
]


@pytest.fixture(scope="module")
def old_sqlite():
    """The variables that give a process the old library."""
    mapped = psutil.Process().memory_maps() if sys.platform == "linux" else []
    current = [each.path for each in mapped if "libsqlite3.so" in each.path]
    if not current:
        pytest.skip("this Python does not load SQLite as a shared library on Linux")
    old = conda_environment("sqlite", ["sqlite=3.26"]) / "lib/libsqlite3.so.0"
    # The current library comes second, only for functions that Python names and itcq never calls.
    variables = {"LD_PRELOAD": f"{old} {current[0]}"}
    version = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(version, env=os.environ | variables, text=True) == "3.26.0\n"
    return variables


def test_the_store_and_its_migration_pass_their_tests(old_sqlite):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not postgres", *TESTS]
    ran = subprocess.run(command, cwd=ROOT, env=os.environ | old_sqlite, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_a_study_is_run_amended_extended_and_copied(itcq, old_sqlite, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", old_sqlite["LD_PRELOAD"])
    # More cells than the 999 parameters that its statements may have.
    design = {"cells": "grid(n=range(1100))", "repeats": 1}
    itcq("init", itcq.study("return {'x': 1}", **design))
    itcq("work")
    itcq("amend", itcq.study("return {'x': 2}", **design), "--reason", "A mistake")
    itcq("extend", "toy", "--repeats", 2, "--reason", "More")
    itcq("work")
    itcq("status")
    itcq("backup", "copy.db")
    assert itcq("sql", "--csv", "SELECT sum(x) AS x FROM results_toy").stdout.split() == ["x", "4400"]


def test_anything_older_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.7.17")
    with pytest.raises(StorageError, match=r"has SQLite 3\.7\.17, and itcq needs 3\.26"):
        Database(str(tmp_path / "itcq.db"), create=True)
    assert not list(tmp_path.iterdir())
