"""The Gaussian core of every model: the regression y = mu + beta x with known variances.

Given its scales, each model is this regression, so mu and beta integrate out in closed form. The functions
are plain arithmetic on tuples. Random effects calls them on arrays, and the samplers compile them.
"""

from typing import TypeVar

import numpy as np

from .data import Data, Floats

PRIOR_PRECISION = 1.0  # Of the normal priors on mu and beta, whose means are 0.

Real = TypeVar("Real", float, Floats)

# With w = 1 / variance, the sums of w, w x, w x x, w y, w x y and w y y, and the product of the variances.
Sums = tuple[Real, Real, Real, Real, Real, Real, Real]
# The means of mu and beta, then the variance of mu, their covariance and the variance of beta.
Posterior = tuple[Real, Real, Real, Real, Real]


def before_studies(data: Data, eta: float, prior_precision: float = PRIOR_PRECISION) -> Sums[float]:
    """Return the sums that hold the N(0, 1 / prior_precision) priors and the IPD interactions."""
    weight = 1 / data.variances(eta)[1]
    ipd_precision, ipd_total = float(weight.sum()), float((weight * data.b).sum())
    return prior_precision, 0.0, prior_precision + ipd_precision, 0.0, ipd_total, 0.0, 1.0


def observe(sums: Sums[Real], x: float, y: float, variance: Real) -> Sums[Real]:
    """Add one observation y ~ N(mu + beta x, variance)."""
    w, wx, wxx, wy, wxy, wyy, product = sums
    p = 1 / variance
    px, py = p * x, p * y
    # A product, so that a likelihood costs one logarithm. It is safe up to about 100 studies.
    return w + p, wx + px, wxx + px * x, wy + py, wxy + px * y, wyy + py * y, product * variance


def solve(sums: Sums[Real]) -> Posterior[Real]:
    """Return the posterior of mu and beta."""
    w, wx, wxx, wy, wxy, _, _ = sums
    inverse = 1 / (w * wxx - wx * wx)
    var_mu, covariance, var_beta = wxx * inverse, -wx * inverse, w * inverse
    return var_mu * wy + covariance * wxy, covariance * wy + var_beta * wxy, var_mu, covariance, var_beta


def log_likelihood(sums: Sums[Real]) -> Real:
    """Return the log likelihood with mu and beta integrated out, up to a constant."""
    w, wx, wxx, wy, wxy, wyy, product = sums
    determinant = w * wxx - wx * wx
    explained = (wxx * wy * wy - 2 * wx * wy * wxy + w * wxy * wxy) / determinant
    log_determinant: Real = np.log(product * determinant)
    return 0.5 * (explained - wyy - log_determinant)


def moments(posterior: Posterior[Real], on_mu: float, on_beta: float) -> tuple[Real, Real]:
    """Return the posterior mean and variance of on_mu * mu + on_beta * beta."""
    mu, beta, var_mu, covariance, var_beta = posterior
    variance = on_mu * on_mu * var_mu + 2 * on_mu * on_beta * covariance + on_beta * on_beta * var_beta
    return on_mu * mu + on_beta * beta, variance


def draw(posterior: Posterior[float], z1: float, z2: float) -> tuple[float, float]:
    """Turn two standard normal draws into a draw of mu and beta."""
    mu, beta, var_mu, covariance, var_beta = posterior
    slope = covariance / var_beta
    step = np.sqrt(var_beta) * z1
    return mu + slope * step + np.sqrt(var_mu - slope * covariance) * z2, beta + step
