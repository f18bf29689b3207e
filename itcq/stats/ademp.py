"""The performance measures of Morris, White and Crowther (2019), doi:10.1002/sim.8086.

`truth` is one number or one for each rep. The measures work on the errors, estimate - truth, which
gives the usual formulas when the truth is fixed. Intervals include their ends.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from . import influence
from .estimate import (
    Estimate,
    Floats,
    Mask,
    average,
    complete,
    covariance,
    floats,
    mean_of,
    result,
    share_of,
    variance,
)


@np.errstate(all="ignore")
def interval(
    estimate: ArrayLike, se: ArrayLike, level: float = 0.95, df: ArrayLike = np.inf
) -> tuple[Floats, Floats]:
    """The limits estimate -/+ t se, for `coverage(truth, *interval(estimate, se))` and the like.

    They are normal limits unless `df` is finite, and are missing where `df` is missing or not positive.
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, but is {level}")
    centre, half = floats(estimate), _t_quantile((1 + level) / 2, floats(df)) * floats(se)
    # An infinite se says nothing about the truth, even around an infinite estimate: it is not missing.
    centre = np.where(np.isinf(centre) & np.isinf(half), 0.0, centre)
    return centre - half, centre + half


def _t_quantile(probability: float, df: Floats) -> Floats:
    quantile = np.where(df == np.inf, NormalDist().inv_cdf(probability), np.nan)
    if (finite := (df > 0) & (df < np.inf)).any():
        from scipy.special import stdtrit  # SciPy is slow to import, and most studies never come here.

        distinct, place = np.unique(df[finite], return_inverse=True)
        quantile[finite] = stdtrit(distinct, probability)[place]
    return quantile


