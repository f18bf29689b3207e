"""Linear regression with right-censored responses."""

import numpy as np
from numpy.typing import NDArray

from ..data import Floats


def censored_regression(x: Floats, y: Floats, censored: NDArray[np.bool_]) -> Floats:
    """The maximum-likelihood coefficients under normal errors, where a `censored` y is only a lower bound."""
    from scipy.optimize import minimize
    from scipy.special import log_ndtr

    start = np.asarray(np.linalg.lstsq(x, y)[0], float)
    if not censored.any() or censored.all():
        return start

    def deviance(parameters: Floats) -> float:
        log_sd = parameters[-1]
        z = (y - x @ parameters[:-1]) / np.exp(log_sd)
        return float(np.where(censored, -log_ndtr(-z), z**2 / 2 + log_sd).sum())

    return np.asarray(minimize(deviance, np.append(start, 0.0)).x[:-1])


def is_determined(known: Floats, wanted: Floats) -> NDArray[np.bool_]:
    """Whether observations at the rows of terms `known` determine a prediction at each row `wanted`."""
    return np.asarray(np.isclose(wanted @ np.linalg.pinv(known) @ known, wanted, atol=1e-6).all(axis=1))
