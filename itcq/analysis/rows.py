"""A study's result rows, each with its cell, method and estimand, and the failures among them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.analysis.levels import level_labels
from itcq.stats.estimate import Mask
from itcq.store.stored_study import StoredStudy
from itcq.study.cells import Cell
from itcq.study.description import About
from itcq.study.findings import Table
from itcq.study.rows import ESTIMAND_NAMES
from itcq.study.values import RESERVED

Indices = NDArray[np.intp]


class KeyedRows:
    """Result rows, each with the numbers of its cell, method and estimand. This is all that measures need.

    `frame` has `task_id`, `method`, `error` and the metrics. `cell` has any whole number from 0 up for each
    row, and `cells` the factors' levels under those numbers, which only labels need. `method` and `estimand`
    index `methods` and `estimands`, whose last entry is None, for rows without a name.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        about: About,
        factors: Sequence[str],
        cell: Indices,
        cells: Sequence[Cell] = (),
    ) -> None:
        self.frame, self.about, self.factors, self.cell, self.cells = frame, about, factors, cell, cells
        self.metrics = [name for name in frame.columns if name not in RESERVED and name not in factors]
        self.version = np.zeros(len(frame), np.intp)
        self.methods, self.method = _numbered(frame["method"], about.methods)
        self.estimands, self.estimand = self._numbered_estimands()
        self.failed = frame["error"].notna().to_numpy()

        no_method = self.method == len(self.methods) - 1
        no_estimand = self.estimand == len(self.estimands) - 1
        about_task = no_method & no_estimand
        if about_task.any() and not about.methods:
            about_task &= ~frame["task_id"].duplicated(False).to_numpy()
        self.failed_whole = about_task & self.failed
        # A blank row stands for its whole task. It has no name, and either an error or no value.
        self.blank = self.failed_whole | self._without_values(about_task)
        # Such a row with a method stands for every estimand of that method.
        self.for_all_estimands = no_estimand & self.failed & ~self.blank
        if self.has_estimands:
            self.for_all_estimands |= self._without_values(no_estimand & ~self.blank)

    @property
    def has_estimands(self) -> bool:
        return len(self.estimands) > 1

    def _numbered_estimands(self) -> tuple[list[str | None], Indices]:
        """A row's estimand is its text under `estimand`, or under `term` if it has nothing there."""
        columns = [self.frame[name].astype(object) for name in ESTIMAND_NAMES if name in self.metrics]
        if not columns or self.about.edition == 1:
            return [None], np.zeros(len(self.frame), np.intp)
        first, last = columns[0], columns[-1]
        given = first.where(first.notna(), last)
        return _numbered(given.where(np.array([isinstance(value, str) for value in given], bool)))

    def _without_values(self, among: Mask) -> Mask:
        """Which of these rows have no metric."""
        found = among.copy()
        for metric in self.metrics:
            if found.any():
                found &= self.frame[metric].isna().to_numpy()
        return found

    def labelled(
        self, cells: Indices, methods: Indices, estimands: Indices, columns: dict[str, Any]
    ) -> pd.DataFrame:
        """`columns` after the factors of `cells` and the names of `methods` and of any `estimands`."""
        names = {"method": [self.methods[method] for method in methods]}
        if self.has_estimands:
            names["estimand"] = [self.estimands[estimand] for estimand in estimands]
        levels = {
            f"{name} (factor)" if name in columns or name in names else name: [
                self.cells[cell].get(name) for cell in cells
            ]
            for name in self.factors
        }
        keys = {name: pd.Series(values, dtype=object) for name, values in (levels | names).items()}
        return pd.DataFrame(keys | columns)

    def describe(self, cell: int) -> str:
        """'n = 10, link = logit'."""
        return ", ".join(
            f"{name} = {self._labels[name][cell]}" for name in self.factors if name in self.cells[cell]
        )

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        return {name: level_labels([cell.get(name) for cell in self.cells]) for name in self.factors}


def _numbered(names: pd.Series, declared: Sequence[str] = ()) -> tuple[list[str | None], Indices]:
    """The names in order, with None last, and each row's place among them."""
    codes, seen = pd.factorize(names)
    ordered: list[str | None] = [*sorted({*seen, *declared}), None]
    place = {name: number for number, name in enumerate(ordered)}
    return ordered, np.array([place[name] for name in (*seen, None)])[codes]


class Rows(KeyedRows):
    """All the rows of a stored study, and how many of its tasks have ended."""

    def __init__(self, record: StoredStudy) -> None:
        about, cells = record.registration.description.about, [cell.values for cell in record.cells]
        super().__init__(record.results, about, record.factors, record.cell_of_row, cells)
        self.version = pd.factorize(record.version_of_row)[0]
        self.tasks = record.tasks
        self.ended = np.array([cell.done + cell.failed for cell in record.cells])

    def failures(self) -> Table | None:
        """How often each method failed in each cell, and why."""
        if not self.failed.any():
            return None
        keys = {"cell": self.cell, "method": self.method, "estimand": self.estimand}
        errors = pd.DataFrame(keys | {"error": self.frame["error"]})
        counts = errors[self.failed].groupby([*keys, "error"]).size().rename("n").reset_index()
        groups = (
            counts.sort_values("n", ascending=False, kind="stable")
            .groupby(list(keys), as_index=False)
            .agg(n=("n", "sum"), kinds=("n", "size"), error=("error", "first"))
        )
        cells, methods, estimands = (groups[key].to_numpy() for key in keys)
        columns = {
            "n_failed": groups["n"],
            "n_ended": self.ended[cells],
            "n_messages": groups["kinds"],
            "commonest_error": groups["error"],
        }
        caption = "Errors by cell and method, with the number of distinct messages."
        if self.failed_whole.any() and len(self.methods) > 1:
            caption += " Where no method is named, the whole task failed."
        if self.has_estimands:
            caption += " Where no estimand is named, the failure counts in each."
        return Table("failures", self.labelled(cells, methods, estimands, columns), caption)
