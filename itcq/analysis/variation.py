"""Telling the real differences among cells from their Monte Carlo error."""

from typing import NamedTuple

import numpy as np

from itcq.analysis.groups import Summary
from itcq.analysis.rows import Indices
from itcq.stats.estimate import Floats, Mask

# Nobody registered these comparisons and a report makes dozens of them, so each must be very clear.
FALSE_ALARMS = 0.001
FEWEST_REPS = 30  # An MCSE from fewer is rough, and skewed errors can make it far too small.


class Excess(NamedTuple):
    """A sum of squares less the part of it that is `noise`, and whether chance could hardly leave so much."""

    amount: float
    noise: float
    is_clear: bool


@np.errstate(all="ignore")
def between_levels(values: Floats, variances: Floats, levels: Indices) -> Excess:
    """The variation between the means of each level's cells, which are independent.

    For m_l of the m cells at level l, whose mean Monte Carlo variance is w_l, error alone adds
    sum w_l (1 - m_l / m) to the expected sum of squares. The test takes the sum for a scaled chi-square,
    with Satterthwaite's degrees of freedom. Where cells of one level differ by more than their MCSEs
    allow, those may be too small, so the test allows for up to twice the variance.
    """
    from scipy.special import chdtrc

    _, levels, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    means, errors = (np.bincount(levels, part) / sizes for part in (values, variances))
    squares = float(np.sum(sizes * (means - values.mean()) ** 2))
    noise = float(np.sum(errors * (1 - sizes / len(values))))
    if squares <= 1e-24 * np.sum(values**2):  # This is only the error of the arithmetic.
        return Excess(-noise, noise, is_clear=False)
    df = max(1.0, float(np.sum(errors) ** 2 / np.sum(errors**2)) * (1 - 1 / len(sizes)))
    within = np.sum((values - means[levels]) ** 2) / np.sum(errors * (sizes - 1))
    allowed = noise * float(np.clip(np.nan_to_num(within), 1, 2))
    return Excess(
        squares - noise, noise, not noise or bool(chdtrc(df, df * squares / allowed) < FALSE_ALARMS)
    )


@np.errstate(all="ignore")
def off_target(cells: Summary, target: float, *, are_shares: bool) -> Mask:
    """The cells that differ from `target`, by Benjamini and Hochberg's rule for many tests.

    A share has the exact binomial test, since its own MCSE shrinks as it nears 1. Others have a t test.
    """
    from scipy.special import bdtr, bdtrc, stdtr

    if are_shares:
        hits = np.rint(cells.estimate * cells.n)
        tail = np.minimum(bdtr(hits, cells.n, target), bdtrc(hits - 1, cells.n, target))
    else:
        tail = stdtr(cells.n - 1, -np.abs(cells.estimate - target) / cells.mcse)
        tail[cells.n < FEWEST_REPS] /= FALSE_ALARMS  # Such a cell must be clearer still.
        tail[np.isinf(cells.estimate)] = 0
    ranked = np.sort(2 * tail)
    passing = ranked[ranked <= FALSE_ALARMS * np.arange(1, len(ranked) + 1) / len(ranked)]
    return np.asarray(2 * tail <= passing.max(initial=-1))
