"""The data with their true clusters, and the nine fits of them. Each fit predicts both targets."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from .. import random_effects
from ..data import Data, Floats, Row, draw_around
from ..design import CONCENTRATION
from ..measures import PRIOR_FALL
from .design import CENTRES, TARGETS, TEMPERED_RATES, at_rate
from .recovery import recovery

Cell = Mapping[str, Any]
Rows = list[dict[str, Any]]

COVARIATES = list(TARGETS.values())


class Sample(NamedTuple):
    """The data, and each study's true centre, which only scores a fit."""

    data: Data
    centres: Floats


Method = Callable[[Sample, Cell, Generator], Rows]


def generate(cell: Cell, rng: Generator) -> Sample:
    """Draw the studies of one replicate, and a target population from the same clusters."""
    centres = cell["D"] * rng.choice(np.array(CENTRES[cell["centres"]], float), cell["J"] + 1)
    return Sample(draw_around(centres, cell["ipd"], rng), centres[:-1])


def _by_estimand(rows: list[Row], **shared: float | None) -> Rows:
    return [
        {"estimand": name, **row, "covered": row["pred_lower"] <= row["theta"] <= row["pred_upper"], **shared}
        for name, row in zip(TARGETS, rows, strict=True)
    ]


def _normal(eta: float) -> Method:
    return lambda sample, cell, rng: _by_estimand(random_effects.fit(sample.data, COVARIATES, eta=eta))


def _t(sample: Sample, cell: Cell, rng: Generator) -> Rows:
    from .. import heavy_tailed

    return _by_estimand(heavy_tailed.fit(sample.data, COVARIATES, rng))


def _dp(a: float, eta: float = 1.0) -> Method:
    def method(sample: Sample, cell: Cell, rng: Generator) -> Rows:
        from .. import dirichlet

        rows, partitions = dirichlet.fit(sample.data, COVARIATES, rng, a=a, eta=eta)
        # On this scale R is a plain difference between two methods, which a claim can state.
        scaled = rows[0]["co_clustering"] / PRIOR_FALL
        return _by_estimand(rows, scaled_co_clustering=scaled, **recovery(partitions, sample.centres, a))

    return method


METHODS: dict[str, Method] = {
    **{at_rate("re", eta): _normal(eta) for eta in (1.0, *TEMPERED_RATES)},
    "t": _t,
    **{at_rate("dp", eta): _dp(CONCENTRATION["dp"], eta) for eta in (1.0, *TEMPERED_RATES)},
    **{name: _dp(CONCENTRATION[name]) for name in ("dp_low", "dp_high")},
}
