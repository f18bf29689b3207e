"""A study's rows arranged by cell and method, so that a statistic of every group is a few array calls."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.analysis.rows import Indices, Rows
from itcq.errors import ItcqError
from itcq.stats.estimate import Estimate, Floats, floats

Summary = tuple[Floats, Floats, Indices]


class Groups:
    """A group is a method in a cell. It has a slot for every task of the cell that has ended.

    A slot is empty where the task or the method failed. Since the groups of a cell have the same slots,
    methods are paired by task.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        cell_of_row, method = rows.cell, rows.method

        # A blank row, as of a task that failed whole, empties a slot of every method. It makes a group
        # of its own only in a cell with no other.
        stands = ~rows.blank
        stands |= ~np.isin(cell_of_row, cell_of_row[stands])
        keys, self._group_of_row = np.unique(
            (cell_of_row * len(rows.methods) + method)[stands], return_inverse=True
        )
        self._standing = np.flatnonzero(stands)
        self.cell, self.method = np.divmod(keys, len(rows.methods))

        _, first_rows, task_of_row = np.unique(rows.frame["task_id"], return_index=True, return_inverse=True)
        cell_of_task = cell_of_row[first_rows]
        self.size = np.bincount(cell_of_task)[self.cell]
        if self.size.sum() > 20 * len(cell_of_row) + 10**7:
            raise ItcqError(f"`method` has {len(rows.methods) - 1:,} values, and few tasks share them.")
        self._start = np.cumsum(self.size) - self.size
        rank = pd.Series(cell_of_task).groupby(cell_of_task).cumcount().to_numpy()
        self._row_of_slot = np.full(self.size.sum(), -1)
        self._row_of_slot[self._start[self._group_of_row] + rank[task_of_row[stands]]] = self._standing
        self._empty = (self._row_of_slot < 0) | rows.failed[self._row_of_slot]
        self._first_rows = first_rows

    def __len__(self) -> int:
        return len(self.cell)

    def slots(self, metric: str) -> Floats:
        """A metric's number in every slot, and NaN where there is none."""
        if metric not in self.rows.frame:
            return np.full(len(self._empty), np.nan)
        column = self.rows.frame[metric]
        if not pd.api.types.is_numeric_dtype(column):
            column = column.astype(object).where(np.array([isinstance(x, int | float) for x in column]))
        return np.where(self._empty, np.nan, floats(column)[self._row_of_slot])

    def of(self, slots: Floats, group: int) -> Floats:
        """One group's part of `slots`."""
        return slots[self._start[group] : self._start[group] + self.size[group]]

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """A value of each group, repeated in its slots."""
        return np.repeat(per_group, self.size)

    def count(self, flags: NDArray[np.bool_]) -> Indices:
        """How many of each group's slots are flagged."""
        return np.bincount(self.spread(np.arange(len(self)))[flags], minlength=len(self))

    def filled(self) -> Indices:
        """How many of each group's slots have a row that did not fail."""
        return self.count(~self._empty)

    def errors(self) -> Indices:
        """How many of each group's slots are empty because the task or the method failed."""
        whole = self.rows.failed_whole
        named = (self.rows.failed & ~whole)[self._standing]
        own = np.bincount(self._group_of_row[named], minlength=len(self))
        return np.asarray(own + (self._tasks_by_version(whole) * ~self._absent).sum(axis=0))

    def not_run(self) -> Indices:
        """How many of each group's slots are empty because an amendment added or removed its method."""
        return np.asarray((self._tasks_by_version(np.ones_like(self.rows.blank)) * self._absent).sum(axis=0))

    @cached_property
    def _absent(self) -> NDArray[np.bool_]:
        """By version and group: whether no task has the method, though other versions always do."""
        tasks = self._tasks_by_version(~self.rows.blank)
        having = np.zeros_like(tasks)
        np.add.at(having, (self.rows.version[self._standing], self._group_of_row), 1)
        return np.asarray((having == 0) & (tasks > 0) & ((having == 0) | (having == tasks)).all(axis=0))

    def _tasks_by_version(self, flagged: NDArray[np.bool_]) -> Indices:
        """By version and group, the tasks in the group's cell whose first row is flagged."""
        rows, chosen = self.rows, self._first_rows[flagged[self._first_rows]]
        tasks = np.zeros((rows.version.max() + 1, len(rows.cells)), np.intp)
        np.add.at(tasks, (rows.version[chosen], rows.cell[chosen]), 1)
        return tasks[:, self.cell]

    def partner(self, slots: Floats, method: str | None) -> Floats:
        """In each slot, what `method` has for the same task."""
        start = np.full(len(self.rows.cells), -1)
        if method is not None and method in self.rows.methods:
            own = self.method == self.rows.methods.index(method)
            start[self.cell[own]] = self._start[own]
        source = np.arange(len(slots)) + self.spread(start[self.cell] - self._start)
        return np.where(self.spread(start[self.cell] >= 0), slots[source], np.nan)

    def measure(self, statistic: Callable[..., Estimate], *columns: Floats) -> Summary:
        """A statistic's estimate, MCSE and n in every group."""
        estimate, mcse, n = np.empty(len(self)), np.empty(len(self)), np.empty(len(self), np.intp)
        for groups, slots in self._stacks():
            estimate[groups], mcse[groups], n[groups] = statistic(*(column[slots] for column in columns))
        return estimate, mcse, n

    def _stacks(self) -> Iterator[tuple[Indices, Indices]]:
        for size in np.unique(self.size):
            groups = np.flatnonzero(self.size == size)
            yield groups, self._start[groups, None] + np.arange(size)

    def describe(self, group: int) -> str:
        """A group in words, such as 'n = 10, link = logit; maic'."""
        return "; ".join(
            filter(None, (self.rows.describe(self.cell[group]), self.rows.methods[self.method[group]]))
        )

    def frame(self, columns: dict[str, Any]) -> pd.DataFrame:
        """A row for each group: its factors and method, then `columns`."""
        return self.rows.labelled(self.cell, self.method, columns)
