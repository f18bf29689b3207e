"""Heavy-tailed random effects, phi = mu + tau t4, as a scale mixture of normals.

Study j's effect has variance tau^2 stretch_j, where 1 / stretch_j ~ Gamma(2, rate 2). Each iteration moves
tau with everything Gaussian integrated out, then draws mu, beta and the effects, and then the stretches.
"""

import math

import numpy as np

from .compiled import BURN_IN, ITERATIONS, kernel, step
from .data import TARGET_COVARIATE, Data, Floats
from .gaussian import Sums, before_studies, draw, log_likelihood, moments, observe, solve
from .predictive import SAMPLED, Mixture
from .scales import BETWEEN_SD, log_weight, propose

DF = 4
# The target's own stretch is integrated out by the rectangle rule in its logarithm. Shifting the nodes at
# random in each draw makes so coarse a rule unbiased. They leave out a probability of 6e-6.
NODES, NODE_STEP = np.array([-2.0, 0.0, 2.0, 4.0, 6.0]), 2.0


def fit(data: Data, rng: np.random.Generator, *, iterations: int = ITERATIONS) -> dict[str, float]:
    """Fit the model by one chain of `iterations`, burn-in included."""
    studies = len(data.x)
    draws = np.empty((3, iterations))
    _chain(
        np.stack([data.x, data.y, data.variances(1.0)[0]]),
        before_studies(data, 1.0),
        rng.standard_normal((iterations, studies + 3)),
        rng.standard_gamma((DF + 1) / 2, (iterations, studies)),
        rng.standard_exponential(iterations),
        np.ones(studies),
        draws,
    )
    mean, variance, tau = draws[:, BURN_IN:]
    estimate, total_variance = Mixture(np.ones_like(mean), mean, variance).moments()
    predictive = with_t_effect(mean, variance, tau, rng)
    return predictive.scores(data.theta, SAMPLED) | {"estimate": estimate, "se": math.sqrt(total_variance)}


def with_t_effect(mean: Floats, variance: Floats, tau: Floats, rng: np.random.Generator) -> Mixture:
    """Return the distribution of N(mean, variance) + tau t4, averaged over the draws."""
    stretch = np.exp(NODES[:, None] + rng.uniform(0, NODE_STEP, len(mean)))
    weight = np.exp(-DF / 2 / stretch) / stretch ** (DF / 2)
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
    """Fill `draws` with the mean target contrast's conditional mean and variance, and with tau."""
    tau = BETWEEN_SD
    for i in range(len(normal)):
        sums, current = _regress(studies, stretch, tau, start)
        new_tau = propose(BETWEEN_SD, normal[i, 0])
        new_sums, proposed = _regress(studies, stretch, new_tau, start)
        if current - proposed < exponential[i]:
            tau, sums = new_tau, new_sums
        posterior = solve(sums)
        draws[0, i], draws[1, i] = moments(posterior, 1.0, TARGET_COVARIATE)
        draws[2, i] = tau
        mu, beta = draw(posterior, normal[i, 1], normal[i, 2])
        for j in range(len(stretch)):
            residual, variance = studies[1, j] - mu - beta * studies[0, j], studies[2, j]
            # The effect is drawn in units of tau, which stays accurate as tau nears zero.
            gain = stretch[j] / (variance + tau * tau * stretch[j])
            effect = gain * tau * residual + math.sqrt(gain * variance) * normal[i, 3 + j]
            stretch[j] = (DF + effect * effect) / (2 * gamma[i, j])
