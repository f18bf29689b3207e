"""Mistyped passwords, other systems, and filesystems that lock in their own way."""

import errno
import fcntl
import os
import runpy
import socket
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import ROOT, is_running, wait_for

from itcq.cli.process import hide_password
from itcq.errors import StorageError
from itcq.store import Database
from itcq.store.engine.presence import Presence, is_alive


@pytest.mark.parametrize(
    "argument",
    [
        "ITCQ_DB=postgresql://u:hush@h/db",
        "--database=postgres://u:hush@h/db",
        "db=postgresql://h/db?password=hush",
        "postgersql://u:hush@h/db",
        "PGPASSWORD=hush",
        "host=h user=u password=hush",
    ],
)
def test_a_password_in_the_wrong_argument_is_not_echoed(argument, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["itcq", "status", argument])
    with pytest.raises(SystemExit, match="goes after --db") as raised:
        hide_password()
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    "arguments", [["sql", "SELECT 1 WHERE password=1"], ["amend", "--reason", "https://a.org:80/@b"]]
)
def test_text_that_only_resembles_a_password_is_let_through(arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["itcq", *arguments])
    assert hide_password() is None


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://{server}/db&password=hush",
        "postgresql://{server}/db;pwd=hush",
        "postgresql://{server}/db password=hush",
        "postgresql://{server}&password=hush",
        "postgresql://u&password=hush@{server}/db",
        "PGPASSWORD=hush postgresql://{server}/db",
        "u:hush@postgresql://{server}/db",
    ],
)
def test_a_password_in_the_wrong_part_of_a_url_is_not_echoed(location, postgres):
    with pytest.raises(StorageError, match="postgresql://USER:PASSWORD@") as raised:
        Database(location.format(server=f"127.0.0.1:{postgres.port}"))
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("start", ["run_module('itcq')", "run_path('scripts/install.py')"])
def test_windows_gets_one_line_that_points_to_wsl(start):
    script = (
        "import logging, runpy, subprocess, sys; sys.platform = 'win32'; "
        f"sys.modules.update(fcntl=None, resource=None, termios=None); runpy.{start}"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    [line] = ran.stderr.splitlines()
    assert ran.returncode == 1 and "WSL" in line


def test_the_installer_takes_a_lock_that_nfs_allows(tmp_path, monkeypatch):
    locked = []
    # NFS turns flock into a byte-range lock, which needs a file that is open for writing.
    monkeypatch.setattr(fcntl, "flock", lambda file, kind: locked.append(fcntl.lockf(file, kind)))
    monkeypatch.setattr(subprocess, "call", lambda *_, **__: 0)
    install = runpy.run_path(str(ROOT / "scripts/install.py"))["install"]
    install.__globals__["VENV"] = tmp_path / ".venv"
    install("")
    assert locked and (tmp_path / ".venv/installed-").exists()


def test_a_worker_whose_home_has_no_locks_is_judged_by_its_heartbeat(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    server = SimpleNamespace(locks=tmp_path / "locks", one_machine=False)
    with closing(Presence(server)) as presence:
        presence.renew()
        assert is_alive(server, presence.token, socket.gethostname()) is None


def test_a_killed_backup_leaves_nothing(itcq):
    itcq("init", itcq.study())
    (copies := itcq.folder / "copies").mkdir()
    script = f"""if True:
        import os, pathlib
        from itcq.store import Database, backup
        copy = backup._copy_pages
        backup._copy_pages = lambda *given: (copy(*given), os.killpg(0, 9))
        backup.backup(Database({itcq.db!r}), pathlib.Path("copy.db"))"""
    assert subprocess.run([sys.executable, "-c", script], cwd=copies, process_group=0).returncode == -9
    wait_for(lambda: not list(copies.iterdir()))


def test_run_refuses_an_output_that_it_cannot_write_before_any_work(itcq):
    assert "r.pdf" in itcq("run", itcq.study(), "-o", "r.pdf", status=1).stderr
    assert not (itcq.folder / "itcq.db").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows which processes a task started")
def test_a_process_in_a_session_of_its_own_ends_with_the_task_that_crashed(itcq):
    body = """
        process = subprocess.Popen(["sleep", "60"], start_new_session=True)
        with open("pids", "a") as file:
            print(process.pid, file=file)
        os._exit(1)
    """
    itcq("init", itcq.study(body, cells="[{}]", repeats=1))
    itcq("work")
    pids = list(map(int, (itcq.folder / "pids").read_text().split()))
    assert len(pids) >= 3
    wait_for(lambda: not any(map(is_running, pids)), patience=20)


def test_a_waiting_worker_that_was_stopped_by_equal_errors_resumes_after_retry(itcq):
    itcq("init", itcq.study("return {'x': len(Path('needed').read_text())}", repeats=50))
    worker = itcq.start("work", "--wait")
    wait_for(lambda: "Stopped early" in worker.said() and itcq.value("SELECT blocked FROM itcq_study"))
    assert "Stopped early" in itcq("status").stdout
    itcq.write("needed", "here")
    itcq("retry")
    wait_for(lambda: itcq.progress() == (0, 0, 100, 0))
