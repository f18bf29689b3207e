"""Everything stored about one study, read from one snapshot of the database, for its report."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import func, select

from itcq.errors import StorageError
from itcq.store.amending import Effects
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.frames import read_frame
from itcq.store.results import Results
from itcq.store.stages import has_work, last_replay
from itcq.store.status import progress
from itcq.store.studies import Registration, extensions, registration, stored_code
from itcq.store.tables import cell, environment, failure, has_state, study, task, version, worker
from itcq.store.wide import is_standing, results_table
from itcq.study.cells import Cell, parse_cell
from itcq.study.replay import Replay
from itcq.study.until import Extension

_STATES = ("pending", "running", "done", "failed")


@dataclass(frozen=True)
class CellProgress:
    """A cell's tasks, how many have ended, and what those cost in all."""

    values: Cell
    key: str
    tasks: int
    done: int
    failed: int
    cpu_seconds: float
    wall_seconds: float
    capped: bool  # Its stopping rule ended short of the MCSE that it asks for.
    per_cell_seconds: float  # The CPU time of its step.


@dataclass(frozen=True)
class Version:
    """The registration, which has no `reason`, or an amendment made when `tasks_done` had finished."""

    created_at: datetime
    code_hash: str
    files: dict[str, str]  # Hashes by name.
    itcq_version: str
    reason: str | None
    rerun: bool
    rules_changed: bool
    tasks_done: int
    changes: str
    results: int  # The tasks that have a standing result from this version.
    outdated: bool  # Whether itcq 0.1.0 let its results stand under later code.
    effects: Effects | None  # None for a registration, and for an amendment made by itcq 0.1.0.
    extension: str | None  # In words.


@dataclass(frozen=True)
class Environment:
    """A machine and the software with which `workers` workers ran the study there."""

    host: str
    processor: str
    versions: dict[str, str]
    workers: int


@dataclass(frozen=True)
class StoredStudy:
    """One study.

    `results` is `results_<study>`, sorted; a task that failed as a whole is one row with `error` and no
    `method`. `cell_of_row` indexes `cells`, and `version_of_row` is equal for rows from the same
    registration or amendment. `findings` is whatever `store_findings` last kept, with its `code_hash` and
    `stored_at` added.
    """

    registration: Registration
    tasks: dict[str, int]  # How many are pending, running, done and failed.
    blocked: str | None
    factors: list[str]
    metrics: list[str]
    cells: list[CellProgress]
    results: pd.DataFrame
    cell_of_row: NDArray[np.intp]
    version_of_row: NDArray[np.int64]
    versions: list[Version]
    environments: list[Environment]
    warnings: dict[str, int]  # The commonest texts, with their numbers of tasks.
    reseeded: int  # The tasks that set a seed which another had used.
    retried: int  # The tasks that failed once and are now done.
    findings: dict[str, Any] | None
    cpu_seconds: float  # This and the next include cells' steps, and work that was redone.
    wall_seconds: float
    replay: Replay | None
    awaits_replay: bool  # Whether work stopped before the replay check at the study's end was over.
    more_may_come: bool  # Whether a stopping rule may still add reps.
    extensions: list[Extension]
    registered_states: list[dict[str, int]]  # For each cell, like `tasks` but without extensions.

    @property
    def stopping(self) -> list[str]:
        """A sentence for each stopping rule of the design, and for each extension."""
        rules = dict.fromkeys(self.registration.description.design.until.values())
        return [
            *(f"A cell starts with {rule.least:,} reps, and gets more in waves {rule}." for rule in rules),
            *(f"After registration, an extension asked for {extension}." for extension in self.extensions),
        ]

    def as_registered(self) -> Self | None:
        """The study without the reps that extensions added, or None if it has no extension."""
        if not self.extensions:
            return None
        cells = [
            replace(each, tasks=sum(states.values()), done=states["done"], failed=states["failed"])
            for each, states in zip(self.cells, self.registered_states, strict=True)
        ]
        kept = self.results["rep"].to_numpy() <= np.array([each.tasks for each in cells])[self.cell_of_row]
        return replace(
            self,
            tasks={state: sum(states[state] for states in self.registered_states) for state in _STATES},
            cells=cells,
            results=self.results[kept].reset_index(drop=True),
            cell_of_row=self.cell_of_row[kept],
            version_of_row=self.version_of_row[kept],
            more_may_come=self.more_may_come and bool(self.registration.description.design.until),
            extensions=[],
        )


def read_study(db: Database, name: str) -> StoredStudy:
    return db.read(lambda tx: _read(tx, registration(tx, name)))


def store_findings(db: Database, stored: Registration, findings: dict[str, Any]) -> None:
    """Keep JSON for readers who lack the code. A report does not need this, so it never waits or fails."""
    stamp = {
        "code_hash": stored.description.code.hash,
        "stored_at": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    }
    this = study.update().where(study.c.id == stored.id, study.c.version_id == stored.version_id)
    with suppress(StorageError, OSError):
        db.write(lambda tx: tx.run(this.values(findings=json.dumps(findings | stamp))), patience=1)


