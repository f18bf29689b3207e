"""The seven fits of each data set. numba is imported by the first fit, not with the study."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import random_effects
from .data import TARGET_COVARIATE, Data, Row, generate
from .design import CONCENTRATION, PRIMARY, TEMPERED

Method = Callable[[Data, Mapping[str, Any], np.random.Generator], Row]


def _normal(eta: float) -> Method:
    return lambda data, cell, rng: random_effects.fit(data, [TARGET_COVARIATE], eta=eta)[0]


def _t(data: Data, cell: Mapping[str, Any], rng: np.random.Generator) -> Row:
    from . import heavy_tailed

    return heavy_tailed.fit(data, [TARGET_COVARIATE], rng)[0]


def _dp(a: float, eta: float = 1.0) -> Method:
    def method(data: Data, cell: Mapping[str, Any], rng: np.random.Generator) -> Row:
        from . import dirichlet

        return dirichlet.fit(data, [TARGET_COVARIATE], rng, a=a, eta=eta).rows[0]

    return method


METHODS: dict[str, Method] = {
    "re": _normal(1.0),
    "re_tempered": _normal(TEMPERED),
    "t": _t,
    "dp": _dp(CONCENTRATION["dp"]),
    "dp_tempered": _dp(CONCENTRATION["dp"], TEMPERED),
    "dp_low": _dp(CONCENTRATION["dp_low"]),
    "dp_high": _dp(CONCENTRATION["dp_high"]),
}


def prepare() -> dict[str, str]:
    """Compile the kernels, or load them from the cache, so that no task is charged for it."""
    import numba

    rng = np.random.default_rng(0)
    data = generate(PRIMARY, rng)
    for name in "t", "dp":
        METHODS[name](data, PRIMARY, rng)
    return {"numba": numba.__version__}
