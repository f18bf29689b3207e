"""How far each rep moves a measure: its influence function.

To first order a measure is a constant plus the mean of these values, so its MCSE is their SD over sqrt(n)
whatever the distribution, and the MCSE of a difference between two methods is that of paired values.
Each function works along the last axis, and gives NaN for a rep that the measure leaves out.
"""

import numpy as np

from .estimate import Floats, average, complete


def _relative_squares(values: Floats, *, centred: bool) -> tuple[Floats, Floats]:
    """The mean square of the values, and each square as a multiple of it. With no spread, all count alike."""
    keep = ~np.isnan(values)
    squares = (values - average(values, keep)[..., None] if centred else values) ** 2
    mean_square = average(squares, keep)[..., None]
    return mean_square, np.where(keep & (mean_square == 0), 1.0, squares / mean_square)


def _on_shared_reps(*columns: Floats) -> list[Floats]:
    keep, arrays = complete(*columns)
    return [np.where(keep, array, np.nan) for array in arrays]


@np.errstate(all="ignore")
def empirical_se(error: Floats) -> Floats:
    variance, relative = _relative_squares(error, centred=True)
    return np.sqrt(variance) * (relative - 1) / 2


@np.errstate(all="ignore")
def model_se(se: Floats) -> Floats:
    mean_square, relative = _relative_squares(se, centred=False)
    return np.sqrt(mean_square) * (relative - 1) / 2


@np.errstate(all="ignore")
def relative_error(error: Floats, se: Floats) -> Floats:
    error, se = _on_shared_reps(error, se)
    variance, of_error = _relative_squares(error, centred=True)
    mean_square, of_se = _relative_squares(se, centred=False)
    return np.asarray(100 * np.sqrt(mean_square / variance) * (of_se - of_error) / 2)


@np.errstate(all="ignore")
def relative_precision(error: Floats, reference_error: Floats) -> Floats:
    error, reference_error = _on_shared_reps(error, reference_error)
    variance, own = _relative_squares(error, centred=True)
    reference_variance, other = _relative_squares(reference_error, centred=True)
    return 100 * reference_variance / variance * (other - own)
