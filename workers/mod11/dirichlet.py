"""The Dirichlet-process (DP) mixture of normals.

A study in cluster k has the effect beta x + N(psi_k, omega^2), and psi_k ~ N(mu, s0^2). Each iteration

1. moves s0 and then omega, with everything Gaussian integrated out, and records the exact predictive mixture;
2. draws mu and beta;
3. draws the centres psi, and reassigns every study by Gibbs sampling;
4. with few studies, and after the burn-in, proposes both scales and a whole new partition together.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .compiled import kernel, step
from .data import Data, Floats, Partitions, Row, mean_contrast
from .design import BURN_IN, FEW_STUDIES, ITERATIONS
from .gaussian import Posterior, Sums, before_studies, draw, log_likelihood, moments, solve
from .partition import COLUMNS, SIZE, WX, WY, Labels, W, count_pairs, pool, seat, share, sweep
from .predictive import SAMPLED, Mixture
from .scales import BETWEEN_SD, WITHIN_SD, log_weight, propose


class Fit(NamedTuple):
    """A row for each target covariate, and each study's cluster in each draw."""

    rows: list[Row]
    partitions: Partitions


def fit(
    data: Data,
    covariates: Sequence[float],
    rng: Generator,
    *,
    a: float = 1.0,
    eta: float = 1.0,
    iterations: int = ITERATIONS,
) -> Fit:
    """Fit the model at concentration `a` and learning rate `eta`, by `iterations`, burn-in included."""
    studies, targets, kept = len(data.x), len(covariates), iterations - BURN_IN
    components, contrasts = np.empty((targets, 3, kept * (studies + 1))), np.empty((targets, 2, kept))
    draws, partitions = np.empty((3, kept)), np.empty((kept, studies), np.int16)
    used = _chain(
        np.column_stack([data.x, data.y, data.variances(eta)[0]]),
        before_studies(data, eta),
        np.array(covariates, float),
        float(a),
        iterations,
        rng,
        np.zeros(studies, np.int64),
        np.zeros(studies, np.int64),
        np.zeros((studies + 1, COLUMNS)),
        components,
        contrasts,
        draws,
        partitions,
    )
    omega, count, pairs = draws

    def row(target: int, covariate: float) -> Row:
        predictive = Mixture(*components[target, :, :used])
        estimate, conditional = Mixture(np.ones(kept), *contrasts[target]).moments()
        # The predictive variance is that of the conditional mean, plus omega^2, plus that among the centres.
        among_centres = predictive.moments()[1] - conditional - float((omega**2).mean())
        return predictive.scores(data.contrast(covariate), SAMPLED) | {
            "estimate": estimate,
            "se": math.sqrt(conditional + among_centres / (studies + a + 1)),
            "se_conditional": math.sqrt(conditional),
            "clusters": float(count.mean()),
            "co_clustering": float(pairs.mean()) / math.comb(studies, 2),
            "truth": mean_contrast(covariate),
        }

    return Fit([row(target, covariate) for target, covariate in enumerate(covariates)], partitions)


@step
def _propose_scales(rng: Generator) -> tuple[float, float]:
    return propose(WITHIN_SD, rng.standard_normal()), propose(BETWEEN_SD, rng.standard_normal())


@step
def _log_weights(omega: float, s0: float) -> float:
    return log_weight(WITHIN_SD, omega) + log_weight(BETWEEN_SD, s0)


@step
def _accept(log_ratio: float, rng: Generator) -> bool:
    return math.log(rng.random()) < log_ratio


