"""SFW-06: whether integration or sampler geometry sets the cost of ML-NMR, in itcq's Stan program."""

from typing import Any

import numpy as np

from itcq import processor_model

from .design import Cell
from .protocol import build_study
from .toolchain import PROGRAM, installation


def prepare() -> dict[str, str]:
    """Get CmdStan and compile the program, and load the libraries that the first task would pay for."""
    versions = {"cmdstan": installation().version}
    from . import measure  # noqa: F401

    return versions


def run(cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """One timing (E1) or one fit (E2), on a new network."""
    from .measure import measure

    return measure(cell, rng) | {"processor": processor_model()}


study = build_study(
    "sfw06",
    "itcq's Stan program",
    run=run,
    prepare=prepare,
    files=[PROGRAM],
    departures=[
        "The subject is itcq's own Stan program under CmdStan, not multinma 0.9.1 under rstan. Its "
        "posterior and parameters are those of multinma 0.8.0, so the geometry is the same, but its "
        "arithmetic is cheaper, and the verdict need not carry over to multinma. The study sfw06-multinma "
        "measures multinma itself.",
        "t_grad is timed over the steps of one static HMC trajectory, less a run of one step. So it "
        "includes a leapfrog's update of position and momentum, but no call from R, which takes about 18 "
        "microseconds and flattens multinma's slope.",
        "The Sobol' points are SciPy's, which equal multinma's only for the first two covariates. Every E2 "
        "cell has two, and E1's work does not depend on the points' values.",
    ],
)
