"""Reading a study's results, the same from either database."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, FromClause, Select, null, select

from itcq.store.engine.transaction import Transaction
from itcq.store.tables import Condition, among, cell, cell_data, task
from itcq.store.views import Layout
from itcq.store.wide import factors_table, is_standing
from itcq.study.parts import CellData, Task

PLACE = ("cell_id", "version_id", "ordinal")  # What is stored of a row besides the columns that users see.


class Results:
    """The rows of `results_<study>`, sorted by cell, rep and method, each value exactly as it was given.

    `kinds` has, for each column in order, the names of the types that it holds. With `only`, there are
    no factors or metrics but those.
    """

    def __init__(self, tx: Transaction, study_id: int, only: Collection[str] | None = None) -> None:
        self._tx, self._study_id, self._layout = tx, study_id, Layout(tx, study_id)
        self.table = self._layout.rows
        self.factors = [name for name in self._layout.factors if only is None or name in only]
        self.metrics = [name for name in self._layout.metrics if only is None or name in only]
        left_out = {*self._layout.factors, *self._layout.metrics} - {*self.factors, *self.metrics}
        self._columns = {name: kinds for name, kinds in self._layout.columns.items() if name not in left_out}
        self.kinds = {name: set(by_kind) for name, by_kind in self._columns.items()}

    def rows(self, *conditions: Condition) -> Iterator[tuple[Any, ...]]:
        """The rows that meet the conditions."""
        rows = self.table
        by_method = (rows.c.method.is_not(None), rows.c.method.collate(self._tx.backend.by_bytes))
        query = select().select_from(self._layout.joined).where(is_standing(rows), *conditions)
        return self._stream(
            query.order_by(rows.c.cell_id, rows.c.rep, *by_method, rows.c.ordinal), self.kinds
        )

    def unsorted_rows(self, names: Iterable[str], *conditions: Condition) -> Iterator[tuple[Any, ...]]:
        """The values under these names, which are not factors, then each row's `PLACE`."""
        query = select().select_from(self.table).where(is_standing(self.table), *conditions)
        return self._stream(query, names, [self.table.c[name] for name in PLACE])

    def cells(self) -> Iterator[tuple[Any, ...]]:
        """The factors of each cell, then its id."""
        table = factors_table(self._study_id)
        return self._stream(select().select_from(table), self.factors, [table.c.cell_id])

    def _stream(
        self,
        query: "Select[*tuple[Any, ...]]",
        names: Iterable[str],
        extra: Sequence[ColumnElement[Any]] = (),
    ) -> Iterator[tuple[Any, ...]]:
        groups: list[list[ColumnElement[Any]]] = [
            [*self._columns[name].values()] or [null()] for name in names
        ]
        groups += [[column] for column in extra]
        # A name with several columns has its first in place, and the others after all the rest.
        spare = [(place, column) for place, group in enumerate(groups) for column in group[1:]]
        selected = [group[0] for group in groups] + [column for _, column in spare]
        labelled = (column.label(f"v{place}") for place, column in enumerate(selected))
        _, found = self._tx.stream(self._tx.sql(query.add_columns(*labelled)))

        def merged(row: tuple[Any, ...]) -> tuple[Any, ...]:
            values = list(row[: len(groups)])
            for (place, _), value in zip(spare, row[len(groups) :], strict=True):
                if value is not None:
                    values[place] = value
            return tuple(values)

        return map(merged, found) if spare else found


class Earlier(NamedTuple):
    """The results that a queued or running task has from earlier attempts."""

    ended: tuple[str, ...] = ()  # The methods that returned or raised.
    given_up: tuple[str, ...] = ()  # Those that crashed or passed a limit, and have no tries left.
    has_success: bool = False
    error: str | None = None  # Of a method that was given up, if there is one.
    warnings: tuple[str, ...] = ()
    estimands: tuple[str, ...] = ()

    def resume(self, given: Task) -> Task:
        return given._replace(ended=self.ended, skipped=self.given_up, estimands=self.estimands)

    def on_new_data(self) -> "Earlier":
        """What still stands once the methods that ended have to run again."""
        return Earlier(given_up=self.given_up, error=self.error) if self.given_up else Earlier()


def is_given_up(rows: FromClause) -> ColumnElement[bool]:
    """A method whose process died has an error, and no measured time."""
    return rows.c.error.is_not(None) & rows.c.method_seconds.is_(None)


def earlier_results(tx: Transaction, study_id: int, task_ids: Collection[int]) -> dict[int, Earlier]:
    """By the id of each of these tasks that has any."""
    if not task_ids:
        return {}
    layout = Layout(tx, study_id)
    rows, estimand = layout.rows, null() if layout.estimand is None else layout.estimand
    query = select(rows.c.task_id, rows.c.method, rows.c.error, rows.c.warnings, estimand.label("estimand"))
    query = query.add_columns(is_given_up(rows).label("given_up"))
    by_task: dict[int, list[Any]] = {}
    for row in tx.run(query.where(is_standing(rows), among(rows.c.task_id, task_ids))).all():
        by_task.setdefault(row.task_id, []).append(row)
    return {number: _earlier(found) for number, found in by_task.items()}


def _earlier(rows: Sequence[Any]) -> Earlier:
    given_up = [row for row in rows if row.given_up]
    return Earlier(
        tuple(dict.fromkeys(row.method for row in rows if not row.given_up)),
        tuple(row.method for row in given_up),
        not all(row.error for row in rows),
        next((row.error for row in [*given_up, *rows] if row.error), None),
        tuple(line for row in rows if row.warnings for line in row.warnings.split("\n")),
        tuple({row.estimand for row in rows} - {None}),
    )


def read_cell_data(tx: Transaction, task_ids: Collection[int], most_bytes: float) -> dict[str, CellData]:
    """What the steps of these tasks' cells gave, by cell. It stops early once it has `most_bytes`."""
    of_tasks = select(task.c.id, cell.c.id, cell.c.cell).join_from(task, cell, cell.c.id == task.c.cell_id)
    cells = {
        number: (cell_id, key) for number, cell_id, key in tx.run(of_tasks.where(among(task.c.id, task_ids)))
    }
    keys = dict(cells[number] for number in task_ids if number in cells)
    in_these = among(cell_data.c.cell_id, keys)
    sizes = tx.pairs(select(cell_data.c.cell_id, cell_data.c.size).where(in_these))
    chosen = []
    for cell_id in keys:
        if most_bytes > 0:
            chosen.append(cell_id)
        most_bytes -= sizes.get(cell_id, 0)
    found = tx.run(select(cell_data).where(among(cell_data.c.cell_id, chosen)))
    return {keys[row.cell_id]: CellData(row.data, row.error, row.traceback) for row in found}
