"""What the kernels share: how they are compiled, and a fast normal density.

Kernels are given their work space, because allocating in numba is slow to compile. `fastmath` stays off: with
it, a kernel loaded from the cache need not round as a freshly compiled one does, and a result would depend on
which worker ran it.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from .gaussian import draw, log_likelihood, moments, observe, solve
from .scales import log_weight, propose

Function = TypeVar("Function", bound=Callable[..., Any])

# Without inlining, a call counts references to its arrays and doubles a chain's time. No step is called
# from C, and leaving that wrapper out shortens compilation.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}

BELL_END, BELL_STEPS = 120.0, 32
BELL = np.array([math.exp(-0.5 * i / BELL_STEPS) for i in range(int(BELL_END) * BELL_STEPS + 1)])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return cast(Function, njit(cache=True, **OPTIONS)(function))


def step(function: Function) -> Function:
    """Let kernels call a function. From Python it stays as it is."""
    return register_jitable(**OPTIONS)(function)


@step
def bell(square: float) -> float:
    """Return exp(-square / 2), to 3e-9 of itself or to 1e-26. A table takes a fifth off a chain's time."""
    at = BELL_STEPS * (square if square < BELL_END else BELL_END)  # NaN too stays inside the table.
    below = np.uint32(at)
    rest = float(at - below) * (0.5 / BELL_STEPS)
    value: float = BELL[below] * ((1 - rest) + rest * rest * (0.5 - rest * (1 / 6)))
    return value


# Their own modules do not import numba, so that a report can use them without it.
for shared in draw, log_likelihood, moments, observe, solve, log_weight, propose:
    step(shared)
