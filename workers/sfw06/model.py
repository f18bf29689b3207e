"""Turns a network into the data of stan/mlnmr.stan: integration points, spline bases and their prior."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtri
from scipy.stats import qmc

from .data import Arm, Floats, Network
from .design import INTERNAL_KNOTS, TARGET_X1, Cell

ORDER = 4  # cubic
BASIS_SIZE = INTERNAL_KNOTS + ORDER
POSITIVE = ("tau", "sigma", "residual_sd")  # The sampler moves the logs of these parameters.


def stan_data(network: Network, cell: Cell) -> dict[str, Any]:
    """The program's data for this network, with the cell's `outcome`, `effects`, `Q` and `regression`."""
    arms = [*network.individual, *network.aggregate]
    x = np.vstack([arm.covariates[_events_first(arm)] for arm in network.individual])
    survival = cell["outcome"] == "mspline"
    return {
        "survival": int(survival),
        "continuous": int(cell["outcome"] == "normal"),
        "random_effects": int(cell["effects"] == "random"),
        "regression": int(cell["regression"]),
        "S": len(network.aggregate) // 2,
        "p": x.shape[1],
        "Q": cell["Q"],
        "people": [len(arm.events) for arm in arms],
        "events": [int(arm.events.sum()) for arm in arms],
        "x": x,
        "x_mean": np.column_stack([arm.mean for arm in network.aggregate]),
        "x_sd": np.column_stack([arm.sd for arm in network.aggregate]),
        "points": integration_points(cell["Q"], x.shape[1]),
        "target_x1": TARGET_X1,
        **_normal_data(network),
        **_spline_data(arms if survival else []),
    }


def parameter_shapes(data: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """The shape of each of the program's parameters, in the order of its unconstrained vector."""
    studies, regression, random = data["S"] + 1, data["regression"], data["random_effects"]
    splines = data["survival"] * studies
    return {
        "mu": (studies,),
        "d": (2,),
        "beta": (regression * data["p"],),
        "gamma": (regression * 2,),
        "z": (random * studies,),
        "tau": (random,),
        "sigma": (splines,),
        "u": (BASIS_SIZE - 1, splines),
        "residual_sd": (2 * data["continuous"],),
    }


def integration_points(Q: int, p: int) -> Floats:
    """Points 1 to Q of the unscrambled Sobol' sequence, mapped to independent standard normals."""
    return np.asarray(ndtri(qmc.Sobol(p, scramble=False).fast_forward(1).random(Q)))


def spline_knots(times: Floats, events: np.ndarray[Any, np.dtype[np.bool_]]) -> Floats:
    """A study's knots: quantiles of its event times, between 0 and its last time, both repeated."""
    internal = np.quantile(times[events], np.linspace(0, 1, INTERNAL_KNOTS + 2)[1:-1])
    return np.concatenate([np.zeros(ORDER), internal, np.full(ORDER, times.max())])


def m_splines(knots: Floats) -> BSpline[np.float64]:
    """The M-splines on these knots, a column each: B-splines scaled to integrate to 1."""
    return BSpline(knots, np.diag(ORDER / (knots[ORDER:] - knots[:-ORDER])), ORDER - 1)


def random_walk(knots: Floats) -> tuple[Floats, Floats]:
    """The log coefficient ratios that give a constant hazard, and the SD of each step away from them."""
    support = knots[ORDER:] - knots[:-ORDER]
    overlap = knots[ORDER:-1] - knots[1:-ORDER]
    return np.log(support[1:] / support[0]), np.sqrt(overlap / overlap.sum())


def _events_first(arm: Arm) -> np.ndarray[Any, np.dtype[np.intp]]:
    return np.argsort(~arm.events, kind="stable")


def _normal_data(network: Network) -> dict[str, Any]:
    reported = [arm.values for arm in network.aggregate if arm.values is not None]
    return {
        "y": [value for arm in network.individual if arm.values is not None for value in arm.values],
        "y_mean": [values.mean() for values in reported],
        "y_se": [values.std(ddof=1) / len(values) ** 0.5 for values in reported],
    }


def _spline_data(arms: Sequence[Arm]) -> dict[str, Any]:
    hazard: list[Floats] = []
    cumulative: list[Floats] = []
    walks = []
    for pair in zip(arms[::2], arms[1::2], strict=True):
        times = np.concatenate([np.asarray(arm.times)[_events_first(arm)] for arm in pair])
        events = np.concatenate([arm.events[_events_first(arm)] for arm in pair])
        knots = spline_knots(times, events)
        basis = m_splines(knots)
        hazard.extend(basis(times[events]))
        cumulative.extend(basis.antiderivative()(times))
        walks.append(random_walk(knots))
    location, weight = np.reshape(walks, (-1, 2, BASIS_SIZE - 1)).transpose(1, 2, 0)
    return {
        "B": BASIS_SIZE,
        "hazard_basis": np.array(hazard),
        "cumulative_basis": np.array(cumulative),
        "walk_location": location,
        "walk_weight": weight,
    }
