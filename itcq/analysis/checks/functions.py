"""A check's own function of the rows, applied to one group at a time."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from itcq.analysis.checks.evidence import MISSING
from itcq.analysis.checks.own_estimates import known_rows
from itcq.analysis.groups import Groups
from itcq.analysis.rows import Indices
from itcq.errors import StudyError
from itcq.stats import Estimate
from itcq.stats.estimate import Mask

Function = Callable[[pd.DataFrame], Estimate]

_BLOCKS = 50  # of tasks, each left out in turn for the MCSE of a paired difference


class RowFunctions:
    """Each method gives an estimate and the number of tasks behind it. `keep` flags the slots to use."""

    def __init__(self, groups: Groups, results: pd.DataFrame) -> None:
        self._groups, self._results = groups, results
        self._task = results["task_id"].to_numpy()

    def single(self, function: Function, group: int, keep: Mask) -> tuple[Estimate, int]:
        """The function of a group's rows. Its failures are among them, so that it can count those too."""
        groups = self._groups
        kept = groups.of(keep, group)
        if not (filled := int((kept & groups.of(groups.filled, group)).sum())):
            return MISSING, 0
        rows = groups.of(self._row_of_slot, group)[kept]
        value = self._call(function, rows[rows >= 0])
        tasks = self._tasks(value)
        return value, min(int(value.n), filled if tasks is None else len(tasks))

    def paired(self, function: Function, group: int, other: int, keep: Mask) -> tuple[Estimate, int]:
        """One group's value less the other's on the tasks that both can use, with a jackknife's MCSE."""
        groups = self._groups
        shared = groups.of(keep, group) & groups.of(groups.filled, group) & groups.of(groups.filled, other)
        sides = [groups.of(groups.row_of_slot, each) for each in (group, other)]
        for rows in sides:
            if shared.any() and (tasks := self._tasks(self._call(function, rows[shared]))) is not None:
                shared &= np.isin(self._task[rows], tasks)
        if (n := int(shared.sum())) < 2:
            return MISSING, n

        def both(chosen: Mask) -> list[Estimate]:
            return [self._call(function, rows[shared][chosen]) for rows in sides]

        def difference(chosen: Mask) -> float:
            first, second = both(chosen)
            return float(first.estimate) - float(second.estimate)

        # Blocks go by rep, since the ids of tasks depend on when they were queued.
        blocks = min(n, _BLOCKS)
        block = np.argsort(np.argsort(self._results["rep"].to_numpy()[sides[0][shared]])) % blocks
        with np.errstate(invalid="ignore"):
            spread = np.var([difference(block != each) for each in range(blocks)])
        first, second = both(np.ones(n, bool))
        used = min(n, int(first.n), int(second.n))
        mcse = math.sqrt((blocks - 1) * spread)
        return Estimate(float(first.estimate) - float(second.estimate), mcse, used, df=blocks - 1), used

    def _call(self, function: Function, rows: Indices) -> Estimate:
        value = function(self._results.take(rows))
        if not hasattr(value, "mcse"):
            raise StudyError(
                "A check's function must return an Estimate, such as itcq.stats.mean(rows.x), "
                f"but gave {type(value).__name__}."
            )
        return value

    def _tasks(self, value: Estimate) -> Indices | None:
        rows = known_rows(value, len(self._task))
        return None if rows is None else np.unique(self._task[rows])

    @cached_property
    def _row_of_slot(self) -> Indices:
        """Each slot's own row, or else the row in which its method or its whole task failed, or else -1."""
        groups, rows = self._groups, self._groups.rows
        found = groups.row_of_slot.copy()
        failures = np.flatnonzero(rows.failed)
        runs = zip(self._task[failures].tolist(), rows.method[failures].tolist(), strict=True)
        row_of_run = dict(zip(runs, failures.tolist(), strict=True))
        method_of_slot, unnamed = groups.spread(groups.method), len(rows.methods) - 1
        for slot in np.flatnonzero(groups.failed & (found < 0)):
            task = groups.task_id[slot]
            found[slot] = row_of_run.get((task, method_of_slot[slot]), row_of_run.get((task, unnamed), -1))
        return found
