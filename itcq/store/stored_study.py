"""Everything stored about one study, read from one snapshot of the database, for its report."""

import itertools
import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.errors import StorageError
from itcq.store.database import Database
from itcq.store.results import Results
from itcq.store.studies import Registration, registration, stored_code
from itcq.store.transaction import Transaction
from itcq.store.workers import progress
from itcq.study.cells import Cell
from itcq.study.reseeding import SeedWarning

_CHUNK = 500_000  # values held as Python objects at a time


@dataclass(frozen=True)
class CellProgress:
    """A cell's registered tasks, how many have ended, and what those cost in all."""

    values: Cell
    key: str
    tasks: int
    done: int
    failed: int
    cpu_seconds: float
    wall_seconds: float


@dataclass(frozen=True)
class Version:
    """The registration, which has no `reason`, or an amendment made when `tasks_done` had finished."""

    created_at: datetime
    code_hash: str
    files: dict[str, str]  # hashes by name
    itcq_version: str
    reason: str | None
    rerun: bool
    rules_changed: bool
    tasks_done: int
    changes: str
    results: int  # current tasks that ran under this version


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

    `registration.description` has its name, `pilot`, `design` (with the seed) and `about`, and
    `registration.opened()` gives the live `Study`. `results` is `results_<study>`, sorted; a task that
    failed as a whole is one row with `error` and no `method`. `cell_of_row` indexes `cells`, and
    `version_of_row` is equal for rows from the same registration or amendment.
    `findings` is whatever `store_findings` last kept, with its `code_hash` and `stored_at` added.
    """

    registration: Registration
    tasks: dict[str, int]  # pending, running, done, failed
    blocked: str | None
    factors: list[str]
    metrics: list[str]
    cells: list[CellProgress]
    results: pd.DataFrame
    cell_of_row: NDArray[np.intp]
    version_of_row: NDArray[np.int64]
    versions: list[Version]
    environments: list[Environment]
    warnings: dict[str, int]  # the commonest texts, with their numbers of tasks
    reseeded: int  # tasks with a SeedWarning
    retried: int  # tasks that failed once and are now done
    findings: dict[str, Any] | None


def read_study(db: Database, name: str) -> StoredStudy:
    return db.read(lambda tx: _read(tx, registration(tx, name)))


def store_findings(db: Database, study: Registration, findings: dict[str, Any]) -> None:
    """Keep JSON for readers who lack the code. A report does not need this, so it never waits or fails."""
    stamp = {"code_hash": study.description.code.hash, "stored_at": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}
    sql = "UPDATE itcq_study SET findings = :text WHERE id = :id AND version_id = :version"
    text = json.dumps(findings | stamp)
    with suppress(StorageError, OSError):
        db.write(lambda tx: tx.run(sql, text=text, id=study.id, version=study.version_id), patience=1)


def _read(tx: Transaction, study: Registration) -> StoredStudy:
    cells = tx.run(
        """SELECT id, cell, tasks, done, failed, cpu_seconds, wall_seconds
           FROM itcq_cell WHERE study_id = :id AND tasks > 0 ORDER BY id""",
        id=study.id,
    ).all()
    results = Results(tx, study.id)
    frame, cell_ids, version_ids = _frame(results)
    blocked, findings = tx.run("SELECT blocked, findings FROM itcq_study WHERE id = :id", id=study.id).one()
    environments = tx.run(
        """SELECT host, processor, versions, count(*) FROM itcq_environment JOIN itcq_worker ON id = worker_id
           WHERE study_id = :id GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
        id=study.id,
    ).all()
    warnings = tx.pairs(
        """SELECT warnings, count(*) FROM itcq_task WHERE study_id = :id AND warnings IS NOT NULL
           GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20""",
        id=study.id,
    )
    reseeded = tx.value(
        """SELECT count(*) FROM itcq_task
           WHERE study_id = :id AND warnings IS NOT NULL AND warnings LIKE :text""",
        id=study.id,
        text=f"%{SeedWarning.__name__}: %",
    )
    retried = tx.value(
        """SELECT count(DISTINCT task_id) FROM itcq_failure f JOIN itcq_task t ON t.id = f.task_id
           WHERE f.study_id = :id AND f.method IS NULL AND t.state = 'done' AND f.attempt < t.attempts""",
        id=study.id,
    )
    return StoredStudy(
        registration=study,
        tasks=progress(tx)[study.name],
        blocked=blocked,
        factors=results.factors,
        metrics=results.metrics,
        cells=[CellProgress(json.loads(cell.cell), *cell[1:]) for cell in cells],
        results=frame,
        cell_of_row=np.searchsorted([cell.id for cell in cells], cell_ids),
        version_of_row=version_ids,
        versions=_versions(tx, study.id),
        environments=[Environment(host, model, json.loads(used), n) for host, model, used, n in environments],
        warnings=warnings,
        reseeded=reseeded,
        retried=retried,
        findings=json.loads(findings) if findings else None,
    )


def _versions(tx: Transaction, study_id: int) -> list[Version]:
    results = tx.pairs(
        f"""SELECT version_id, count(*) FROM itcq_metrics_{study_id}
            WHERE superseded_by IS NULL AND ordinal = 0 GROUP BY 1"""
    )
    rows = tx.run(
        """SELECT id, created_at, code_hash, itcq_version, reason, rerun, rules_changed, tasks_done, changes
           FROM itcq_version WHERE study_id = :id ORDER BY id""",
        id=study_id,
    ).all()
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
            results=results.get(row.id, 0),
        )
        for row in rows
    ]


def _frame(results: Results) -> tuple[pd.DataFrame, NDArray[np.int64], NDArray[np.int64]]:
    kinds = [*results.kinds.values(), {"int"}, {"int"}]
    parts: list[list[NDArray[Any]]] = [[np.empty(0, _dtype(kind))] for kind in kinds]
    rows = results.rows(with_ids=True)
    while chunk := list(itertools.islice(rows, _CHUNK // len(kinds))):
        for part, values in zip(parts, np.array(chunk, dtype=object).T, strict=True):
            part.append(_array(values, part[0].dtype))
    *columns, cell_ids, version_ids = map(np.concatenate, parts)
    frame = {
        name: _column(values, kind)
        for (name, kind), values in zip(results.kinds.items(), columns, strict=True)
    }
    return pd.DataFrame(frame), cell_ids, version_ids


def _dtype(kinds: set[str]) -> type:
    return object if "str" in kinds else np.int64 if kinds and "float" not in kinds else np.float64


def _array(values: NDArray[np.object_], dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        return values.astype(dtype)
    except TypeError:  # Integers with missing values.
        return values.copy()


def _column(values: NDArray[Any], kinds: set[str]) -> Any:
    """NumPy's types where they are exact, so that `decide` meets NaN and not NA where it can."""
    if kinds == {"bool"}:
        return pd.array(values, "Int64").astype("boolean") if values.dtype == object else values.astype(bool)
    if values.dtype != object or "str" in kinds:
        return values
    floats = values.astype(float)
    return pd.array(values, "Int64") if (np.abs(floats) >= 2**53).any() else floats
