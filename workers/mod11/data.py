"""The simulated meta-analyses, and the target population that each is transported to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Partitions = NDArray[np.int16]  # A row for each draw, with each study's cluster.
Row = dict[str, float]

INTERCEPT = -0.3
INTERACTION = 0.4
TARGET_COVARIATE = 1.5
MEAN_CONTRAST = 0.3  # INTERCEPT + INTERACTION * TARGET_COVARIATE, without the rounding error.
SEPARATION = {"one": 0.0, "small": 0.3, "large": 0.9}
WITHIN_CLUSTER_SD = 0.05
COVARIATE_RANGE = (0, 1)
SE_RANGE = (0.1, 0.3)
IPD_SE_RATIO = 2  # The standard error of a study's interaction, over that of its log odds ratio.


class Data(NamedTuple):
    """One meta-analysis of J studies, of which the first `len(b)` have individual data (IPD)."""

    x: Floats  # Covariate means.
    y: Floats  # Log odds ratios.
    s: Floats  # Their standard errors.
    b: Floats  # Within-study interactions, with standard errors 2 s.
    theta: float  # The target population's own contrast, used only to score predictions.

    def variances(self, eta: float) -> tuple[Floats, Floats]:
        """Return the sampling variances of `y` and `b` when the likelihood is raised to the power `eta`."""
        variance = self.s**2 / eta
        return variance, IPD_SE_RATIO**2 * variance[: len(self.b)]

    def contrast(self, covariate: float) -> float:
        """Return the contrast that the target population would have at this covariate mean."""
        return self.theta + INTERACTION * (covariate - TARGET_COVARIATE)


def mean_contrast(covariate: float) -> float:
    """Return the mean contrast of all populations with this covariate mean."""
    return MEAN_CONTRAST + INTERACTION * (covariate - TARGET_COVARIATE)


def generate(cell: Mapping[str, Any], rng: np.random.Generator) -> Data:
    """Draw the studies of one replicate, and a target population from the same clusters."""
    centres = SEPARATION[cell["heterogeneity"]] * rng.integers(-1, 2, cell["J"] + 1)
    return draw_around(centres, cell["ipd"], rng)


def draw_around(centres: Floats, ipd: str, rng: np.random.Generator) -> Data:
    """Draw a population around each of these centres. The last is the target, and the rest are studies."""
    studies = len(centres) - 1
    with_ipd = {"one": 1, "half": studies // 2}[ipd]
    phi = rng.normal(centres, WITHIN_CLUSTER_SD)
    x = rng.uniform(*COVARIATE_RANGE, studies)
    s = rng.uniform(*SE_RANGE, studies)
    y = rng.normal(INTERCEPT + INTERACTION * x + phi[:-1], s)
    b = rng.normal(INTERACTION, IPD_SE_RATIO * s[:with_ipd])
    return Data(x, y, s, b, theta=MEAN_CONTRAST + float(phi[-1]))
