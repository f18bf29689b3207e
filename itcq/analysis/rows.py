"""A study's result rows, each with its cell and method, and the failures among them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.rounding import as_typed
from itcq.store.stored_study import StoredStudy
from itcq.study.findings import Table

Indices = NDArray[np.intp]


def ranked_levels(values: list[Any]) -> tuple[list[str], list[int]]:
    """A factor's levels as text, and each value's place among them. Numbers rise; others stay as listed."""
    keys = [(isinstance(value, bool), value) for value in values]  # True is not 1.
    levels = list(dict.fromkeys(keys))
    if all(isinstance(value, int | float) for _, value in levels):
        levels.sort()
    rank = {level: number for number, level in enumerate(levels)}
    return [as_typed(value) for _, value in levels], [rank[key] for key in keys]


class Rows:
    """`cell` and `method` index `cells` and `methods`. The last method is None, for rows without a name."""

    def __init__(self, record: StoredStudy) -> None:
        self.frame, self.factors, self.cell = record.results, record.factors, record.cell_of_row
        self.about, self.tasks = record.registration.description.about, record.tasks
        self.version = pd.factorize(record.version_of_row)[0]
        self.cells = [cell.values for cell in record.cells]
        self.ended = np.array([cell.done + cell.failed for cell in record.cells])
        codes, names = pd.factorize(self.frame["method"], sort=True)
        self.methods: list[str | None] = [*names, None]
        self.method = np.where(codes < 0, len(names), codes)
        self.failed = self.frame["error"].notna().to_numpy()
        lone = (codes < 0) & ~self.frame["task_id"].duplicated(False).to_numpy()
        self.failed_whole = self.failed & lone
        self.blank = lone.copy()  # A task's only row, with no name and no value.
        self.blank[lone] = self.frame.loc[lone, record.metrics].isna().all(axis=1)

    def labelled(self, cells: Indices, methods: Indices, columns: dict[str, Any]) -> pd.DataFrame:
        """`columns` after the factors of `cells` and the names of `methods`."""
        keys = {
            f"{name} (factor)" if name in columns else name: [self.cells[cell].get(name) for cell in cells]
            for name in self.factors
        } | {"method": [self.methods[method] for method in methods]}
        return pd.DataFrame(
            {name: pd.Series(values, dtype=object) for name, values in keys.items()} | columns
        )

    def describe(self, cell: int) -> str:
        """'n = 10, link = logit'."""
        values = self.cells[cell]
        return ", ".join(f"{name} = {as_typed(values[name])}" for name in self.factors if name in values)

    def failures(self) -> Table | None:
        """How often each method failed in each cell, and why."""
        if not self.failed.any():
            return None
        errors = pd.DataFrame({"cell": self.cell, "method": self.method, "error": self.frame["error"]})
        counts = errors[self.failed].groupby(["cell", "method", "error"]).size().rename("n").reset_index()
        groups = (
            counts.sort_values("n", ascending=False, kind="stable")
            .groupby(["cell", "method"], as_index=False)
            .agg(n=("n", "sum"), kinds=("n", "size"), error=("error", "first"))
        )
        cells = groups["cell"].to_numpy()
        columns = {
            "n_failed": groups["n"],
            "n_ended": self.ended[cells],
            "n_messages": groups["kinds"],
            "commonest_error": groups["error"],
        }
        caption = "Errors by cell and method, with the number of distinct messages."
        if self.failed_whole.any() and len(self.methods) > 1:
            caption += " Where no method is named, the whole task failed."
        return Table("failures", self.labelled(cells, groups["method"].to_numpy(), columns), caption)
