"""Wild values: those from a fit that went wrong, as opposed to the long tail of one that did not.

The functions take a stack of samples, with one in each row, and flag the wild values.
"""

import numpy as np

from .estimate import Floats, Mask

_FAR = 10  # times the root mean square of the other sizes
_CHANCE = 1e-4  # that the others' own tail reaches so far
_TAIL = 20  # sizes from which that tail is judged
_POWER = 0.25  # the tail is taken to be exponential in this power of the sizes, much like a lognormal's
_LEAST_SCALE = 0.15  # of that tail, relative to where it ends, since tied values would give it none
_ZERO = 1e-8  # a size that is only a rounding error, or an optimiser's way of reaching a boundary


@np.errstate(all="ignore")
def wild_estimates(errors: Floats) -> Mask:
    """The errors that are infinite, or wildly far from their sample's median."""
    ranked = np.sort(np.where(np.isfinite(errors), errors, np.nan))
    middle = (np.isfinite(errors).sum(axis=-1, keepdims=True) - 1) // 2
    median = np.take_along_axis(ranked, middle, axis=-1)
    # Estimates that pile up on a boundary have hardly any spread, but their error shows the problem's scale.
    return np.isinf(errors) | wild_sizes(np.abs(errors - median), least_scale=np.abs(median))


@np.errstate(all="ignore")
def wild_sizes(sizes: Floats, least_scale: Floats | float = 0.0) -> Mask:
    """The sizes, such as standard errors, that are infinite or wildly large.

    The largest few are wild if each is far from the rest, and a long tail fitted to the rest would hardly
    give them. That keeps the tail of a skewed estimator. Sizes of 0 take no part, which keeps the rare events
    of a discrete one.
    """
    ranked = np.sort(np.where(np.isfinite(sizes) & (sizes > _ZERO), sizes, np.nan))
    n = (~np.isnan(ranked)).sum(axis=-1)
    n_below = np.arange(1, ranked.shape[-1])
    scale_below = np.sqrt(np.cumsum(ranked**2, axis=-1)[:, :-1] / n_below)
    far = ranked[:, 1:] > _FAR * np.maximum(scale_below, least_scale)
    far &= n_below > np.maximum(n[:, None] / 2, 2)
    limit = np.full(len(sizes), np.inf)
    # The places come in rising order, so a sample's first success names the most values.
    for sample, place in np.argwhere(far):
        rest, largest = ranked[sample, : place + 1], ranked[sample, place + 1 : n[sample]]
        if np.isinf(limit[sample]) and _beyond_tail(largest, rest):
            limit[sample] = largest[0]
    return sizes >= limit[:, None]


def _beyond_tail(largest: Floats, rest: Floats) -> bool:
    """Whether `largest` lie beyond the tail of the sorted `rest`.

    In an exponential tail the mean excess over any point is the same, so two of them have about an F ratio.
    """
    from scipy.special import boxcox, fdtrc  # SciPy is slow to import, and most studies never come here.

    tail_length = min(_TAIL, len(rest) // 2)
    tail = boxcox(rest[-tail_length - 1 :] / rest[-1], _POWER)
    scale = max((tail[1:] - tail[0]).mean(), _LEAST_SCALE)
    excess = boxcox(largest / rest[-1], _POWER).mean()
    return bool(fdtrc(2 * len(largest), 2 * tail_length, excess / scale) < _CHANCE)
