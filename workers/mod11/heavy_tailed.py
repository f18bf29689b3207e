"""Heavy-tailed random effects, phi = mu + tau t4, as a scale mixture of normals.

Study j's effect has variance tau^2 stretch_j, where 1 / stretch_j ~ Gamma(2, rate 2). Each iteration moves
tau with everything Gaussian integrated out, then draws mu, beta and the effects, and then the stretches.
"""

import math
from collections.abc import Sequence

import numpy as np

from .compiled import kernel, step
from .data import Data, Floats, Row, mean_contrast
from .design import BURN_IN, ITERATIONS, T_DF
from .gaussian import Sums, before_studies, draw, log_likelihood, moments, observe, solve
from .predictive import SAMPLED, Mixture
from .scales import BETWEEN_SD, log_weight, propose

# The target's own stretch is integrated out by the rectangle rule in its logarithm. Shifting the nodes at
# random in each draw makes so coarse a rule unbiased. They leave out a probability of 6e-6.
NODES, NODE_STEP = np.array([-2.0, 0.0, 2.0, 4.0, 6.0]), 2.0


def fit(
    data: Data, covariates: Sequence[float], rng: np.random.Generator, *, iterations: int = ITERATIONS
) -> list[Row]:
    """Fit the model by one chain of `iterations`, burn-in included. Return a row for each target."""
    studies = len(data.x)
    draws = np.empty((6, iterations))
    _chain(
        np.stack([data.x, data.y, data.variances(1.0)[0]]),
        before_studies(data, 1.0),
        rng.standard_normal((iterations, studies + 3)),
        rng.standard_gamma((T_DF + 1) / 2, (iterations, studies)),
        rng.standard_exponential(iterations),
        np.ones(studies),
        draws,
    )
    mu, beta, var_mu, covariance, var_beta, tau = draws[:, BURN_IN:]

    def row(covariate: float) -> Row:
        mean, variance = moments((mu, beta, var_mu, covariance, var_beta), 1.0, covariate)
        estimate, total_variance = Mixture(np.ones_like(mean), mean, variance).moments()
        return with_t_effect(mean, variance, tau, rng).scores(data.contrast(covariate), SAMPLED) | {
            "estimate": estimate,
            "se": math.sqrt(total_variance),
            "truth": mean_contrast(covariate),
        }

    return [row(covariate) for covariate in covariates]


def with_t_effect(mean: Floats, variance: Floats, tau: Floats, rng: np.random.Generator) -> Mixture:
    """Return the distribution of N(mean, variance) + tau t4, averaged over the draws."""
    stretch = np.exp(NODES[:, None] + rng.uniform(0, NODE_STEP, len(mean)))
    weight = np.exp(-T_DF / 2 / stretch) / stretch ** (T_DF / 2)
    return Mixture(weight.ravel(), np.tile(mean, len(NODES)), (variance + tau**2 * stretch).ravel())


@step
def _regress(studies: Floats, stretch: Floats, tau: float, sums: Sums[float]) -> tuple[Sums[float], float]:
    """Return the regression at `tau`, and the log weight of `tau` in an independence sampler."""
    for j in range(len(stretch)):
        sums = observe(sums, studies[0, j], studies[1, j], studies[2, j] + tau * tau * stretch[j])
    return sums, log_likelihood(sums) + log_weight(BETWEEN_SD, tau)


@kernel
def _chain(
    studies: Floats,
    start: Sums[float],
    normal: Floats,
    gamma: Floats,
    exponential: Floats,
    stretch: Floats,
    draws: Floats,
) -> None:
    """Fill `draws` with the conditional posterior of mu and beta, and with tau."""
    tau = BETWEEN_SD
    for i in range(len(normal)):
        sums, current = _regress(studies, stretch, tau, start)
        new_tau = propose(BETWEEN_SD, normal[i, 0])
        new_sums, proposed = _regress(studies, stretch, new_tau, start)
        if current - proposed < exponential[i]:
            tau, sums = new_tau, new_sums
        posterior = solve(sums)
        draws[0, i], draws[1, i], draws[2, i], draws[3, i], draws[4, i] = posterior
        draws[5, i] = tau
        mu, beta = draw(posterior, normal[i, 1], normal[i, 2])
        for j in range(len(stretch)):
            residual, variance = studies[1, j] - mu - beta * studies[0, j], studies[2, j]
            # The effect is drawn in units of tau, which stays accurate as tau nears zero.
            gain = stretch[j] / (variance + tau * tau * stretch[j])
            effect = gain * tau * residual + math.sqrt(gain * variance) * normal[i, 3 + j]
            stretch[j] = (T_DF + effect * effect) / (2 * gamma[i, j])
