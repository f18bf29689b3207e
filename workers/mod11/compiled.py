"""How the kernels are compiled, and how long their chains run.

Kernels take their random numbers and their work space as NumPy arrays. That keeps compilation short, and
the random streams NumPy's own. `fastmath` stays off: with it, a kernel loaded from the cache need not round
as a freshly compiled one does, and a result would depend on which worker ran it.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

from .gaussian import draw, log_likelihood, moments, observe, solve
from .scales import log_weight, propose

Function = TypeVar("Function", bound=Callable[..., Any])

ITERATIONS = 3000
BURN_IN = 1000


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return njit(cache=True, error_model="numpy")(function)


def step(function: Function) -> Function:
    """Let kernels call a function. From Python it stays as it is."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


# Their own modules do not import numba, so that a report can use them without it.
for shared in draw, log_likelihood, moments, observe, solve, log_weight, propose:
    step(shared)
