"""Simulates one network: a study of P against A with individual data, and S of P against B without."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .design import Cell, check_levels

Floats = NDArray[np.float64]

INDIVIDUAL_ARM_SIZE = 200
AGGREGATE_ARM_SIZE = 100
INTERCEPT = -0.5
SLOPE = 0.3
EFFECT = {"P": 0.0, "A": -0.3, "B": -0.5}
INTERACTION = {"P": 0.0, "A": 0.2, "B": 0.3}
MEAN_RANGE = (-1.0, 1.0)  # The aggregate studies' covariate means are spaced evenly over this.
RESIDUAL_SD = 1.0
WEIBULL_SHAPE = 1.3
WEIBULL_SCALE = 20.0
CENSORING = (5.0, 40.0)


@dataclass(frozen=True)
class Arm:
    """The outcomes of one arm, an element a person. Study 0 is the one with individual data."""

    study: int
    treatment: str
    events: NDArray[np.bool_]
    times: Floats | None  # Only for survival.
    # Only for a normal outcome, which has no events.
    values: Floats | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class IndividualArm(Arm):
    """An arm that reports everyone's covariates, a row a person."""

    covariates: Floats


@dataclass(frozen=True)
class AggregateArm(Arm):
    """An arm that reports only the sample mean and SD of each covariate."""

    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class Network:
    """The arms of every study, in order of study with P first."""

    individual: list[IndividualArm]
    aggregate: list[AggregateArm]


def simulate_network(cell: Cell, rng: np.random.Generator) -> Network:
    """Draw a network with the cell's `outcome`, `S` aggregate studies and `p` covariates."""
    check_levels(cell)
    individual = [simulate_arm(cell, 0, treatment, 0.0, INDIVIDUAL_ARM_SIZE, rng) for treatment in "PA"]
    aggregate = [
        summarise(simulate_arm(cell, study, treatment, mean, AGGREGATE_ARM_SIZE, rng))
        for study, mean in enumerate(np.linspace(*MEAN_RANGE, cell["S"]).tolist(), start=1)
        for treatment in "PB"
    ]
    return Network(individual, aggregate)


def simulate_arm(
    cell: Cell, study: int, treatment: str, mean: float, size: int, rng: np.random.Generator
) -> IndividualArm:
    """Draw `size` people with independent N(mean, 1) covariates, and their outcomes."""
    x = rng.normal(mean, 1.0, (size, cell["p"]))
    eta = INTERCEPT + SLOPE * x.sum(axis=1) + EFFECT[treatment] + INTERACTION[treatment] * x[:, 0]
    if cell["outcome"] == "binomial":
        return IndividualArm(study, treatment, rng.random(size) < 1 / (1 + np.exp(-eta)), None, x)
    if cell["outcome"] == "normal":
        values = rng.normal(eta, RESIDUAL_SD)
        return IndividualArm(study, treatment, np.zeros(size, bool), None, x, values=values)
    failure = WEIBULL_SCALE * np.exp(-eta / WEIBULL_SHAPE) * rng.weibull(WEIBULL_SHAPE, size)
    censoring = rng.uniform(*CENSORING, size)
    return IndividualArm(study, treatment, failure <= censoring, np.minimum(failure, censoring), x)


def summarise(arm: IndividualArm) -> AggregateArm:
    """What a publication would report of this arm."""
    mean, sd = arm.covariates.mean(axis=0), arm.covariates.std(axis=0, ddof=1)
    return AggregateArm(arm.study, arm.treatment, arm.events, arm.times, mean, sd, values=arm.values)
