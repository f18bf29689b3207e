"""itcq's own follow-up to SFW-06: a map of what an ML-NMR fit will cost, to consult before starting one.

A study's registered code is what it imports from its own folder. This file is therefore beside the model,
and not in `follow_up` with the rest of the study.
"""

from typing import Any

import numpy as np

from itcq import Pilot, Study, processor_model

from . import prepare
from .design import Cell
from .follow_up import design
from .follow_up.decision import decide
from .follow_up.figures import make_figures
from .follow_up.protocol import PROTOCOL
from .follow_up.tables import make_tables
from .toolchain import PROGRAM


def run(cell: Cell, rng: np.random.Generator) -> dict[str, Any] | list[dict[str, Any]]:
    """One timing (E1), one fit (E2) or the integration error at each Q (E3), on a new network."""
    from .follow_up.integration import integration_errors
    from .measure import OutOfTime, measure

    cell = {"regression": True, "seconds": design.TIMING_SECONDS, "chain_limit": design.CHAIN_LIMIT, **cell}
    if cell["experiment"] == "E3":
        return integration_errors(cell, rng)
    try:
        row = measure(cell, rng) | ({"censored": False} if cell["experiment"] == "E2" else {})
    except OutOfTime as stopped:
        row = {"fit_cpu": stopped.cpu, "censored": True}
    return row | {"processor": processor_model()}


study = Study(
    "sfw06-extended",
    cells=design.CELLS,
    repeats=design.repeats,
    seed=design.SEED,
    run=run,
    decide=decide,
    prepare=prepare,
    files=[PROGRAM],
    pilot=Pilot(design.PILOT_CELLS, repeats=2),
    protocol=PROTOCOL,
    # The clock decides whether a fit ends, so it also decides whether the fit has its other metrics.
    timings=[
        *("t_grad", "gradients", "setup_cpu", "fit_cpu", "censored", "G", "leapfrogs", "leapfrogs_sampling"),
        *("ess_bulk", "ess_tail", "rhat", "divergence_rate", "treedepth"),
    ],
    tables=make_tables,
    figures=make_figures,
)
