"""Comparisons of two methods on the same simulated data."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .ademp import bias
from .estimate import Estimate, Floats, floats
from .tracing import NO_ROW, rows_of, traced

if TYPE_CHECKING:
    import pandas as pd


def paired(results: pd.DataFrame, metric: str, a: str, b: str) -> tuple[Floats, Floats]:
    """The metric of methods `a` and `b`, joined on `task_id`.

    Both arrays have an entry for every task in `results`, in order of `task_id`, and NaN where the method
    has no value. So arrays from several calls on the same `results` line up too.
    """
    tasks, place = np.unique(np.asarray(results["task_id"]), return_inverse=True)
    values, labels = floats(results[metric]), rows_of(results)

    def of(method: str) -> Floats:
        rows = (results["method"] == method).to_numpy(dtype=bool, na_value=False)
        if np.bincount(place[rows]).max(initial=0) > 1:
            raise ValueError(
                f"cannot pair method {method!r}: it has more than one row for the same task_id. "
                "If those are its estimands, select the rows of one first."
            )
        aligned = np.full(len(tasks), np.nan)
        aligned[place[rows]] = values[rows]
        if labels is None:
            return aligned
        source = np.full(len(tasks), NO_ROW)
        source[place[rows]] = labels[rows]
        return traced(aligned, [source])

    return of(a), of(b)


def paired_difference(results: pd.DataFrame, metric: str, a: str, b: str) -> Estimate:
    """The mean of `a`'s metric minus `b`'s over the tasks that have both, with MCSE sd / sqrt(n)."""
    return bias(*paired(results, metric, a, b))
