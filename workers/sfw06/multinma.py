"""SFW-06 with the user's installed multinma as its subject, as the protocol has it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from itcq import RFunction, processor_model

from . import design
from .data import Arm, Network, simulate_network
from .protocol import build_study

_measure = RFunction(Path(__file__).with_suffix(".R"), "measure")


def run(cell: design.Cell, rng: np.random.Generator) -> dict[str, Any]:
    """Simulate a network, then time multinma's gradient on it (E1) or sample from it (E2)."""
    design.check_levels(cell, design.OUTCOMES)
    [row] = _measure(cell, rng, data=data_frames(simulate_network(cell, rng)), settings=_settings(cell))
    if cell["experiment"] == "E1":
        row["rows"] = design.integration_rows(cell)
    return row | {"processor": processor_model()}


def data_frames(network: Network) -> dict[str, dict[str, list[Any]]]:
    """The individual data, the aggregate arms' summaries, and those arms' people, as dicts of columns."""
    people = [
        _outcome(arm, i) | {f"x{c}": x for c, x in enumerate(covariates, start=1)}
        for arm in network.individual
        for i, covariates in enumerate(arm.covariates)
    ]
    arms = [
        _label(arm)
        | {"events": arm.events.sum(), "size": len(arm.events)}
        | {f"x{c}_mean": mean for c, mean in enumerate(arm.mean, start=1)}
        | {f"x{c}_sd": sd for c, sd in enumerate(arm.sd, start=1)}
        for arm in network.aggregate
    ]
    times = [_outcome(arm, i) for arm in network.aggregate for i in range(len(arm.events))]
    return {"people": _columns(people), "arms": _columns(arms), "times": _columns(times)}


def _label(arm: Arm) -> dict[str, Any]:
    return {"study": f"S{arm.study}", "trt": arm.treatment}


def _outcome(arm: Arm, person: int) -> dict[str, Any]:
    time = None if arm.times is None else arm.times[person]
    return _label(arm) | {"event": int(arm.events[person]), "time": time}


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _settings(cell: design.Cell) -> dict[str, float]:
    return {
        "seconds": design.timing_seconds(cell),
        "point_sd": design.TIMING_POINT_SD,
        "chains": design.CHAINS,
        "warmup": design.WARMUP,
        "draws": design.DRAWS,
        "max_treedepth": design.MAX_TREEDEPTH,
        "target_acceptance": design.TARGET_ACCEPTANCE[cell["effects"]],
        "target_x1": design.TARGET_X1,
    }


study = build_study(
    "sfw06-multinma",
    "multinma",
    run=run,
    prepare=_measure.prepare,
    files=_measure.files,
    departures=[
        "The subject is the installed multinma, whose version the provenance gives; the protocol names "
        "0.9.1. As in the protocol, t_grad includes one call from R to rstan.",
    ],
)
