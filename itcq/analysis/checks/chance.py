"""How often Monte Carlo error alone makes a method that is exactly on target fail a rule."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from itcq.stats import Estimate
from itcq.stats.estimate import Floats
from itcq.study.findings import Check
from itcq.study.rule import degrees_of_freedom, span

_RARE = 0.025  # A number of misses that chance exceeds less often than this is not explained by it.


class Chance(NamedTuple):
    """The number of estimates that chance puts outside a rule: on average, and at most."""

    expected: float
    most: int


def target_of(check: Check, level: float) -> float | None:
    """The value that a faultless method has: as stated, as the measure implies, or the middle of a band."""
    if check.target is not None or check.within_mcse is not None:
        return float(check.target or 0)
    ideals = {"coverage": level, "bias_eliminated_coverage": level, "bias": 0.0, "relative_error": 0.0}
    low, high = check.allowed
    if high < 1:  # A rejection rate with an upper limit is the size of a test.
        ideals["power"] = round(1 - level, 12)
    ideal = ideals.get(check.value) if isinstance(check.value, str) else None
    if check.versus is not None:
        ideal = 0.0
    if ideal is not None and low < ideal < high:
        return ideal
    return (low + high) / 2 if math.isfinite(high - low) else None


def is_share(value: Estimate) -> bool:
    """Whether this is the mean of values that are all 0 or 1, which its MCSE gives away."""
    share, mcse, n = value
    return any(math.isclose(mcse**2 * divisor, share * (1 - share)) for divisor in (n, n - 1))


def by_chance(check: Check, target: float, values: Sequence[Estimate], *, shares: bool) -> Chance | None:
    """The misses among estimates as precise as these. None if the precision of one is unknown."""
    from scipy.special import bdtrc

    each = chances_outside(check, target, values, shares=shares)
    if np.isnan(each).any():
        return None
    # A binomial count at the mean chance has tails at least as heavy as the true count's (Hoeffding, 1956).
    exceeded = bdtrc(np.arange(len(each) + 1), len(each), each.mean())
    return Chance(float(each.sum()), int(np.argmax(exceeded < _RARE)))


def chances_outside(check: Check, target: float, values: Sequence[Estimate], *, shares: bool) -> Floats:
    """For each MCSE and n, the chance that an estimate of `target` fails: binomial for shares, or else t."""
    from scipy.special import stdtr

    if shares and 0 <= target <= 1:
        by_n = {n: _share_outside(check, target, n) for n in {int(value.n) for value in values}}
        return np.array([by_n[value.n] for value in values])
    mcse, df = np.array([(value.mcse, degrees_of_freedom(value)) for value in values]).T
    low, high = np.array([span(check.limits(Estimate(target, value.mcse, 0))) for value in values]).T
    with np.errstate(all="ignore"):
        outside = stdtr(df, (low - target) / mcse) + stdtr(df, (target - high) / mcse)
    exact = not check.admits(Estimate(target, 0.0, 0))
    return np.where(mcse == 0, float(exact), np.minimum(outside, 1))


def _share_outside(check: Check, target: float, n: int) -> float:
    """The counts of hits that pass are a run of whole numbers, whose ends are found by bisection."""
    from scipy.special import bdtr

    if n < 2:
        return math.nan

    def meets(hits: int, side: int) -> bool:
        share = hits / n
        limits = check.limits(Estimate(share, math.sqrt(share * (1 - share) / n), n))
        return all(limit.admits(share) for limit in limits if limit.side == side)

    first = bisect_left(range(n + 1), True, key=lambda hits: meets(hits, 1))
    last = bisect_left(range(n + 1), True, key=lambda hits: not meets(hits, -1)) - 1
    if first > last:
        return 1.0
    return float(1 - bdtr(last, n, target) + (bdtr(first - 1, n, target) if first else 0))
