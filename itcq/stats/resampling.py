"""The MCSE of any function of the rows, from resampling whole tasks."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .estimate import Estimate
from .tracing import rows_of

if TYPE_CHECKING:
    import pandas as pd

_UNDEFINED = 0.05  # the largest share of resamples that may have no value


def bootstrap(
    results: pd.DataFrame,
    function: Callable[[pd.DataFrame], float | Estimate],
    *,
    resamples: int = 1000,
    seed: int = 0,
    by: str | Sequence[str] | None = None,
) -> Estimate:
    """`function(results)`, with a bootstrap MCSE that depends on `seed` but not on the order of the rows.

    Tasks are drawn with all their rows, within each cell. A task that is drawn twice gets a new `task_id` and
    `rep` each time, so its methods still pair up. `by` names the columns that tell cells apart, which by
    default are the factors: those between `task_id` and `rep`. `n` counts the tasks that have a result.
    """
    if not callable(function) or "task_id" not in getattr(results, "columns", ()):
        raise ValueError("bootstrap() takes rows of results, with their task_id, and then a function of rows")
    if resamples < 2:
        raise ValueError(f"bootstrap() needs at least 2 resamples, but was given {resamples}")
    keys = [name for name in ("task_id", "method", "estimand", "term") if name in results]
    rows = results.sort_values(keys, key=_sortable)
    done = rows[rows["error"].isna()] if "error" in rows else rows
    n, used = done["task_id"].nunique(), rows_of(done)
    answer = function(rows.copy()) if len(rows) else np.nan
    if isinstance(answer, Estimate):  # It knows better what the function left out.
        n, used = min(n, answer.n), used if answer.rows is None else answer.rows
    estimate = _number(answer)
    if n < 2 or not np.isfinite(estimate):
        return Estimate(estimate, np.nan, n, rows=used)

    cell = _cell_of_task(rows, _factors(rows) if by is None else [by] if isinstance(by, str) else list(by))
    drawn = _resamples(rows, cell, resamples, np.random.default_rng(seed))
    values = np.array([_number(function(resample)) for resample in drawn])
    if np.isnan(values).mean() > _UNDEFINED or np.isinf(values).any():
        return Estimate(estimate, np.nan, n, rows=used)
    # Resampling k tasks gives (k - 1) / k of their variance, which matters where cells have few reps.
    df = len(cell) - len(np.unique(cell))
    mcse = float(np.nanstd(values, ddof=1) * np.sqrt(len(cell) / df))
    return Estimate(estimate, mcse, n, rows=used, df=min(df, n - 1))


def _sortable(column: pd.Series) -> pd.Series:
    """A metric may mix text and numbers, which have no order among them."""
    return column.astype(str) if column.dtype == object else column


def _number(value: object) -> float:
    if isinstance(value, Estimate):
        value = value.estimate
    if not isinstance(value, numbers.Real | np.bool_):
        raise ValueError(
            f"the function given to bootstrap() must return one number, not {type(value).__name__}"
        )
    return float(value)


def _factors(rows: pd.DataFrame) -> list[str]:
    columns = list(rows.columns)
    between = columns[columns.index("task_id") + 1 : columns.index("rep")] if "rep" in columns else []
    return [name for name in between if name != "method"]


def _cell_of_task(rows: pd.DataFrame, factors: list[str]) -> NDArray[np.intp]:
    """A number for each task's cell. Cells of one task show no variation alone, so they share a number."""
    tasks = rows.drop_duplicates("task_id")
    if not factors:
        return np.zeros(len(tasks), np.intp)
    cell = tasks.groupby(factors, sort=False, dropna=False, observed=True).ngroup().to_numpy() + 1
    return np.asarray(np.where(np.bincount(cell)[cell] == 1, 0, cell), np.intp)


def _resamples(
    rows: pd.DataFrame, cell: NDArray[np.intp], count: int, rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    """Copies of the rows in which each task's place is taken by a task drawn from its cell."""
    task_ids, first_row, n_rows = np.unique(rows["task_id"], return_index=True, return_counts=True)
    own = {"task_id": task_ids} | ({"rep": rows["rep"].to_numpy()[first_row]} if "rep" in rows else {})
    by_cell, size = np.argsort(cell, kind="stable"), np.bincount(cell)
    start = np.cumsum(size) - size
    for _ in range(count):
        drawn = by_cell[start[cell] + rng.integers(size[cell])]
        lengths = n_rows[drawn]
        shift = first_row[drawn] - (np.cumsum(lengths) - lengths)
        resample = rows.take(np.arange(lengths.sum()) + np.repeat(shift, lengths)).reset_index(drop=True)
        for name, values in own.items():
            resample[name] = np.repeat(values, lengths)
        yield resample
