"""Trouble with the database gets a clear message, and nothing is damaged."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from collections import namedtuple
from contextlib import closing

import psutil
import pytest
from support import Itcq, wait_for

from itcq.errors import StorageError
from itcq.store import Database

COMMANDS = [
    "work",
    "status",
    "report",
    "sql 1",
    "export x",
    "retry",
    "replay 1",
    "drop x",
    "backup b",
    "amend x --reason y",
]


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("command", COMMANDS)
def test_only_init_and_run_create_a_database(itcq, command):
    assert "Run `itcq init` first" in itcq(*command.split(), status=1).stderr
    assert not list(itcq.folder.iterdir())


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_a_file_that_is_not_ours_is_left_alone(itcq, kind):
    path, study = itcq.folder / "itcq.db", itcq.study()
    if kind == "text":
        path.write_text("id,x\n1,2\n" * 100)
    elif kind == "foreign":
        execute(path, "CREATE TABLE patients (id)")
    else:
        itcq("init", study)
        execute(path, "UPDATE itcq_meta SET schema_version = 999")
    before = path.read_bytes()
    for command in (["init", study], ["work"]):
        assert ("newer itcq" if kind == "newer" else "not an itcq database") in itcq(
            *command, status=1
        ).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "smbfs", "fuse.sshfs", "vboxsf", "9p", "lustre"])
def test_a_network_filesystem_is_refused_before_any_write(tmp_path, monkeypatch, kind):
    mount = namedtuple("mount", "mountpoint fstype")
    share = tmp_path / "share"
    share.mkdir()
    (tmp_path / "link").symlink_to(share)
    table = [mount("/", "ext4"), mount(str(share), "autofs"), mount(str(share), kind)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    with pytest.raises(StorageError, match=r"network or shared filesystem.*PostgreSQL"):
        Database(str(tmp_path / "link" / "itcq.db"), create=True)
    assert not list(share.iterdir())
    Database(str(tmp_path / "shared.db"), create=True).close()


def test_a_full_disk_stops_the_worker_and_damages_nothing(itcq):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    itcq("init", itcq.study("return {'text': 'x' * 10_000}", repeats=200))
    assert "disk" in itcq("work", "-j", 2, status=1, preexec_fn=small_disk).stderr
    assert itcq.value("PRAGMA integrity_check") == "ok"
    itcq("work")
    assert itcq.progress() == (0, 0, 400, 0)
    assert itcq.value("SELECT count(*) FROM results_toy") == 400


def test_a_read_only_folder_is_named(itcq):
    def as_ordinary_user():  # Root keeps its id, but loses the right to ignore permissions.
        if os.geteuid() == 0:
            import ctypes

            assert ctypes.CDLL(None).prctl(24, 1) == 0  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE

    itcq("init", itcq.study())
    itcq.folder.chmod(0o555)
    try:
        for command in (["work"], ["init", "toy.py", "--db", "new.db"]):
            assert "read-only" in itcq(*command, status=1, preexec_fn=as_ordinary_user).stderr
    finally:
        itcq.folder.chmod(0o755)
    itcq("work")


def test_a_backup_taken_mid_run_resumes_to_the_same_results(either):
    either("init", either.study("time.sleep(0.01)\nreturn {'x': rng.random(), 'n_': 2**62}", repeats=200))
    worker = either.start("work")
    wait_for(lambda: either.progress()[2])
    either("backup", "copy.db")
    assert "already exists" in either("backup", "copy.db", status=1).stderr
    copy = Itcq(either.folder, str(either.folder / "copy.db"))
    assert copy.value("PRAGMA integrity_check") == "ok"
    assert copy.progress()[2] > 0
    copy("work", "-j", 4)
    assert worker.wait() == 0
    assert copy.export() == either.export()


def test_output_never_overwrites_the_database_or_the_study(itcq):
    itcq.write("data.csv", "x")
    itcq("run", itcq.study(files=["data.csv"]))
    for target in ("itcq.db", "toy.py", "data.csv"):
        itcq("export", "toy", "-o", target, status=1)
        itcq("report", "--format", "text", "-o", target, status=1)
    assert itcq.report()["status"] == "final"


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")
def test_the_views_work_in_the_stock_shell_while_a_worker_runs(itcq):
    itcq("init", itcq.study("time.sleep(0.05)\nreturn {'x': 1}", repeats=1000))
    itcq.start("work")
    wait_for(lambda: itcq.progress()[2])
    views = ("progress", "tasks", "workers", "failures", "versions", "results_toy", "superseded_toy")
    script = "".join(f"SELECT * FROM {view} LIMIT 1;" for view in views)
    assert "|alive|" in subprocess.check_output(["sqlite3", itcq.db, script], text=True)