def ordered(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The limits, with an interval that runs backwards made missing."""
    missing = np.where(np.asarray(lower) > np.asarray(upper), np.nan, 0.0)
    return lower + missing, upper + missing


def holds(value: Floats, lower: Floats, upper: Floats) -> Floats:
    """1 where the interval holds the value, 0 where it does not, and NaN where either is missing."""
    missing = np.isnan(value) | np.isnan(lower) | np.isnan(upper)
    return np.where(missing, np.nan, (lower <= value) & (value <= upper))


def _limits(lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
    """The limits that a study's code gave. If most run backwards, that is a mistake in the code."""
    low, high = floats(lower), floats(upper)
    if np.sum(low > high) > np.sum(low <= high):
        raise ValueError("lower is above upper in most reps: are the arguments in the wrong order?")
    return ordered(low, high)


def _allowing_for_tails(normal_mcse: ArrayLike, influences: Floats, keep: Mask) -> Floats:
    """The MCSE from normal theory, unless the reps show it to be too small; then one that assumes nothing.

    With normal errors the ratio of the two variances is near 1, with an SD of about sqrt(6 / n). It must
    pass 1 by three of those, and by a third: less would hardly show in the digits that an MCSE is given.
    """
    general = mean_of(influences, keep).mcse
    margin = np.maximum(3 * np.sqrt(6 / keep.sum(axis=-1)), 1 / 3)
    return np.where(general > normal_mcse * np.sqrt(1 + margin), general, normal_mcse)


def _root(square: Estimate, keep: Mask) -> Estimate:
    """The square root of a mean, with its MCSE by the delta method."""
    root = np.sqrt(square.estimate)
    return result(root, np.where(square.mcse == 0, 0.0, square.mcse / (2 * root)), keep)


@np.errstate(all="ignore")
def bias(estimate: ArrayLike, truth: ArrayLike) -> Estimate:
    """The mean error."""
    keep, (b, t) = complete(estimate, truth)
    return mean_of(b - t, keep)


@np.errstate(all="ignore")
def relative_bias(estimate: ArrayLike, truth: ArrayLike) -> Estimate:
    """The mean of error / truth, as a fraction."""
    keep, (b, t) = complete(estimate, truth)
    return mean_of((b - t) / t, keep)


@np.errstate(all="ignore")
def empirical_se(estimate: ArrayLike, truth: ArrayLike) -> Estimate:
    """The SD of the errors, E, with MCSE E / sqrt(2 (n - 1)) unless their tails are heavy."""
    keep, (b, t) = complete(estimate, truth)
    sd = np.sqrt(variance(b - t, keep))
    normal_mcse = sd / np.sqrt(2 * (keep.sum(axis=-1) - 1))
    return result(sd, _allowing_for_tails(normal_mcse, influence.empirical_se(b - t), keep), keep)


@np.errstate(all="ignore")
def mse(estimate: ArrayLike, truth: ArrayLike) -> Estimate:
    """The mean squared error."""
    keep, (b, t) = complete(estimate, truth)
    return mean_of((b - t) ** 2, keep)


@np.errstate(all="ignore")
def rmse(estimate: ArrayLike, truth: ArrayLike) -> Estimate:
    """The root mean squared error, R, with MCSE sqrt(var(e^2) / (4 n R^2))."""
    keep, (b, t) = complete(estimate, truth)
    return _root(mean_of((b - t) ** 2, keep), keep)


@np.errstate(all="ignore")
def model_se(se: ArrayLike) -> Estimate:
    """The root mean square of the standard errors, M, with MCSE sqrt(var(se^2) / (4 n M^2))."""
    keep, (s,) = complete(se)
    return _root(mean_of(s**2, keep), keep)


@np.errstate(all="ignore")
def relative_error(estimate: ArrayLike, truth: ArrayLike, se: ArrayLike) -> Estimate:
    """The percentage by which the model SE exceeds the empirical SE, on the reps that have both."""
    keep, (b, t, s) = complete(estimate, truth, se)
    model, sd = _root(mean_of(s**2, keep), keep), np.sqrt(variance(b - t, keep))
    ratio = model.estimate / sd
    normal_mcse = 100 * np.hypot(model.mcse / sd, ratio / np.sqrt(2 * (keep.sum(axis=-1) - 1)))
    mcse = _allowing_for_tails(normal_mcse, influence.relative_error(b - t, s), keep)
    return result(100 * (ratio - 1), mcse, keep)


@np.errstate(all="ignore")
def coverage(truth: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Estimate:
    """The share of intervals that hold the truth."""
    keep, (t, low, high) = complete(truth, *_limits(lower, upper))
    return share_of(holds(t, low, high), keep)


@np.errstate(all="ignore")
def bias_eliminated_coverage(
    estimate: ArrayLike, truth: ArrayLike, lower: ArrayLike, upper: ArrayLike
) -> Estimate:
    """The share of intervals that hold truth + bias; NaN when the bias is not finite."""
    keep, (b, t, low, high) = complete(estimate, truth, *_limits(lower, upper))
    return share_of(holds_without_bias(np.where(keep, b, np.nan), t, low, high), keep)


@np.errstate(all="ignore")
def holds_without_bias(estimate: Floats, truth: Floats, lower: Floats, upper: Floats) -> Floats:
    """`holds` for the truth plus the bias, which is taken over the reps that have an estimate."""
    target = truth + average(estimate - truth, ~np.isnan(estimate))[..., None]
    return holds(np.where(np.isfinite(target), target, np.nan), lower, upper)


@np.errstate(all="ignore")
def power(lower: ArrayLike, upper: ArrayLike, null: ArrayLike = 0.0) -> Estimate:
    """The share of intervals that exclude `null`: the type I error rate where that is the truth."""
    keep, (low, high, value) = complete(*_limits(lower, upper), null)
    return share_of(1 - holds(value, low, high), keep)


@np.errstate(all="ignore")
def relative_precision(estimate: ArrayLike, reference: ArrayLike, truth: ArrayLike) -> Estimate:
    """The percentage gain in precision over a reference method, on the reps where both have an estimate.

    The two arrays must be aligned rep by rep, as `paired` gives them.
    """
    keep, (b, a, t) = complete(estimate, reference, truth)
    own, other = variance(b - t, keep), variance(a - t, keep)
    unexplained = np.maximum(1 - covariance(b - t, a - t, keep) ** 2 / (own * other), 0)
    n = keep.sum(axis=-1)
    # Two points are always perfectly correlated, which would pass for an MCSE of 0.
    normal_mcse = np.where(n > 2, 200 * other / own * np.sqrt(unexplained / (n - 1)), np.nan)
    mcse = _allowing_for_tails(normal_mcse, influence.relative_precision(b - t, a - t), keep)
    return result(100 * (other / own - 1), mcse, keep)
