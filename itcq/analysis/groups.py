"""A study's rows by cell, method and estimand, so that a statistic of every group is a few array calls."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.analysis.rows import Indices, KeyedRows
from itcq.errors import ItcqError
from itcq.stats.estimate import Estimate, Floats, Mask, floats

_STACK = 50_000  # slots measured at a time, which is few enough to stay in the processor's cache


class Summary(NamedTuple):
    """A statistic of every group."""

    estimate: Floats
    mcse: Floats
    n: Indices

    def of(self, groups: Indices | Mask) -> "Summary":
        return Summary(self.estimate[groups], self.mcse[groups], self.n[groups])

    def at(self, group: int) -> Estimate:
        return Estimate(float(self.estimate[group]), float(self.mcse[group]), int(self.n[group]))

    def estimates(self) -> list[Estimate]:
        return list(map(Estimate, self.estimate.tolist(), self.mcse.tolist(), self.n.tolist()))


def summary_columns(summaries: dict[str, Summary]) -> dict[str, Any]:
    """The columns `x`, `x_mcse` and `x_n` of a table, for each summary `x`."""
    return {
        name + suffix: part
        for name, summary in summaries.items()
        for suffix, part in zip(("", "_mcse", "_n"), summary, strict=True)
    }


class Groups:
    """A group is a method's estimand in a cell. It has a slot for every task of the cell that has a row.

    Since the groups of a cell have the same slots, methods are paired by task. `cell`, `method` and
    `estimand` have an entry for each group, and `series` is equal for groups that differ only in their cell.

    `task_id`, `row_of_slot` (-1 for none) and three masks have an entry for each slot. A slot is `filled` if
    it has a row that did not fail. Otherwise it has `failed`, with its row, its method or its task; or its
    method has `not_run` yet; or the task just left the row out.
    """

    def __init__(self, rows: KeyedRows) -> None:
        self.rows = rows
        self._shape = (rows.cell.max(initial=0) + 1, len(rows.methods), len(rows.estimands))
        key_of_row = np.ravel_multi_index((rows.cell, rows.method, rows.estimand), self._shape)
        # A blank row empties a slot of every method. It makes its own group only in a cell with no other.
        has_slot = ~rows.blank & ~rows.for_all_estimands
        keys = self._with_empty_groups(pd.unique(key_of_row[has_slot]))
        has_slot |= ~np.isin(rows.cell, np.unravel_index(keys, self._shape)[0])
        self._keys = np.union1d(keys, key_of_row[has_slot & rows.blank])
        self.cell, self.method, self.estimand = np.unravel_index(self._keys, self._shape)
        self.series = self.method * len(rows.estimands) + self.estimand

        task_of_row, task_ids = pd.factorize(rows.frame["task_id"].to_numpy(), sort=True)
        row_of_task = np.empty(len(task_ids), np.intp)  # Any row of a task tells its cell.
        row_of_task[task_of_row] = np.arange(len(task_of_row))
        tasks_in_cell = np.bincount(rows.cell[row_of_task])
        self.size = tasks_in_cell[self.cell]
        if self.size.sum() > 20 * len(rows.cell) + 10**7:
            names = {"method": rows.methods, "estimand": rows.estimands}
            key = max(names, key=lambda key: len(names[key]))
            raise ItcqError(f"`{key}` has {len(names[key]) - 1:,} values, and few tasks share them.")
        self._start = np.cumsum(self.size) - self.size

        # Line the tasks up cell by cell. A group's slots are a copy of its cell's stretch of that line.
        line = np.argsort(rows.cell[row_of_task], kind="stable")
        shift = self._start - (np.cumsum(tasks_in_cell) - tasks_in_cell)[self.cell]
        task_of_slot = line[np.arange(self.size.sum()) - self.spread(shift)]
        group_of_row = np.searchsorted(self._keys, key_of_row[has_slot])
        slot_of_row = np.argsort(line)[task_of_row[has_slot]] + shift[group_of_row]
        self.row_of_slot = np.full(self.size.sum(), -1)
        self.row_of_slot[slot_of_row] = np.flatnonzero(has_slot)
        self.task_id = task_ids[task_of_slot]
        self.filled = (self.row_of_slot >= 0) & ~rows.failed[self.row_of_slot]
        self.failed, self.not_run = self._why_empty(task_of_row, task_of_slot, row_of_task)

    def _with_empty_groups(self, keys: Indices) -> Indices:
        """`keys`, and groups for each method that is declared or has failed in a cell but has none there.

        Such a method is taken to have the estimands that it gives elsewhere, as far as the cell has them.
        """
        rows, failed = self.rows, self.rows.for_all_estimands
        declared = [rows.methods.index(name) for name in rows.about.methods]
        expected = set(zip(rows.cell[failed].tolist(), rows.method[failed].tolist(), strict=True))
        expected |= {
            (cell, method) for cell in np.flatnonzero(np.bincount(rows.cell)).tolist() for method in declared
        }
        of_method, of_cell = defaultdict(set), defaultdict(set)
        for cell, method, estimand in np.transpose(np.unravel_index(keys, self._shape)).tolist():
            expected.discard((cell, method))
            of_method[method].add(estimand)
            of_cell[cell].add(estimand)
        unnamed = {len(rows.estimands) - 1}
        added = [
            np.ravel_multi_index((cell, method, estimand), self._shape)
            for cell, method in expected
            for estimand in of_method[method] & of_cell[cell] or of_method[method] or unnamed
        ]
        return np.union1d(keys, np.array(added, np.intp))

    def _why_empty(
        self, task_of_row: Indices, task_of_slot: Indices, row_of_task: Indices
    ) -> tuple[Mask, Mask]:
        """The slots that failed, and those whose method has not run."""
        rows, method = self.rows, self.spread(self.method)
        run_of_row = task_of_row * len(rows.methods) + rows.method  # A run is one method in one task.
        run_of_slot = task_of_slot * len(rows.methods) + method
        has_row, ran = self.row_of_slot >= 0, np.isin(run_of_slot, run_of_row[~rows.blank])
        task_failed = np.isin(task_of_slot, task_of_row[rows.failed_whole])
        method_failed = np.isin(run_of_slot, run_of_row[rows.failed & rows.for_all_estimands])
        if rows.about.edition == 1:
            not_run = self._left_out_by_version(row_of_task[task_of_slot], ran)
        else:
            declared = np.array([name in rows.about.methods for name in rows.methods])
            not_run = declared[method] & ~ran & ~task_failed
        failed = np.where(has_row, ~self.filled, method_failed | (task_failed & ~ran))
        return failed & ~not_run, not_run

    def _left_out_by_version(self, task_rows: Indices, ran: Mask) -> Mask:
        """The slots from a version of the study that never has their method, while the others always do.

        itcq 0.1.0 did not record a study's methods, and told in this way that an amendment had added one.
        """
        if not self.rows.version.any():
            return np.zeros_like(ran)
        index = (self.rows.version[task_rows], self.spread(np.arange(len(self))))
        tasks, having = np.zeros((2, self.rows.version.max() + 1, len(self)), np.intp)
        counted = ~self.rows.blank[task_rows]
        np.add.at(tasks, index, counted.astype(np.intp))
        np.add.at(having, index, ran.astype(np.intp))
        all_or_none = ((having == 0) | (having == tasks)).all(axis=0)
        return np.asarray(((having == 0) & (tasks > 0) & all_or_none)[index])

    def __len__(self) -> int:
        return len(self.cell)

    def slots(self, metric: str) -> Floats:
        """A column's number in every slot, and NaN where there is none."""
        if metric not in self.rows.frame:
            return np.full(len(self.filled), np.nan)
        column = self.rows.frame[metric]
        if not pd.api.types.is_numeric_dtype(column):
            is_number = np.array([isinstance(value, int | float) for value in column], bool)
            column = column.astype(object).where(is_number)
        return np.where(self.filled, floats(column)[self.row_of_slot], np.nan)

    def slots_of(self, chosen_rows: Mask) -> Mask:
        """The slots that these rows fill."""
        return self.filled & chosen_rows[self.row_of_slot]

    def of(self, slots: NDArray[Any], group: int) -> NDArray[Any]:
        """One group's part of `slots`."""
        return slots[self._start[group] : self._start[group] + self.size[group]]

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """A value of each group, repeated in its slots."""
        return np.repeat(per_group, self.size)

    def count(self, flags: Mask) -> Indices:
        """How many of each group's slots are flagged."""
        return np.asarray(np.add.reduceat(flags, self._start, dtype=np.intp))

    def ever(self, flags: Mask) -> Mask:
        """For each group, whether a slot of its method and estimand is flagged in any cell."""
        return np.isin(self.series, self.series[self.count(flags) > 0])

    def partners(self, method: str | None) -> Indices:
        """For each group, the group of `method` with the same cell and estimand, or -1."""
        if method is None or method not in self.rows.methods:
            return np.full(len(self), -1)
        keys = self._keys + (self.rows.methods.index(method) - self.method) * len(self.rows.estimands)
        return np.where(np.isin(keys, self._keys), np.searchsorted(self._keys, keys), -1)

    def partner(self, slots: Floats, method: str | None) -> Floats:
        """In each slot, what `method` has for the same task and estimand."""
        partners = self.partners(method)
        shift = np.where(partners >= 0, self._start[partners] - self._start, 0)
        return np.where(self.spread(partners >= 0), slots[np.arange(len(slots)) + self.spread(shift)], np.nan)

    def measure(self, statistic: Callable[..., Estimate], *columns: Floats) -> Summary:
        """A statistic's estimate, MCSE and n in every group."""
        estimate, mcse, n = np.empty(len(self)), np.empty(len(self)), np.empty(len(self), np.intp)
        for groups, slots in self._stacks():
            estimate[groups], mcse[groups], n[groups] = statistic(*(column[slots] for column in columns))
        return Summary(estimate, mcse, n)

    def transform(self, function: Callable[..., NDArray[Any]], *columns: Floats) -> Floats:
        """A value for every slot, from a function that takes a stack of groups with one in each row."""
        values = np.empty(len(self.filled))
        for _, slots in self._stacks():
            values[slots] = function(*(column[slots] for column in columns))
        return values

    def _stacks(self) -> Iterator[tuple[Indices, Indices]]:
        """Groups of equal size, a few at a time, and their slots with a row for each group."""
        for size in np.unique(self.size).tolist():
            alike, step = np.flatnonzero(self.size == size), max(1, _STACK // size)
            for groups in np.split(alike, range(step, len(alike), step)):
                yield groups, self._start[groups, None] + np.arange(size)

    def describe(self, group: int) -> str:
        """A group in words, such as 'n = 10, link = logit; maic; slope'."""
        rows = self.rows
        method, estimand = rows.methods[self.method[group]], rows.estimands[self.estimand[group]]
        return "; ".join(filter(None, (rows.describe(self.cell[group]), method, estimand)))

    def frame(self, columns: dict[str, Any]) -> pd.DataFrame:
        """A row for each group: its factors, method and estimand, then `columns`."""
        return self.rows.labelled(self.cell, self.method, self.estimand, columns)
