"""Reading a study's results, the same from either database."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from itcq.errors import ItcqError
from itcq.store.studies import Registration, registration
from itcq.store.transaction import Transaction
from itcq.store.wide import Wide


class Results:
    """The rows of `results_<study>`, sorted by cell, rep and method, each value exactly as it was given.

    `kinds` has, for each column in order, the names of the types that it holds.
    """

    def __init__(self, tx: Transaction, study_id: int) -> None:
        self._tx = tx
        factors, metrics = Wide.load(tx, study_id, "factors"), Wide.load(tx, study_id, "metrics")
        self._tables = f"{metrics.table} JOIN {factors.table} USING (cell_id)"
        self._columns = {
            **_own(task_id="int"),
            **factors.columns,
            **_own(rep="int", method="str"),
            **metrics.columns,
            **_own(error="str", cpu_seconds="float", load_average="float"),
        }
        self.factors, self.metrics = list(factors.columns), list(metrics.columns)
        self.kinds = {name: {kind for _, kind in pairs} for name, pairs in self._columns.items()}

    def rows(self, *, task_id: int | None = None, with_ids: bool = False) -> Iterator[tuple[Any, ...]]:
        """`with_ids` adds those of each row's cell and version."""
        groups = [[column for column, _ in pairs] or ["NULL"] for pairs in self._columns.values()]
        groups += [["cell_id"], ["version_id"]] * with_ids
        # A name with several columns has its first in place, and the others after all the rest.
        spare = [(place, column) for place, group in enumerate(groups) for column in group[1:]]
        selected = [group[0] for group in groups] + [column for _, column in spare]
        only = "" if task_id is None else f"AND task_id = {int(task_id)}"
        _, rows = self._tx.stream(
            f"""SELECT {", ".join(selected)} FROM {self._tables} WHERE superseded_by IS NULL {only}
                ORDER BY cell_id, rep, method COLLATE {self._tx.backend.by_bytes} NULLS FIRST"""
        )

        def merged(row: tuple[Any, ...]) -> tuple[Any, ...]:
            values = list(row[: len(groups)])
            for (place, _), value in zip(spare, row[len(groups) :], strict=True):
                if value is not None:
                    values[place] = value
            return tuple(values)

        return map(merged, rows) if spare else rows


def _own(**kinds: str) -> dict[str, list[tuple[str, str]]]:
    return {name: [(name, kind)] for name, kind in kinds.items()}


class StoredTask(NamedTuple):
    """`rows` have `method`, `error` and the metrics. `amended` says that they came from earlier code."""

    study: Registration
    cell: str
    rep: int
    state: str
    rows: list[dict[str, Any]]
    amended: bool


def stored_task(tx: Transaction, task_id: int) -> StoredTask:
    task = tx.run(
        "SELECT study, cell, rep, state, code_hash FROM tasks WHERE id = :id", id=min(task_id, 2**31 - 1)
    ).first()
    if task is None:
        raise ItcqError(f"There is no task {task_id}. The `tasks` view lists them.")
    study = registration(tx, task.study)
    results = Results(tx, study.id)
    rows = [dict(zip(results.kinds, row, strict=True)) for row in results.rows(task_id=task_id)]
    rows = [{name: row[name] for name in ("method", "error", *results.metrics)} for row in rows]
    amended = bool(rows) and task.code_hash != study.description.code.hash
    return StoredTask(study, task.cell, task.rep, task.state, rows, amended)
