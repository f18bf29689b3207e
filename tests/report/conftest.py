"""Real study files and a real database, with tasks run in this process so that a scenario is quick."""

import json
import math
import os
import shutil
import textwrap
import uuid
import warnings

import pytest

from itcq.analysis.stopping import judge_wave
from itcq.registration import amending
from itcq.registration.planning import Request
from itcq.report import write_report
from itcq.runtime.executor import Executor
from itcq.runtime.loading import describe, load_registered
from itcq.store import registry, workers
from itcq.store.database import Database
from itcq.store.queue import ClaimRequest, UsualSeconds, exchange
from itcq.store.recording import Outcome
from itcq.store.results import read_cell_data
from itcq.store.stages import has_open_cells, has_work, last_replay, set_replay
from itcq.store.studies import registration, study_ids

IMPORTS = """\
import numpy as np
import pandas as pd
from itcq import Check, Claim, Figure, Finding, Pilot, Protocol, Study, Table, Until, compare, grid, stats
"""


class Bench:
    """Every task is recorded as taking `cell["cost"]` CPU seconds, or one."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "study.py"
        self.db = Database(str(folder / "itcq.db"), create=True)
        self.worker = self.db.write(lambda tx: workers.join(tx, uuid.uuid4().hex, "bench-host", "Bench CPU"))

    def write(self, code, *, pilot=False):
        self.file.write_text(IMPORTS + textwrap.dedent(code))
        return describe(str(self.file), pilot=pilot)

    def init(self, code, *, pilot=False):
        description = self.write(code, pilot=pilot)
        self.db.write(lambda tx: registry.register(tx, [description]))
        return self

    def amend(self, code, reason, **options):
        self.write(code)
        amending.amend(self.db, str(self.file), Request(reason, **options), dry_run=False)
        return self

    def work(self, most=10**6, *, finish=True):
        """Run up to `most` tasks of the newest study, with the steps and waves that they need.

        The replay check is not made. With `finish`, a study that has ended does not wait for it.
        """
        stored = self.db.read(lambda tx: registration(tx, list(study_ids(tx))[-1]))
        key = stored.key
        self.db.write(lambda tx: workers.note_ready(tx, self.worker, key, {"numpy": "9.9"}))
        with load_registered(stored.description) as runtime, warnings.catch_warnings():
            runtime.prepare()
            while most > 0:
                request = ClaimRequest(
                    most, math.inf, lambda study: UsualSeconds(1, 1) if study == key else None
                )
                if jobs := exchange(self.db, self.worker, request=request).jobs:
                    exchange(self.db, self.worker, self.run(runtime, jobs))
                    most -= sum(job.id > 0 for job in jobs)
                elif self.db.read(lambda tx: has_open_cells(tx, key.id)):
                    judge_wave(self.db, key)
                else:
                    break
        if finish and self.db.read(lambda tx: not has_work(tx, key.id) and not has_open_cells(tx, key.id)):
            self.db.write(lambda tx: set_replay(tx, key, last_replay(tx, key.id)))
        return self

    def run(self, runtime, jobs):
        executor = Executor(runtime)
        executor.add_cell_data(
            self.db.read(lambda tx: read_cell_data(tx, [job.id for job in jobs], math.inf))
        )
        outcomes = []
        for job in jobs:
            cell = json.loads(job.task.cell)
            first, *others = executor.run([job.task], math.inf)
            warned = [cell["warning"]] if cell.get("warning") else []
            parts = [first._replace(wall_seconds=1, cpu_seconds=cell.get("cost", 1), warnings=warned)]
            parts += [part._replace(wall_seconds=0, cpu_seconds=0, warnings=[]) for part in others]
            outcomes.append(Outcome(job.id, job.attempt, parts, 0, 0.5))
        return outcomes

    def report(self, format="text", **options):
        output = self.folder / f"report.{format}"
        write_report(self.db, list(self.db.read(study_ids)), format=format, output=output, **options)
        return output.read_text()

    def json(self, **options):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.report("json", **options), parse_constant=refuse)["studies"][0]

    def words(self):
        """The text report on one line."""
        return " ".join(self.report().split())


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    program, driver = next(filter(None, map(shutil.which, names)), None), shutil.which("chromedriver")
    if not (program and driver):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Chromium or Chrome, and chromedriver, are not on the PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--window-size=1100,900"]
    flags.append(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    for flag in flags:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Given the driver's path, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    with made.db:
        yield made
