"""Storing what became of tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from itcq.errors import StudyError
from itcq.store.transaction import NOW, Transaction, among
from itcq.store.wide import Wide, create_views, fields_of
from itcq.study.rows import Result

# An exception would only be raised again. The others can be the machine's doing, or an earlier task's.
TRIES = {"error": 1, "crash": 3, "timeout": 2, "memory": 2}

REQUEUED = """state = 'pending', worker_id = NULL, version_id = NULL, started_at = NULL, wall_seconds = NULL,
              cpu_seconds = NULL, load_average = NULL, error = NULL, warnings = NULL"""

_RESULT = (
    "task_id",
    "ordinal",
    "cell_id",
    "rep",
    "version_id",
    "method",
    "error",
    "cpu_seconds",
    "load_average",
)


class Outcome(NamedTuple):
    """One attempt at a task. `kind` is None if it succeeded, and otherwise a key of `TRIES`."""

    task_id: int
    attempt: int
    kind: str | None
    results: Sequence[Result]
    warnings: str | None
    started_at: float
    wall_seconds: float
    cpu_seconds: float | None  # unknown if its process died
    load_average: float

    @property
    def error(self) -> str | None:
        return self.results[0][1] if self.kind else None

    def failed(self, kind: str, error: str) -> Self:
        return self._replace(kind=kind, results=[(None, error, None, {})])


class Claim(NamedTuple):
    task_id: int
    study_id: int
    version_id: int
    cell_id: int
    rep: int
    attempt: int
    crashes: int


class NewColumns(Exception):
    """A table must change, which needs a transaction that writes alone."""


def record(
    tx: Transaction, worker: int, outcomes: Sequence[Outcome], claims: Mapping[int, Claim], *, exclusive: bool
) -> None:
    by_study = defaultdict(list)
    for outcome in outcomes:
        by_study[claims[outcome.task_id].study_id].append(outcome)
    ended = []
    for study_id, group in by_study.items():
        metrics = Wide.load(tx, study_id, "metrics")
        if metrics.lacks(fields_of(result[3] for outcome in group for result in outcome.results)):
            if not exclusive:
                raise NewColumns
            group = _make_room(tx, metrics, group)
        _log_failures(tx, worker, group, claims)
        group = _requeue_for_another_try(tx, group, claims)
        heads = [
            (o.task_id, ordinal, c.cell_id, c.rep, c.version_id, method, error, o.cpu_seconds, o.load_average)
            for o in group
            for c in [claims[o.task_id]]
            for ordinal, (method, error, _, _) in enumerate(o.results)
        ]
        metrics.insert(tx, _RESULT, heads, [result[3] for outcome in group for result in outcome.results])
        ended += group
    tx.many(
        """UPDATE itcq_task SET state = ?, error = ?, warnings = ?, started_at = ?, wall_seconds = ?,
           cpu_seconds = ?, load_average = ? WHERE id = ?""",
        [("failed" if o.kind else "done", o.error, *o[4:], o.task_id) for o in ended],
    )
    _count(tx, ended, claims)


def _make_room(tx: Transaction, metrics: Wide, outcomes: list[Outcome]) -> list[Outcome]:
    """Add the columns that these outcomes need. One whose metrics cannot be columns becomes a failure."""
    factors = Wide.load(tx, metrics.study_id, "factors").columns
    storable = []
    for outcome in outcomes:
        if fields := metrics.lacks(fields_of(result[3] for result in outcome.results)):
            try:
                metrics.check(fields, factors)
                metrics.add(tx, fields)
            except StudyError as error:
                outcome = outcome.failed("error", f"StudyError: {error}")
        storable.append(outcome)
    create_views(tx, metrics.study_id)
    return storable


def _log_failures(tx: Transaction, worker: int, outcomes: list[Outcome], claims: Mapping[int, Claim]) -> None:
    tx.many(
        f"INSERT INTO itcq_failure VALUES (?, ?, ?, ?, ?, {NOW}, ?, ?, ?, ?)",
        [
            (
                c.study_id,
                o.task_id,
                o.attempt,
                worker,
                c.version_id,
                method,
                o.kind or "error",
                error,
                traceback,
            )
            for o in outcomes
            for method, error, traceback, _ in o.results
            if error
            for c in [claims[o.task_id]]
        ],
    )


def _requeue_for_another_try(
    tx: Transaction, outcomes: list[Outcome], claims: Mapping[int, Claim]
) -> list[Outcome]:
    """Returns the outcomes that are final."""
    again = {o.task_id for o in outcomes if o.kind and claims[o.task_id].crashes + 1 < TRIES[o.kind]}
    if again:
        tx.verbatim(f"UPDATE itcq_task SET {REQUEUED}, crashes = crashes + 1 WHERE id IN {among(again)}")
    return [outcome for outcome in outcomes if outcome.task_id not in again]


def _count(tx: Transaction, outcomes: list[Outcome], claims: Mapping[int, Claim]) -> None:
    totals: dict[int, list[float]] = defaultdict(lambda: [0, 0, 0.0, 0.0])
    for outcome in outcomes:
        total = totals[claims[outcome.task_id].cell_id]
        total[1 if outcome.kind else 0] += 1
        total[2] += outcome.cpu_seconds or 0
        total[3] += outcome.wall_seconds
    # In order of id, so that two workers cannot deadlock over these rows.
    tx.many(
        """UPDATE itcq_cell SET done = done + ?, failed = failed + ?, cpu_seconds = cpu_seconds + ?,
           wall_seconds = wall_seconds + ? WHERE id = ?""",
        [(*total, cell_id) for cell_id, total in sorted(totals.items())],
    )
