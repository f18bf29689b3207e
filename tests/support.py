"""Driving the real `itcq` command from tests."""

import csv
import io
import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
TIMINGS = ("cpu_seconds", "load_average")


class Itcq:
    """Runs commands in one folder, on one database."""

    def __init__(self, folder, db=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.db = db or str(self.folder / "itcq.db")
        self.started = []

    def _options(self, arguments, env, cwd):
        environment = os.environ | {"ITCQ_DB": self.db} | (env or {})
        command = [sys.executable, "-P", "-m", "itcq", *map(str, arguments)]
        return {"args": command, "cwd": cwd or self.folder, "env": environment, "text": True}

    def __call__(self, *arguments, status=0, env=None, cwd=None, input="", **options):
        """Run a command to its end, and check its exit status unless that is None."""
        ran = subprocess.run(
            **self._options(arguments, env, cwd), input=input, capture_output=True, **options
        )
        assert status in (None, ran.returncode), f"exit {ran.returncode}\n{ran.stderr}"
        assert "Traceback (most recent call last)" not in ran.stderr, ran.stderr
        return ran

    def start(self, *arguments, env=None, **options):
        """Start a command in its own process group. `said()` gives its messages so far."""
        log = self.folder / f"stderr-{len(self.started)}.log"
        with log.open("w") as stderr:
            process = subprocess.Popen(
                **self._options(arguments, env, None),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                process_group=0,
                **options,
            )
        process.said = log.read_text
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def study(self, body="return {'x': rng.random()}", *, name="toy", top="", **arguments):
        """Write NAME.py, whose `run(cell, rng)` has this body. Other arguments are `Study`'s, as source."""
        arguments = {"cells": "grid(n=[1, 2])", "repeats": 5, "seed": 1, "run": "run"} | arguments
        return self.write(
            f"{name}.py",
            "import os, signal, subprocess, sys, time, warnings\nfrom pathlib import Path\n"
            "import numpy as np\nfrom itcq import *\nfrom itcq import stats\n"
            f"{textwrap.dedent(top)}\n"
            f"def run(cell, rng):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
            f"study = Study({name!r}, {', '.join(f'{key}={value}' for key, value in arguments.items())})\n",
        )

    def rows(self, query):
        """A query's rows, read in this process so that polling is cheap."""
        from itcq.store import Database

        with Database(self.db) as db:
            return db.read(lambda tx: list(tx.stream(query)[1]))

    def value(self, query):
        return self.rows(query)[0][0]

    def progress(self, study="toy"):
        """Pending, running, done and failed."""
        return self.rows(f"SELECT pending, running, done, failed FROM progress WHERE study = '{study}'")[0]

    def export(self, study="toy"):
        """The exported rows, without what may differ between runs."""
        rows = csv.DictReader(io.StringIO(self("export", study).stdout))
        return [{name: value for name, value in row.items() if name not in TIMINGS} for row in rows]

    def report(self, *studies):
        """The first study of the JSON report."""
        return json.loads(self("report", *studies, "--format", "json").stdout)["studies"][0]


def wait_for(condition, patience=60):
    """The first true value of `condition()`. The patience is for slow machines, and tests no speed."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
