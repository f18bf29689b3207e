"""The DP sampler's steps on a partition of the studies.

`label` holds each study's cluster. The first `count` rows of `clusters` are occupied, and row `count` is
empty and stands for a new cluster.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .compiled import bell, step
from .data import Floats
from .gaussian import Sums, observe

Labels = NDArray[np.int64]
Given = tuple[float, float, float, float, float]  # The concentration a, mu, beta, omega and s0.

# The columns of `studies`.
X, Y, VARIANCE = range(3)
# The columns of `clusters`: the size; sums of w, w x and w y, where w = 1 / (s^2 + omega^2); a draw of
# psi - mu; and the cumulative odds of the study that is being placed.
COLUMNS = 6
SIZE, W, WX, WY, CENTRE, ODDS = range(COLUMNS)


@step
def _clear(clusters: Floats, k: int) -> None:
    clusters[k, SIZE] = clusters[k, W] = clusters[k, WX] = clusters[k, WY] = 0.0


@step
def _add(clusters: Floats, k: int, studies: Floats, j: int, omega: float) -> None:
    w = 1 / (studies[j, VARIANCE] + omega * omega)
    clusters[k, SIZE] += 1
    clusters[k, W] += w
    clusters[k, WX] += w * studies[j, X]
    clusters[k, WY] += w * studies[j, Y]


@step
def pool(
    studies: Floats, label: Labels, clusters: Floats, count: int, omega: float, sums: Sums[float]
) -> Sums[float]:
    """Rebuild `clusters` at `omega`, and return the regression as if every centre were mu."""
    for k in range(count + 1):
        _clear(clusters, k)
    for j in range(len(label)):
        sums = observe(sums, studies[j, X], studies[j, Y], studies[j, VARIANCE] + omega * omega)
        _add(clusters, label[j], studies, j, omega)
    return sums


@step
def share(sums: Sums[float], clusters: Floats, count: int, s0: float) -> Sums[float]:
    """Correct `pool`'s sums for the centre that each cluster shares, by Sherman and Morrison's formula."""
    w, wx, wxx, wy, wxy, wyy, product = sums
    for k in range(count):
        cw, cx, cy = clusters[k, W], clusters[k, WX], clusters[k, WY]
        gain = 1 + s0 * s0 * cw
        h = s0 * s0 / gain
        w, wx, wxx = w - h * cw * cw, wx - h * cw * cx, wxx - h * cx * cx
        wy, wxy, wyy = wy - h * cw * cy, wxy - h * cx * cy, wyy - h * cy * cy
        product *= gain
    return w, wx, wxx, wy, wxy, wyy, product


@step
def count_pairs(clusters: Floats, count: int) -> float:
    """Return the number of pairs of studies that share a cluster."""
    pairs = 0.0
    for k in range(count):
        pairs += clusters[k, SIZE] * (clusters[k, SIZE] - 1) / 2
    return pairs


@step
def _weigh(clusters: Floats, count: int, studies: Floats, j: int, given: Given) -> float:
    """Fill in study j's cumulative odds of each cluster, with psi integrated out, and return the total."""
    a, mu, beta, omega, s0 = given
    residual, variance = studies[j, Y] - mu - beta * studies[j, X], studies[j, VARIANCE] + omega * omega
    total = 0.0
    for k in range(count + 1):
        # The normal density of the residual, scaled through by `gain` so that it needs one division.
        gain = 1 + s0 * s0 * clusters[k, W]
        gap = residual * gain - s0 * s0 * (clusters[k, WY] - mu * clusters[k, W] - beta * clusters[k, WX])
        precision = 1 / (gain * (variance * gain + s0 * s0))
        density = gain * math.sqrt(precision) * bell(gap * gap * precision)
        total += (clusters[k, SIZE] if k < count else a) * density
        clusters[k, ODDS] = total
    return total


@step
def _choose(clusters: Floats, count: int, point: float) -> int:
    chosen = 0
    for k in range(count):
        chosen += clusters[k, ODDS] < point
    return chosen


@step
def sweep(studies: Floats, label: Labels, clusters: Floats, count: int, given: Given, rng: Generator) -> int:
    """Draw the centres, reassign each study given the others, and return the new `count`.

    This is algorithm 2 of Neal (2000), "Markov chain sampling methods for Dirichlet process mixture models".
    It keeps only the sizes in `clusters` up to date.
    """
    a, mu, beta, omega, s0 = given
    for k in range(count):
        h = s0 * s0 / (1 + s0 * s0 * clusters[k, W])
        total = clusters[k, WY] - mu * clusters[k, W] - beta * clusters[k, WX]
        clusters[k, CENTRE] = h * total + math.sqrt(h) * rng.standard_normal()
    for j in range(len(label)):
        left = label[j]
        clusters[left, SIZE] -= 1
        if clusters[left, SIZE] == 0:  # The last cluster fills the gap.
            count -= 1
            clusters[left, SIZE], clusters[left, CENTRE] = clusters[count, SIZE], clusters[count, CENTRE]
            for other in range(len(label)):
                label[other] = left if label[other] == count else label[other]
        residual, variance = studies[j, Y] - mu - beta * studies[j, X], studies[j, VARIANCE] + omega * omega
        precision, alone = 1 / variance, 1 / (variance + s0 * s0)
        total = 0.0
        for k in range(count):
            gap = residual - clusters[k, CENTRE]
            total += clusters[k, SIZE] * bell(gap * gap * precision)
            clusters[k, ODDS] = total
        total += a * math.sqrt(variance * alone) * bell(residual * residual * alone)
        chosen = label[j] = _choose(clusters, count, rng.random() * total)
        if chosen < count:
            clusters[chosen, SIZE] += 1
        else:
            h = s0 * s0 * alone * variance
            clusters[count, CENTRE] = h * precision * residual + math.sqrt(h) * rng.standard_normal()
            clusters[count, SIZE] = 1
            count += 1
    return count


@step
def seat(
    studies: Floats, label: Labels, clusters: Floats, count: int, given: Given, rng: Generator
) -> tuple[int, float]:
    """Place each study given only those before it: at random if `count` is 0, and else as `label` says.

    Return the count and the log importance weight of the partition, which is the product of the total odds.
    """
    at_random = count == 0
    for k in range(count + 1):
        _clear(clusters, k)
    weight = 1.0
    for j in range(len(label)):
        total = _weigh(clusters, count, studies, j, given)
        weight *= total
        if at_random:
            label[j] = _choose(clusters, count, rng.random() * total)
            count += label[j] == count
            _clear(clusters, count)
        _add(clusters, label[j], studies, j, given[3])
    return count, math.log(weight)
