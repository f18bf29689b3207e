"""What every statistic returns, and the handling of missing values that they share."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .tracing import Labels, kept_rows, sources_of, traced, unanswered

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

Z95 = 1.959963984540054
"""The 0.975 quantile of the normal distribution."""


class _Triple(NamedTuple):
    estimate: float
    mcse: float
    n: int


class Estimate(_Triple):
    """A statistic, its Monte Carlo standard error, and the number of values behind it, as a named tuple.

    Two more facts stand outside the tuple. `rows` are those of `results` that it used, if they are known.
    `df` is the degrees of freedom of the MCSE, where that is not n - 1.
    """

    rows: Labels | None = None
    df: float | None = None

    def __new__(
        cls, estimate: float, mcse: float, n: int, *, rows: Labels | None = None, df: float | None = None
    ) -> Self:
        self = super().__new__(cls, estimate, mcse, n)
        self.rows, self.df = rows, df
        return self

    def _replace(self, **changes: Any) -> Self:
        """A copy with other values. With another `n`, it is no longer known what it rests on."""
        known: dict[str, Any] = {} if "n" in changes else {"rows": self.rows, "df": self.df}
        return type(self)(**(self._asdict() | known | changes))


def floats(values: ArrayLike) -> Floats:
    """The values as doubles, with NaN for None, for pandas' NA and for a comparison with a missing value."""
    sources, open_ = sources_of([values]), unanswered(values)
    if hasattr(values, "to_numpy"):
        values = values.to_numpy(dtype=float, na_value=np.nan)
    array = np.asarray(values, dtype=float)
    return traced(array if open_ is None else np.where(open_, np.nan, array), sources)


def complete(*columns: ArrayLike) -> tuple[Mask, list[Floats]]:
    """Which reps have every column, and the columns with any scalar repeated for each rep.

    Missingness is settled here, before any arithmetic, so that the NaN of inf - inf spoils a
    statistic instead of passing for a missing value.
    """
    arrays = list(np.broadcast_arrays(*(np.atleast_1d(floats(column)) for column in columns)))
    keep = ~np.asarray(np.isnan(arrays).any(axis=0))
    return traced(keep, [rows for rows in sources_of(columns) if rows.shape == keep.shape]), arrays


def average(values: Floats | Mask, keep: Mask) -> Floats:
    """The mean of the kept values, along the last axis."""
    return np.asarray(np.where(keep, values, 0.0).sum(axis=-1) / keep.sum(axis=-1))


def covariance(x: Floats, y: Floats, keep: Mask) -> Floats:
    """The sample covariance (divisor n - 1) of the kept values, along the last axis."""
    products = (x - average(x, keep)[..., None]) * (y - average(y, keep)[..., None])
    n = keep.sum(axis=-1)
    return np.asarray(average(products, keep) * n / (n - 1))


def variance(values: Floats, keep: Mask) -> Floats:
    """The sample variance (divisor n - 1) of the kept values, along the last axis."""
    return covariance(values, values, keep)


def result(estimate: ArrayLike, mcse: ArrayLike, keep: Mask) -> Estimate:
    """Plain numbers for one sample; arrays for a stack of samples."""
    parts: list[Any] = [np.asarray(part) for part in (estimate, mcse, keep.sum(axis=-1))]
    return Estimate(*(part.item() if keep.ndim == 1 else part for part in parts), rows=kept_rows(keep))


def mean_of(values: Floats, keep: Mask) -> Estimate:
    """The mean of the kept values, with MCSE sd / sqrt(n)."""
    return result(average(values, keep), np.sqrt(variance(values, keep) / keep.sum(axis=-1)), keep)


def share_of(hits: Floats | Mask, keep: Mask) -> Estimate:
    """The share of hits among the kept reps, with MCSE sqrt(p (1 - p) / n)."""
    p, n = average(hits, keep), keep.sum(axis=-1)
    return result(p, np.where(n > 1, np.sqrt(p * (1 - p) / n), np.nan), keep)