def _read(tx: Transaction, stored: Registration) -> StoredStudy:
    with_step = cell.outerjoin(task, task.c.id == -cell.c.id)
    query = select(cell, task.c.cpu_seconds.label("step_seconds")).select_from(with_step)
    every_cell = tx.run(query.where(cell.c.study_id == stored.id).order_by(cell.c.id)).all()
    cells = [row for row in every_cell if row.tasks]
    results = Results(tx, stored.id)
    frame, cell_ids, version_ids = read_frame(results)
    own = tx.run(select(study).where(study.c.id == stored.id)).one()
    extended = extensions(tx, stored.id)
    return StoredStudy(
        registration=stored,
        tasks=progress(tx)[stored.name],
        blocked=own.blocked,
        factors=results.factors,
        metrics=results.metrics,
        cells=[
            CellProgress(
                parse_cell(row.cell),
                *(row.cell, row.tasks, row.done, row.failed, row.cpu_seconds, row.wall_seconds),
                capped=row.stopping == "capped",
                per_cell_seconds=row.step_seconds or 0.0,
            )
            for row in cells
        ],
        results=frame,
        cell_of_row=np.searchsorted([row.id for row in cells], cell_ids),
        version_of_row=version_ids,
        versions=_versions(tx, stored.id, pd.DataFrame({"task": frame["task_id"], "version": version_ids})),
        environments=_environments(tx, stored.id),
        warnings=(warnings := _warnings(tx, stored.id)),
        reseeded=_reseeded(tx, stored.id) if warnings else 0,
        retried=_retried(tx, stored.id),
        findings=json.loads(own.findings) if own.findings else None,
        cpu_seconds=sum(row.cpu_seconds + row.other_cpu_seconds for row in every_cell),
        wall_seconds=sum(row.wall_seconds + row.other_wall_seconds for row in every_cell),
        replay=last_replay(tx, stored.id),
        awaits_replay=own.stage in ("working", "checking") and not has_work(tx, stored.id),
        more_may_come=any(row.stopping == "open" for row in cells),
        extensions=extended,
        registered_states=_registered_states(tx, stored.id, [row.id for row in cells]) if extended else [],
    )


def _versions(tx: Transaction, study_id: int, made_by: pd.DataFrame) -> list[Version]:
    results = made_by.drop_duplicates()["version"].value_counts()
    wanted = [column for column in version.c if column.name not in ("about", "design")]
    return [
        Version(
            created_at=datetime.fromtimestamp(row.created_at, UTC),
            code_hash=row.code_hash,
            files={name: file.hash for name, file in stored_code(tx, row.id).files.items()},
            itcq_version=row.itcq_version,
            reason=row.reason,
            rerun=bool(row.rerun),
            rules_changed=bool(row.rules_changed),
            tasks_done=row.tasks_done,
            changes=row.changes,
            results=int(results.get(row.id, 0)),
            outdated=bool(row.outdated),
            effects=row.effects and Effects(**json.loads(row.effects)),
            extension=row.extension and str(Extension.from_json(row.extension)),
        )
        for row in tx.run(select(*wanted).where(version.c.study_id == study_id).order_by(version.c.id)).all()
    ]


def _environments(tx: Transaction, study_id: int) -> list[Environment]:
    setup = (worker.c.host, worker.c.processor, environment.c.versions)
    query = select(*setup, func.count()).where(
        worker.c.id == environment.c.worker_id, environment.c.study_id == study_id
    )
    found = tx.run(query.group_by(*setup).order_by(*setup))
    return [Environment(host, processor, json.loads(used), count) for host, processor, used, count in found]


def _warnings(tx: Transaction, study_id: int) -> dict[str, int]:
    query = select(task.c.warnings, func.count()).where(
        task.c.study_id == study_id, task.c.warnings.is_not(None)
    )
    return tx.pairs(query.group_by(task.c.warnings).order_by(func.count().desc(), task.c.warnings).limit(20))


def _reseeded(tx: Transaction, study_id: int) -> int:
    rows = results_table(study_id)
    return int(
        tx.value(select(func.count(rows.c.task_id.distinct())).where(is_standing(rows), rows.c.reseeded == 1))
    )


def _retried(tx: Transaction, study_id: int) -> int:
    """Failures of an earlier version's code are not counted, since it was not the same task that failed."""
    later_done = (
        (task.c.id == failure.c.task_id) & has_state(task, "done") & (failure.c.attempt < task.c.attempts)
    )
    whole = (failure.c.study_id == study_id) & failure.c.method.is_(None) & (failure.c.task_id > 0)
    query = select(func.count(failure.c.task_id.distinct())).where(failure.c.version_id == task.c.version_id)
    return int(tx.value(query.where(whole, later_done)))


def _registered_states(tx: Transaction, study_id: int, cell_ids: list[int]) -> list[dict[str, int]]:
    registered = task.c.rep.between(1, func.coalesce(cell.c.registered_reps, cell.c.tasks))
    query = select(task.c.cell_id, task.c.state, func.count()).where(
        task.c.study_id == study_id, cell.c.id == task.c.cell_id
    )
    states = {cell_id: dict.fromkeys(_STATES, 0) for cell_id in cell_ids}
    for cell_id, state, count in tx.run(query.where(registered).group_by(task.c.cell_id, task.c.state)):
        states[cell_id]["pending" if state == "waiting" else state] += count
    return list(states.values())
