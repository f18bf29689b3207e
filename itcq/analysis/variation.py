"""Telling the real differences among cells from their Monte Carlo error."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from itcq.analysis.groups import Summary
from itcq.analysis.rows import Indices
from itcq.stats.estimate import Floats, Mask

# Nobody registered these comparisons and a report makes dozens of them, so each must be very clear.
FALSE_ALARMS = 0.001
FEWEST_REPS = 30  # An MCSE from fewer is rough, and skewed errors can make it far too small.
_ROUGH = 0.001  # A test that rests on a rough MCSE needs a p-value that is smaller by this factor.
_GROSS = 4  # SDs


class Excess(NamedTuple):
    """A sum of squares less the part of it that is `noise`, and whether chance could hardly leave so much."""

    amount: float
    noise: float
    df: float
    is_clear: bool


@np.errstate(all="ignore")
def between_levels(cells: Summary, levels: Indices) -> Excess:
    """The variation between the means of each level's cells, which are independent.

    For m_l of the m cells at level l, whose mean Monte Carlo variance is w_l, error alone adds
    sum w_l (1 - m_l / m) to the expected sum of squares. The ratio of the two has an F test, with
    Satterthwaite's degrees of freedom. Where cells of one level differ by more than their MCSEs
    allow, those may be too small, so the test allows for up to twice the variance.
    """
    values = cells.estimate
    _, levels, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    means, errors = (np.bincount(levels, part) / sizes for part in (values, cells.mcse**2))
    squares = float(np.sum(sizes * (means - values.mean()) ** 2))
    noise = float(np.sum(errors * (1 - sizes / len(values))))
    df = max(1.0, float(np.sum(errors) ** 2 / np.sum(errors**2)) * (1 - 1 / len(sizes)))
    within = np.sum((values - means[levels]) ** 2) / np.sum(errors * (sizes - 1))
    allowed = noise * float(np.clip(np.nan_to_num(within), 1, 2))
    return Excess(squares - noise, noise, df, _is_clear(cells, squares, allowed, df))


def remainder(cells: Summary, parts: Collection[Excess]) -> Excess:
    """The variation among the cells that these parts leave, which is exact if they do not overlap."""
    total = between_levels(cells, np.arange(len(cells.n)))
    amount = total.amount - sum(part.amount for part in parts)
    noise = max(total.noise - sum(part.noise for part in parts), 0)
    df = max(1.0, total.df * noise / total.noise) if noise else 1.0
    is_clear = amount > 1e-9 * abs(total.amount) and _is_clear(cells, amount + noise, noise, df)
    return Excess(amount, noise, df, is_clear)


def _is_clear(cells: Summary, squares: float, noise: float, df: float) -> bool:
    from scipy.special import fdtrc

    if squares <= 1e-24 * np.sum(cells.estimate**2):  # This is only the error of the arithmetic.
        return False
    if noise <= 0 or are_constant(cells).all():
        return bool(cells.n.min() >= FEWEST_REPS)
    return bool(fdtrc(df, _pooled_df(cells), squares / noise) < FALSE_ALARMS * _strictness(cells))


def _strictness(cells: Summary) -> float:
    """Errors in the MCSEs of small cells even out only over many reps."""
    return _ROUGH if cells.n.min() < FEWEST_REPS and cells.n.sum() < FEWEST_REPS**2 else 1


def are_constant(cells: Summary) -> Mask:
    return cells.mcse <= 1e-12 * np.abs(cells.estimate)


def _pooled_df(cells: Summary) -> float:
    """Satterthwaite's degrees of freedom for the sum of the cells' variances."""
    weights = cells.mcse**2 / np.sum(cells.mcse**2)
    return float(1 / np.sum(weights**2 / (cells.n - 1)))


@np.errstate(all="ignore")
def off_target(cells: Summary, target: float, *, are_shares: bool) -> Mask:
    """The cells that differ from `target`, by Benjamini and Hochberg's rule for many tests.

    A share has the exact binomial test, since its own MCSE shrinks as it nears 1. Others have a t test.
    """
    if are_shares:
        p_values = _binomial_test(np.rint(cells.estimate * cells.n), cells.n, target)
    else:
        p_values = _t_tests(cells, target)
    ranked = np.sort(p_values)
    passing = ranked[ranked <= FALSE_ALARMS * np.arange(1, len(ranked) + 1) / len(ranked)]
    return np.asarray(p_values <= passing.max(initial=-1))


@np.errstate(all="ignore")
def is_off_on_average(cells: Summary, target: float, *, are_shares: bool) -> bool:
    """A small error that all cells share may show in none of them alone. The cells must have MCSEs."""
    from scipy.special import stdtr

    if are_shares:
        hits = np.rint(np.sum(cells.estimate * cells.n))
        return bool(_binomial_test(hits, cells.n.sum(), target) < FALSE_ALARMS)
    if are_constant(cells).all():
        return False
    t = np.sum(cells.estimate - target) / np.sqrt(np.sum(cells.mcse**2))
    return bool(2 * stdtr(_pooled_df(cells), -abs(t)) < FALSE_ALARMS * _strictness(cells))


def _binomial_test(hits: Floats, n: Indices, target: float) -> Floats:
    from scipy.special import bdtr, bdtrc

    return np.asarray(2 * np.minimum(bdtr(hits, n, target), bdtrc(hits - 1, n, target)))


def _t_tests(cells: Summary, target: float) -> Floats:
    """The p-value of each cell.

    A few reps of a skewed or discrete estimator often miss its rare values, and so look both precise and
    biased. A cell that is small or constant is therefore taken to vary at least as much as the average one.
    That is not needed for an error of many times the cell's own SD.
    """
    from scipy.special import stdtr

    mcse, df = cells.mcse, cells.n - 1.0
    is_small = cells.n < FEWEST_REPS
    known = cells.of(np.isfinite(mcse))
    if are_constant(known).all():
        mcse = np.where(is_small, np.nan, mcse)
    else:
        borrows = is_small | are_constant(cells)
        usual = np.sqrt(np.mean(known.mcse**2 * known.n) / cells.n)
        mcse = np.where(borrows, np.maximum(mcse, usual), mcse)
        df = np.where(borrows, _pooled_df(known), df)
    error = np.abs(cells.estimate - target)
    tail = stdtr(df, -error / mcse)
    is_gross = ~are_constant(cells) & (error > _GROSS * cells.mcse * np.sqrt(cells.n))
    tail[is_gross] = np.minimum(tail, stdtr(cells.n - 1, -error / cells.mcse))[is_gross]
    tail[np.isinf(error)] = 0
    return np.asarray(2 * tail / np.where(is_small, _ROUGH, 1))