@step
def _move_scales(
    studies: Floats,
    label: Labels,
    clusters: Floats,
    count: int,
    start: Sums[float],
    omega: float,
    s0: float,
    rng: Generator,
) -> tuple[float, float, Posterior[float]]:
    """Take a Metropolis step in each scale. Return omega, s0, and the posterior of mu and beta at them."""
    new_omega, new_s0 = _propose_scales(rng)
    pooled = pool(studies, label, clusters, count, omega, start)
    current = log_likelihood(share(pooled, clusters, count, s0)) + _log_weights(omega, s0)
    proposed = log_likelihood(share(pooled, clusters, count, new_s0)) + _log_weights(omega, new_s0)
    if _accept(proposed - current, rng):
        s0, current = new_s0, proposed
    sums = share(pool(studies, label, clusters, count, new_omega, start), clusters, count, s0)
    if _accept(log_likelihood(sums) + _log_weights(new_omega, s0) - current, rng):
        return new_omega, s0, solve(sums)
    return omega, s0, solve(share(pool(studies, label, clusters, count, omega, start), clusters, count, s0))


@step
def _record(
    posterior: Posterior[float],
    clusters: Floats,
    count: int,
    a: float,
    omega: float,
    s0: float,
    covariate: float,
    components: Floats,
    target: int,
    used: int,
) -> tuple[float, float]:
    """Write one target's predictive component for each cluster and for a new one, from column `used` on.

    Return the mean and variance of the mean target contrast.
    """
    total = len(clusters) - 1 + a
    on_mu = on_beta = offset = own_variance = 0.0
    for k in range(count + 1):
        # Given mu and beta, psi + covariate beta is N(k_mu mu + k_beta beta + k_offset, h).
        size, h = clusters[k, SIZE], s0 * s0 / (1 + s0 * s0 * clusters[k, W])
        k_mu, k_beta = 1 - h * clusters[k, W], covariate - h * clusters[k, WX]
        k_offset = h * clusters[k, WY]
        mean, variance = moments(posterior, k_mu, k_beta)
        weight = (size if k < count else a) / total
        components[target, 0, used + k] = weight
        components[target, 1, used + k] = mean + k_offset
        components[target, 2, used + k] = variance + h + omega * omega
        on_mu, on_beta, offset = on_mu + weight * k_mu, on_beta + weight * k_beta, offset + weight * k_offset
        own_variance += size * size * h  # A new cluster enters the mean by mu, so it adds none.
    mean, variance = moments(posterior, on_mu, on_beta)
    return mean + offset, variance + own_variance / (total * total)


@kernel
def _chain(
    studies: Floats,
    start: Sums[float],
    covariates: Floats,
    a: float,
    iterations: int,
    rng: Generator,
    label: Labels,
    new_label: Labels,
    clusters: Floats,
    components: Floats,
    contrasts: Floats,
    draws: Floats,
    partitions: Partitions,
) -> int:
    """Run the chain from a single cluster, and return how many `components` it wrote for each target."""
    count, used = 1, 0
    omega, s0 = WITHIN_SD, BETWEEN_SD
    for i in range(iterations):
        omega, s0, posterior = _move_scales(studies, label, clusters, count, start, omega, s0, rng)
        kept = i - BURN_IN
        if kept >= 0:
            for target in range(len(covariates)):
                contrasts[target, 0, kept], contrasts[target, 1, kept] = _record(
                    posterior, clusters, count, a, omega, s0, covariates[target], components, target, used
                )
            draws[0, kept], draws[1, kept], draws[2, kept] = omega, count, count_pairs(clusters, count)
            for j in range(len(label)):
                partitions[kept, j] = label[j]
            used += count + 1

        mu, beta = draw(posterior, rng.standard_normal(), rng.standard_normal())
        count = sweep(studies, label, clusters, count, (a, mu, beta, omega, s0), rng)

        if kept >= 0 and len(label) <= FEW_STUDIES:
            new_omega, new_s0 = _propose_scales(rng)
            here, there = (a, mu, beta, omega, s0), (a, mu, beta, new_omega, new_s0)
            _, current = seat(studies, label, clusters, count, here, rng)
            new_count, proposed = seat(studies, new_label, clusters, 0, there, rng)
            current += _log_weights(omega, s0)
            proposed += _log_weights(new_omega, new_s0)
            if _accept(proposed - current, rng):
                count, omega, s0 = new_count, new_omega, new_s0
                label, new_label = new_label, label
    return used
