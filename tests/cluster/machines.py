"""Other machines, made on this one: a Dask cluster on loopback, and a network link that can be cut."""

import json
import os
import subprocess
import sys
from pathlib import Path

from postgres_server import free_port
from support import wait_for


class DaskCluster:
    """A real scheduler, and workers that are processes of their own."""

    def __init__(self, folder, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.file = self.folder / "scheduler.json"
        self._env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | (env or {})
        self.started = []
        self.scheduler = self._start("scheduler", "--port", free_port())
        wait_for(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def add_worker(self, *options, threads=1, nanny=False, inside=()):
        """`inside` is a command that runs the worker's."""
        nanny = "--nanny" if nanny else "--no-nanny"
        return self._start("worker", "--nthreads", threads, nanny, *options, inside=inside)

    def _start(self, role, *options, inside=()):
        command = [*inside, sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
        command += ["--scheduler-file", self.file, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        log = self.folder / f"{role}-{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, env=self._env, stdout=output, stderr=output
            )
        process.said = log.read_text
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


class Link:
    """A new network namespace, joined to this one by a veth pair alone. Needs root and iproute2."""

    def __init__(self):
        self._name = f"itcq{os.getpid()}"
        subnet = f"198.18.{os.getpid() % 256}"  # RFC 2544 keeps this range for tests.
        self.near_address = f"{subnet}.1"
        self.inside = ["ip", "netns", "exec", self._name]
        self._ip("netns add {name}")
        self._ip("link add {name} type veth peer name far netns {name}")
        self._ip(f"address add {subnet}.1/30 dev {{name}}")
        self._ip(f"-n {{name}} address add {subnet}.2/30 dev far")
        self._ip("-n {name} link set far up")
        self.mend()

    def _ip(self, command):
        subprocess.run(["ip", *command.format(name=self._name).split()], check=True)

    def cut(self):
        """Neither end is told: packets just stop arriving."""
        self._ip("link set {name} down")

    def mend(self):
        self._ip("link set {name} up")

    def close(self):
        self._ip("link delete {name}")
        self._ip("netns delete {name}")
