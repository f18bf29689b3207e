"""The predictive distribution of the target's contrast, which is a mixture of normals in every model."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .compiled import bell, kernel, step
from .data import Floats

# Tolerances of `Mixture.interval`. The first is far inside a chain's own Monte Carlo error.
SAMPLED, EXACT = 0.0002, 1e-6
# A prime above the number of components in one draw, so that thinning favours none of them.
THINNING = 17


class Mixture(NamedTuple):
    """Normal components, with weights in any unit."""

    weight: Floats
    mean: Floats
    variance: Floats

    def moments(self) -> tuple[float, float]:
        """Return the mean and the variance."""
        total = self.weight.sum()
        mean = (self.weight * self.mean).sum() / total
        return float(mean), float((self.weight * (self.variance + (self.mean - mean) ** 2)).sum() / total)

    def log_density(self, at: float) -> float:
        """Return the log density, which stays finite however far out `at` lies."""
        exponent = -0.5 * (at - self.mean) ** 2 / self.variance
        top = exponent.max()
        density = (self.weight * np.exp(exponent - top) / np.sqrt(self.variance)).sum() / self.weight.sum()
        return float(top) + math.log(density / math.sqrt(2 * math.pi))

    def interval(self, tolerance: float) -> tuple[float, float]:
        """Return the 2.5% and 97.5% points.

        The last step starts within `tolerance` of the probability, and Halley's method cubes the relative
        error. A thinned mixture gives the start, so all a chain's components are read about twice.
        """
        mean, variance = self.moments()
        sd = math.sqrt(variance)

        def quantile(probability: float) -> float:
            at = NormalDist(mean, sd).inv_cdf(probability)
            for stride in THINNING, 1:
                # By Cantelli's inequality both points lie within 7 SD of the mean.
                at = self._search(probability, at, mean - 7 * sd, mean + 7 * sd, stride, tolerance)
            return at

        return quantile(0.025), quantile(0.975)

    def _search(
        self, goal: float, at: float, low: float, high: float, stride: int, tolerance: float
    ) -> float:
        short_step = 2 * tolerance * (high - low)  # A long one may have crossed a gap between clusters.
        # Halley's steps can creep along a far tail. If 60 are not enough, 60 bisections reach full precision.
        for attempt in range(120):
            miss, move = _halley(*self, stride, goal, at, tolerance == EXACT)
            low, high = (at, high) if miss < 0 else (low, at)
            inside = attempt < 60 and low <= at + move <= high
            at = at + move if inside else (low + high) / 2
            if inside and abs(miss) < tolerance and abs(move) < short_step:
                break
        return at

    def scores(self, theta: float, tolerance: float) -> dict[str, float]:
        """Return the metrics of a prediction of `theta`."""
        lower, upper = self.interval(tolerance)
        return {
            "theta": theta,
            "pred_lower": lower,
            "pred_upper": upper,
            "log_score": self.log_density(theta),
        }


@step
def _normal_cdf(z: float, density: float) -> float:
    """Abramowitz and Stegun's 26.2.17: within 1e-7, and twice as fast as erfc once the density is known."""
    t = 1 / (1 + 0.2316419 * abs(z))
    tail = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    return 0.5 + math.copysign(0.5 - density * tail, z)


@kernel
def _halley(
    weight: Floats, mean: Floats, variance: Floats, stride: int, goal: float, at: float, exact: bool
) -> tuple[float, float]:
    """Return the distribution function of every `stride`th component less `goal`, and a step to its root."""
    total = cdf = density = slope = 0.0
    for i in range(0, len(weight), stride):
        inverse_sd = 1 / math.sqrt(variance[i])
        z = (at - mean[i]) * inverse_sd
        phi = bell(z * z) * (1 / math.sqrt(2 * math.pi))
        height = weight[i] * inverse_sd * phi
        total += weight[i]
        cdf += weight[i] * (0.5 * math.erfc(-z * math.sqrt(0.5)) if exact else _normal_cdf(z, phi))
        density += height
        slope -= height * z * inverse_sd
    miss = cdf / total - goal
    newton = miss * total / density
    return miss, -newton / (1 - 0.5 * newton * slope / density)
