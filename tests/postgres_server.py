"""A real PostgreSQL server on loopback, from conda-forge."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from itcq import conda_environment


class Server:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="itcq-postgres-"))
        self.password = secrets.token_hex(8)
        self._settings = settings
        self._user = {}
        with pytest.MonkeyPatch.context() as patch:
            if os.geteuid() == 0:  # PostgreSQL refuses to run as root, and others cannot read root's cache.
                nobody = pwd.getpwnam("nobody")
                self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid}
                os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
                patch.setenv("ITCQ_CACHE", "/var/cache/itcq")
            self._programs = conda_environment("postgres", ["postgresql"])
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (self.folder / "password").write_text(self.password)
        self._run(
            "initdb", "--username=itcq", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N"
        )
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / "bin" / program, "-D", "data", *arguments]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._user)
        assert ran.returncode == 0, ran.stderr

    def start(self):
        settings = [
            f"port={self.port}",
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            *self._settings,
        ]
        self._run("pg_ctl", "start", "-l", "log", "-o", " ".join(f"-c {setting}" for setting in settings))

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-m", mode)

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def url(self, database, host="127.0.0.1"):
        return f"postgresql://itcq:{self.password}@{host}:{self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
