"""Normal random effects, phi ~ N(mu, tau^2): exact on a grid of tau."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from .data import Data, Floats, Row, mean_contrast
from .gaussian import (
    PRIOR_PRECISION,
    Posterior,
    Sums,
    before_studies,
    log_likelihood,
    moments,
    observe,
    solve,
)
from .scales import BETWEEN_SD

TAU_GRID = np.linspace(0, 2.5, 401)


def posterior(
    data: Data, eta: float, tau: Floats = TAU_GRID, prior_precision: float = PRIOR_PRECISION
) -> tuple[Floats, Posterior[Floats]]:
    """Return the posterior probability of each `tau`, and the posterior of mu and beta given it."""
    sums = cast("Sums[Floats]", before_studies(data, eta, prior_precision))
    for x, y, variance in zip(data.x, data.y, data.variances(eta)[0], strict=True):
        sums = observe(sums, x, y, variance + tau * tau)
    log_posterior = log_likelihood(sums) - 0.5 * (tau / BETWEEN_SD) ** 2
    weight = np.exp(log_posterior - log_posterior.max())
    return weight / weight.sum(), solve(sums)


def fit(data: Data, covariates: Sequence[float], *, eta: float = 1.0) -> list[Row]:
    """Fit the model with the likelihood raised to the power `eta`. Return a row for each target covariate."""
    from .predictive import EXACT, Mixture  # It needs numba, which `posterior` spares a report.

    weight, given_tau = posterior(data, eta)
    _, beta_variance = Mixture(weight, *moments(given_tau, 0.0, 1.0)).moments()

    def row(covariate: float) -> Row:
        mean, variance = moments(given_tau, 1.0, covariate)
        estimate, total_variance = Mixture(weight, mean, variance).moments()
        return Mixture(weight, mean, variance + TAU_GRID**2).scores(data.contrast(covariate), EXACT) | {
            "estimate": estimate,
            "se": total_variance**0.5,
            "tau": float((weight * TAU_GRID).sum()),
            "ipd_share": float((1 / data.variances(eta)[1]).sum()) * beta_variance,
            "truth": mean_contrast(covariate),
        }

    return [row(covariate) for covariate in covariates]
