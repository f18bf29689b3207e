"""Mean, proportion and median of one metric over reps."""

import numpy as np
from numpy.typing import ArrayLike

from .estimate import Estimate, complete, mean_of, result, share_of


@np.errstate(all="ignore")
def mean(values: ArrayLike) -> Estimate:
    """The mean, with MCSE sd / sqrt(n)."""
    keep, (x,) = complete(values)
    return mean_of(x, keep)


@np.errstate(all="ignore")
def proportion(hits: ArrayLike) -> Estimate:
    """The share of true values, with MCSE sqrt(p (1 - p) / n)."""
    keep, (x,) = complete(hits)
    other = x[keep & (x != 0) & (x != 1)]
    if other.size:
        raise ValueError(f"proportion() takes booleans, or 0 and 1, but was given {other[0]}")
    return share_of(x, keep)


@np.errstate(all="ignore")
def median(values: ArrayLike, *, resamples: int = 10_000, seed: int = 0) -> Estimate:
    """The median of one sample, with a bootstrap MCSE that depends on `seed` but not on row order."""
    keep, (x,) = complete(values)
    if x.ndim != 1:
        raise ValueError(f"median() takes one sample, but was given an array of shape {x.shape}")
    x = np.sort(x[keep])
    n = len(x)
    if n < 2:
        return result(x[0] if n else np.nan, np.nan, keep)
    # A resample is x[floor(n U)] for n uniforms U, so its middle values need only the middle order
    # statistics of U, which are beta variates. This is the ordinary bootstrap, at a cost free of n.
    rng = np.random.default_rng(seed)
    k = (n + 1) // 2
    low = rng.beta(k, n - k + 1, resamples)
    high = low if n % 2 else low + (1 - low) * rng.beta(1, n - k, resamples)
    middles = x[np.minimum((n * np.array([low, high])).astype(int), n - 1)]
    return result(np.median(x), middles.mean(axis=0).std(ddof=1), keep)
