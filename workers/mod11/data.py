"""The simulated meta-analyses, and the target population that each is transported to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

INTERCEPT = -0.3
INTERACTION = 0.4
TARGET_COVARIATE = 1.5
MEAN_CONTRAST = 0.3  # INTERCEPT + INTERACTION * TARGET_COVARIATE, without the rounding error.
SEPARATION = {"one": 0.0, "small": 0.3, "large": 0.9}
WITHIN_CLUSTER_SD = 0.05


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
        return variance, 4 * variance[: len(self.b)]


def generate(cell: Mapping[str, Any], rng: np.random.Generator) -> Data:
    """Draw the studies of one replicate, and a target population from the same clusters."""
    studies = cell["J"]
    with_ipd = {"one": 1, "half": studies // 2}[cell["ipd"]]
    centres = SEPARATION[cell["heterogeneity"]] * rng.integers(-1, 2, studies + 1)
    phi = rng.normal(centres, WITHIN_CLUSTER_SD)
    x = rng.uniform(0, 1, studies)
    s = rng.uniform(0.1, 0.3, studies)
    y = rng.normal(INTERCEPT + INTERACTION * x + phi[:-1], s)
    b = rng.normal(INTERACTION, 2 * s[:with_ipd])
    return Data(x, y, s, b, theta=MEAN_CONTRAST + float(phi[-1]))
