"""Real study files and a real database, with tasks run in this process so that a scenario is quick."""

import json
import textwrap
import uuid
import warnings

import pytest

from itcq.report import write_report
from itcq.runtime.loading import describe, load_registered
from itcq.store import registry, workers
from itcq.store.database import Database
from itcq.store.queue import ClaimRequest, exchange, study_keys
from itcq.store.recording import Outcome
from itcq.store.studies import registration, study_ids
from itcq.study.parts import Task

IMPORTS = """\
import numpy as np
import pandas as pd
from itcq import Check, Figure, Finding, Pilot, Protocol, Study, Table, compare, grid, stats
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

    def amend(self, code, reason):
        description = self.write(code)
        self.db.write(lambda tx: registry.amend(tx, description.name, description, reason, rerun=False))
        return self

    def work(self, most=10**6):
        key = self.db.read(study_keys)[-1]
        self.db.write(lambda tx: workers.note_ready(tx, self.worker, key, {"numpy": "9.9"}))
        description = self.db.read(lambda tx: registration(tx, key.name)).description
        request = ClaimRequest(most, float("inf"), lambda study: 1 if study == key else None)
        with load_registered(description) as runtime, warnings.catch_warnings():
            runtime.prepare()
            jobs = exchange(self.db, self.worker, request=request).jobs
            exchange(self.db, self.worker, [run_task(runtime, job) for job in jobs])
        return self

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


def run_task(runtime, job):
    cell = json.loads(job.cell)
    results = [r for part in runtime.run_batch([Task(job.cell, job.rep)], {}, 0) for r in part.results]
    kind = "error" if all(result.error for result in results) else None
    return Outcome(job.id, job.attempt, kind, results, cell.get("warning"), 0, 1, cell.get("cost", 1), 0.5)


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    with made.db:
        yield made
