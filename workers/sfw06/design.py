"""The registered design of SFW-06: which cells are run, how often, and with which settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from itcq import grid

Cell = Mapping[str, Any]

SEED = 20261606
OUTCOMES = ["binomial", "mspline"]
EFFECTS = ["fixed", "random"]
STUDIES = [4, 16]
COVARIATES = [2, 5]
POINTS = [32, 64, 128, 256, 512]
ALL_POINTS = (POINTS[0], POINTS[-1])
DEFAULT_POINTS = 64
REPEATS = {"E1": 5, "E2": 3}
INTERNAL_KNOTS = 7

# E1: the user CPU spent on gradients in one timing, and the SD of the point they are taken at.
TIMING_SECONDS = 1.0
TIMING_POINT_SD = 0.1

# E2: the sampler's settings, and the raw x1 at which B is compared with A.
CHAINS = 2
WARMUP = 500
DRAWS = 500
MAX_TREEDEPTH = 10
TARGET_ACCEPTANCE = {"fixed": 0.8, "random": 0.95}
TARGET_X1 = 0.5
PRIMARY_POINTS = [32, 128, 512]
SURVIVAL_POINTS = (32, 128)


# A configuration is a model and a size of network: every factor but the experiment and Q.
CONFIGURATIONS = grid(outcome=OUTCOMES, effects=EFFECTS, S=STUDIES, p=COVARIATES, regression=True)
PRIMARY = grid(outcome="binomial", effects=EFFECTS, S=16, p=2, regression=True)
[SAMPLED_SURVIVAL] = grid(outcome="mspline", effects="fixed", S=4, p=2, regression=True)
[POSITIVE_CONTROL] = grid(outcome="mspline", effects="fixed", S=16, p=5, regression=True)
[NULL_CONTROL] = grid(outcome="binomial", effects="fixed", S=16, p=2, regression=False)


def _cells(experiment: str, configurations: Sequence[Cell], points: Sequence[int]) -> list[dict[str, Any]]:
    return [cell for each in configurations for cell in grid(experiment=experiment, **each, Q=points)]


CELLS = [
    *_cells("E1", CONFIGURATIONS, POINTS),
    *_cells("E1", [NULL_CONTROL], ALL_POINTS),
    *_cells("E2", PRIMARY, PRIMARY_POINTS),
    *_cells("E2", [SAMPLED_SURVIVAL], SURVIVAL_POINTS),
]
# The ends of each slope and ratio behind the verdict and its controls, and one pair with equal rows.
PILOT_CELLS = [
    *_cells("E1", [*PRIMARY, NULL_CONTROL], [32, 512]),
    *_cells("E1", [POSITIVE_CONTROL], [128, 512]),
    *_cells("E1", [PRIMARY[0] | {"S": 4}], [128]),
    *_cells("E2", PRIMARY, [32, 512]),
]
PILOT_REPEATS = 2


def check_levels(cell: Cell, outcomes: Sequence[str] = (*OUTCOMES, "normal")) -> None:
    """Refuse a level that the models lack, which would otherwise be measured as another."""
    known: dict[str, Sequence[object]] = {
        "experiment": ["E1", "E2"],
        "outcome": list(outcomes),
        "effects": EFFECTS,
        "regression": [True, False],
    }
    for factor, levels in known.items():
        if factor in cell and cell[factor] not in levels:
            raise ValueError(f"SFW-06 has no {factor} {cell[factor]!r}. Choose from {levels}.")


def repeats(cell: Cell) -> int:
    """The timings of an E1 cell, or the fits of an E2 cell."""
    return REPEATS[cell["experiment"]]


def timing_seconds(cell: Cell) -> float:
    """The user CPU that an E1 task spends on gradients. Outside the study, a cell may ask for less."""
    return float(cell.get("seconds", TIMING_SECONDS))


def integration_rows(cell: Cell) -> int:
    """The protocol's count of rows a gradient: Q for each aggregate arm, or for each of its people."""
    return int(cell["S"] * cell["Q"] * (2 if cell["outcome"] == "binomial" else 200))


def describe(configuration: Cell) -> str:
    """A configuration in words, such as 'binomial fixed S=16 p=2'."""
    return "{outcome} {effects} S={S} p={p}".format_map(configuration)
