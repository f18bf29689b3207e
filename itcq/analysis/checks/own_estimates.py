"""An `Estimate` that a study's code made, held against the rows that its check's `where` selects."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from itcq.analysis.checks.evidence import NO_CELL, Evidence, Part
from itcq.analysis.rows import Indices, Rows
from itcq.rounding import count
from itcq.stats import Estimate
from itcq.stats.estimate import Mask
from itcq.study.findings import Check
from itcq.study.selection import Selector, alternatives, levels_in

_COUNTS_FAILURES = (
    "has a value for reps that failed. Unless it is meant to count failures, they pass for a no: give "
    "itcq.stats a comparison of the columns themselves, such as rows.p < 0.05, which leaves them out."
)


class _Contents(NamedTuple):
    """For each cell: its rows, those that did not fail, and the tasks that have one of those."""

    all_rows: Indices
    good_rows: Indices
    good_tasks: Indices


@dataclass
class _Audit:
    """The number of tasks behind an estimate, and what `Evidence` says about it."""

    tasks: int
    problem: str = ""
    hint: str = ""
    caveat: str = ""


class OwnEstimates:
    """`registered` has the tasks of each cell."""

    def __init__(self, rows: Rows, selector: Selector, registered: Indices) -> None:
        self._rows, self._selector, self._registered = rows, selector, registered
        self._task = rows.frame["task_id"].to_numpy()

    def evidence(self, check: Check) -> Evidence:
        cells = sorted(self._selector.union(check.where))
        registered = int(self._registered[cells].sum())
        rows = known_rows(check.value, len(self._task))
        if not cells and alternatives(check.where):
            audit = _Audit(int(check.value.n), problem=NO_CELL)
        elif rows is None:
            audit = self._by_count(check, cells, registered)
        else:
            audit = self._by_rows(check, cells, rows)
        part = Part(check.value, audit.tasks, audit.tasks, registered, tuple(cells))
        level = self._rows.about.level
        return Evidence(check, [part], len(cells), level, audit.problem, audit.hint, audit.caveat)

    def _by_rows(self, check: Check, cells: list[int], rows: Indices) -> _Audit:
        """For an estimate that knows its rows."""
        inside = np.zeros(len(rows), bool)
        for selection in alternatives(check.where):
            inside |= self._selected(selection, rows)
        n = int(check.value.n)
        audit = _Audit(min(n, len(np.unique(self._task[rows[inside]]))))
        if len(outside := rows[~inside]):
            audit.problem = (
                f"uses {count(len(outside), 'row')} outside its `where`, as at {self._describe(outside[0])}. "
                "Select the rows before the statistic, or let the check say what to compute"
            )
        elif n > audit.tasks:
            audit.caveat = _pooling(n, count(audit.tasks, "task"))
        elif self._rows.failed[rows].any():
            audit.caveat = _COUNTS_FAILURES
        if (touched := len(np.unique(self._rows.cell[rows]))) < len(cells):
            audit.hint = f"its rows are from {touched:,} of {len(cells):,} cells: name those in its `where`"
        elif self._contents.good_tasks[cells].sum() > audit.tasks:
            audit.hint = "if it is meant to use only some reps, let the check select them with `given`"
        return audit

    def _by_count(self, check: Check, cells: list[int], registered: int) -> _Audit:
        """For an estimate of which only `n` is known. That still cannot exceed what the cells hold."""
        n = int(check.value.n)
        if not cells:
            return _Audit(n)
        all_rows, good_rows, good_tasks = (int(each[cells].sum()) for each in self._contents)
        audit = _Audit(n if n > good_rows else min(n, good_tasks))
        if n > max(all_rows, registered) and len(cells) < len(self._registered):
            audit.problem = f"uses {n:,} values, but the cells in its `where` have {count(all_rows, 'row')}"
        elif n > registered:
            audit.caveat = _pooling(n, f"{registered:,} registered reps")
        elif good_rows < n <= all_rows or good_tasks < n == self._rows.ended[cells].sum():
            audit.caveat = _COUNTS_FAILURES
        if check.where == {} and len(cells) > 1:
            audit.hint = "a check counts on every cell unless its `where` names some"
        return audit

    @cached_property
    def _contents(self) -> _Contents:
        cell, good = self._rows.cell, ~self._rows.failed
        _, one_a_task = np.unique(self._task[good], return_index=True)
        kinds = (cell, cell[good], cell[good][one_a_task])
        return _Contents(*(np.bincount(each, minlength=len(self._registered)) for each in kinds))

    def _selected(self, selection: Mapping[str, Any], chosen: Indices) -> Mask:
        rows = self._rows
        inside = _among(rows.cell[chosen], self._selector.cells(selection))
        # A row that stands for a whole task, or a whole method, belongs to each of its parts.
        keys = {
            "method": (rows.methods, rows.method, rows.blank),
            "estimand": (rows.estimands, rows.estimand, rows.blank | rows.for_all_estimands),
        }
        for key, (names, numbers, for_all) in keys.items():
            if key in selection and self._selector.is_row_key(key):
                wanted = [number for number, name in enumerate(names) if name in levels_in(selection[key])]
                inside &= _among(numbers[chosen], wanted) | for_all[chosen]
        return inside

    def _describe(self, row: int) -> str:
        rows = self._rows
        names = rows.methods[rows.method[row]], rows.estimands[rows.estimand[row]]
        return "; ".join(filter(None, (rows.describe(rows.cell[row]), *names))) or "the only cell"


def known_rows(value: Estimate, total: int) -> Indices | None:
    """The rows that an estimate used, if it knows them and they can be among the `total` that there are."""
    rows: Indices | None = getattr(value, "rows", None)
    return rows if rows is not None and rows.max(initial=-1) < total else None


def _among(numbers: Indices, wanted: Collection[int]) -> Mask:
    return np.isin(numbers, list(wanted))


def _pooling(values: int, source: str) -> str:
    warning = "If it pools methods or cells by mistake, its MCSE is too small."
    return f"uses {values:,} values from {source}. {warning}"
