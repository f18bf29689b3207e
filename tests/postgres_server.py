"""A real PostgreSQL server from conda-forge, on loopback."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest

from itcq import conda_environment


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """`settings` are as `name=value`. It also listens on `address`, for clients on that subnet."""

    def __init__(self, *settings, address="127.0.0.1"):
        self.folder = Path(tempfile.mkdtemp(prefix="itcq-postgres-", dir="/tmp"))  # that others can enter
        self.password = secrets.token_hex(8)
        self.port = free_port()
        addresses = ",".join({"127.0.0.1", address})
        self._settings = [f"port={self.port}", f"listen_addresses={addresses}", "unix_socket_directories="]
        self._settings += settings
        self._user = {}
        with pytest.MonkeyPatch.context() as patch:
            if os.geteuid() == 0:  # PostgreSQL refuses to run as root, and others cannot read root's cache.
                nobody = pwd.getpwnam("nobody")
                self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid}
                os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
                patch.setenv("ITCQ_CACHE", "/var/cache/itcq")
            self._programs = conda_environment("postgres", ["postgresql"])
        (self.folder / "password").write_text(self.password)
        self._run(
            "initdb",
            "--username=itcq",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
        )
        (self.folder / "data/pg_hba.conf").write_text("host all all samenet scram-sha-256\n")
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / "bin" / program, "-D", "data", *arguments]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._user)
        assert ran.returncode == 0, ran.stderr

    def start(self):
        options = " ".join(f"-c {setting}" for setting in self._settings)
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start recovers from the log."""
        self._run("pg_ctl", "stop", "-m", mode)

    def close(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def cpu_seconds(self):
        """Of all the server's processes, living and ended."""
        leader = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        return sum(sum(process.cpu_times()[:4]) for process in (leader, *leader.children()))

    def url(self, database, host="127.0.0.1"):
        return f"postgresql://itcq:{self.password}@{host}:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options=""):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    server = Server("fsync=off")  # No test cuts the power, and syncing each new database is slow.
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres):
    url = postgres.new_database()
    yield url
    # Deleting its 300 files is many times quicker now than once they have reached the disk.
    postgres.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")
