"""Storing what became of attempts at tasks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from itcq.errors import StudyError
from itcq.store import task_states
from itcq.store.engine.transaction import Transaction
from itcq.store.results import Earlier, earlier_results, is_given_up
from itcq.store.tables import among, cell_data, failure
from itcq.store.task_states import Attempt
from itcq.store.views import create_views
from itcq.store.wide import Wide, fields_of, is_standing, results_table
from itcq.study.parts import PER_CELL_REP, Part
from itcq.study.rows import Result, Row

# An exception would only be raised again, but these can be the machine's doing, or an earlier task's.
TRIES = {"crash": 3, "timeout": 2, "memory": 2}

_ROW_HEAD = (
    *("task_id", "ordinal", "cell_id", "rep", "version_id", "method", "error"),
    *("cpu_seconds", "load_average", "method_seconds", "warnings", "reseeded"),
)
_NOTHING_EARLIER = Earlier()


class Interruption(NamedTuple):
    """The end of the process that was running a part. `part` is what to store if it has no tries left."""

    kind: str  # A key of `TRIES`.
    part: Part


class Outcome(NamedTuple):
    """One attempt at a task: the parts that ended, and the one that was interrupted, if any."""

    task_id: int
    attempt: int
    parts: Sequence[Part]
    started_at: float
    load_average: float
    interruption: Interruption | None = None

    @property
    def wall_seconds(self) -> float:
        interrupted = self.interruption.part.wall_seconds if self.interruption else 0
        return sum([part.wall_seconds for part in self.parts]) + interrupted

    @property
    def results(self) -> list[Result]:
        parts = [*self.parts, self.interruption.part] if self.interruption else self.parts
        return [result for part in parts for result in part.results]


class Claimed(NamedTuple):
    """The row of a running task."""

    id: int
    study_id: int
    version_id: int
    cell_id: int
    rep: int
    attempts: int
    crashes: int
    data_hash: int | None


class NeedsNewColumns(Exception):
    """A table must change, which needs an exclusive transaction."""


def record(
    tx: Transaction,
    worker_id: int,
    outcomes: Sequence[Outcome],
    claims: Mapping[int, Claimed],
    now: float,
    *,
    exclusive: bool,
) -> None:
    by_study = defaultdict(list)
    for outcome in outcomes:
        by_study[claims[outcome.task_id].study_id].append(outcome)
    attempts = []
    for study_id, group in by_study.items():
        metrics = Wide.load(tx, study_id, "metrics")
        returned = [result.metrics for outcome in group for part in outcome.parts for result in part.results]
        if metrics.lacks(fields_of(returned)):
            if not exclusive:
                raise NeedsNewColumns
            group = _add_columns(tx, metrics, group)
        if metrics.may_overflow:
            group = _checked(group, partial(metrics.check_size, tx))
        earlier = earlier_results(tx, study_id, [outcome.task_id for outcome in group if outcome.attempt > 1])
        writes = _Writes(worker_id, now)
        attempts += [
            writes.add(o, claims[o.task_id], earlier.get(o.task_id, _NOTHING_EARLIER)) for o in group
        ]
        writes.store(tx, metrics, claims[group[0].task_id].version_id)
    task_states.end_attempts(tx, attempts)


def _add_columns(tx: Transaction, metrics: Wide, outcomes: list[Outcome]) -> list[Outcome]:
    """Add the columns that these outcomes need. A part whose metrics cannot be columns becomes a failure."""
    factors = Wide.load(tx, metrics.study_id, "factors").columns

    def add(part: Part) -> None:
        if fields := metrics.lacks(fields_of([result.metrics for result in part.results])):
            metrics.check(fields, factors)
            metrics.add(tx, fields)

    outcomes = _checked(outcomes, add)
    create_views(tx, metrics.study_id)
    return outcomes


def _checked(outcomes: list[Outcome], check: Callable[[Part], None]) -> list[Outcome]:
    """The outcomes, with a failure in place of each part for which `check` raises `StudyError`."""

    def storable(part: Part, is_method: bool) -> Part:
        try:
            check(part)
        except StudyError as error:
            method = part.results[0].method if is_method else None
            return part._replace(results=[Result(method, f"StudyError: {error}", None, {})])
        return part

    return [o._replace(parts=[storable(part, n > 0) for n, part in enumerate(o.parts)]) for o in outcomes]


class _Writes:
    """The rows that some outcomes of one study add to its tables."""

    def __init__(self, worker_id: int, now: float) -> None:
        self._worker_id, self._now = worker_id, now
        self._heads: list[tuple[Any, ...]] = []
        self._metrics: list[Row] = []
        self._failures: list[tuple[Any, ...]] = []
        self._cell_data: list[tuple[Any, ...]] = []
        self._with_new_data: list[int] = []

    def add(self, outcome: Outcome, claim: Claimed, earlier: Earlier) -> Attempt:
        """Note what to store of an outcome, and return what it leaves in its task's row."""
        parts, crashes = outcome.parts, claim.crashes
        generated = parts[0] if parts and parts[0].data_hash is not None else None
        cpu = sum([part.cpu_seconds or 0 for part in parts]) if parts else None
        if generated and not set(earlier.ended).isdisjoint(generated.remaining):
            self._with_new_data.append(claim.id)
            earlier = earlier.on_new_data()
        elif len(parts) > 1:
            crashes = 0  # A method has ended, so the next one has all its tries.
        has_ended = True
        if interruption := outcome.interruption:
            crashes, has_ended = crashes + 1, False
            if crashes >= TRIES[interruption.kind]:
                parts, crashes, has_ended = [*parts, interruption.part], 0, not interruption.part.remaining

        self._log_failures(claim, outcome)
        succeeded, error, warnings = earlier.has_success, earlier.error, list(earlier.warnings)
        for part in parts:
            warnings += part.warnings
            for result in part.results:
                succeeded, error = succeeded or not result.error, error or result.error
            if claim.rep == PER_CELL_REP:
                succeeded = self._add_cell_data(claim, part)
            else:
                self._add_rows(claim, part, cpu, outcome.load_average, part.reseeded or parts[0].reseeded)
        return Attempt(
            "pending" if not has_ended else "done" if succeeded else "failed",
            None if succeeded else error,
            "\n".join(dict.fromkeys(warnings)) if warnings else None,
            outcome.started_at,
            outcome.wall_seconds,
            cpu,
            outcome.load_average,
            crashes,
            generated.data_hash if generated else claim.data_hash,
            generated.cpu_seconds if generated else None,
            claim.id,
            claim.cell_id,
        )

    def _add_rows(self, claim: Claimed, part: Part, cpu: float | None, load: float, reseeded: bool) -> None:
        place = (claim.cell_id, claim.rep, claim.version_id)
        call = (cpu, load, part.cpu_seconds, "\n".join(part.warnings) or None, 1 if reseeded else None)
        for ordinal, result in enumerate(part.results):
            self._heads.append((claim.id, ordinal, *place, result.method, result.error, *call))
            self._metrics.append(result.metrics)

    def _add_cell_data(self, claim: Claimed, part: Part) -> bool:
        error = (part.results[0].error, part.results[0].traceback) if part.results else (None, None)
        self._cell_data.append(
            (claim.cell_id, claim.study_id, len(part.cell_data or ""), part.cell_data, *error)
        )
        return not part.results

    def _log_failures(self, claim: Claimed, outcome: Outcome) -> None:
        failed = [("error", result) for part in outcome.parts for result in part.results if result.error]
        if interruption := outcome.interruption:
            failed += [(interruption.kind, result) for result in interruption.part.results]
        for kind, result in failed:
            attempt = (claim.study_id, claim.id, claim.attempts, self._worker_id, claim.version_id)
            self._failures.append((*attempt, self._now, result.method, kind, result.error, result.traceback))

    def store(self, tx: Transaction, metrics: Wide, version_id: int) -> None:
        if self._with_new_data:
            rows = results_table(metrics.study_id)
            on_old_data = among(rows.c.task_id, self._with_new_data) & ~is_given_up(rows)
            tx.run(rows.update().where(is_standing(rows), on_old_data).values(superseded_by=version_id))
        metrics.insert(tx, _ROW_HEAD, self._heads, self._metrics)
        tx.insert(failure, failure.c.keys(), self._failures)
        tx.insert(cell_data, cell_data.c.keys(), self._cell_data)
