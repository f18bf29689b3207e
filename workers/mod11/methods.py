"""The seven fits of each data set. numba is imported by the first fit, not with the study."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import random_effects
from .data import MEAN_CONTRAST, Data, generate
from .design import CONCENTRATION, PRIMARY, TEMPERED

Method = Callable[[Data, Mapping[str, Any], np.random.Generator], dict[str, float]]


def _normal(eta: float) -> Method:
    return lambda data, cell, rng: random_effects.fit(data, eta=eta) | {"truth": MEAN_CONTRAST}


def _t(data: Data, cell: Mapping[str, Any], rng: np.random.Generator) -> dict[str, float]:
    from . import heavy_tailed

    return heavy_tailed.fit(data, rng) | {"truth": MEAN_CONTRAST}


def _dp(a: float, eta: float = 1.0) -> Method:
    def method(data: Data, cell: Mapping[str, Any], rng: np.random.Generator) -> dict[str, float]:
        from . import dirichlet

        return dirichlet.fit(data, rng, a=a, eta=eta) | {"truth": MEAN_CONTRAST}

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
