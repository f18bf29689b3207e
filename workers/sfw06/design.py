"""The registered design of SFW-06: which cells are run, how often, and with which settings."""

from collections.abc import Mapping
from typing import Any

from itcq import grid

Cell = Mapping[str, Any]

SEED = 20261606
OUTCOMES = ["binomial", "mspline"]
EFFECTS = ["fixed", "random"]
POINTS = [32, 64, 128, 256, 512]
DEFAULT_POINTS = 64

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


def _cells(
    experiment: str,
    outcome: list[str],
    effects: list[str],
    Q: list[int],
    S: list[int],
    p: list[int],
    regression: bool = True,
) -> list[dict[str, Any]]:
    return grid(
        experiment=[experiment], outcome=outcome, effects=effects, Q=Q, S=S, p=p, regression=[regression]
    )


_TIMINGS = [
    *_cells("E1", OUTCOMES, EFFECTS, POINTS, S=[4, 16], p=[2, 5]),
    *_cells("E1", ["binomial"], ["fixed"], [32, 512], S=[16], p=[2], regression=False),
]
CELLS = [
    *_TIMINGS,
    *_cells("E2", ["binomial"], EFFECTS, [32, 128, 512], S=[16], p=[2]),
    *_cells("E2", ["mspline"], ["fixed"], [32, 128], S=[4], p=[2]),
]


def repeats(cell: Cell) -> int:
    """Five timings of each E1 cell, and three fits of each E2 cell."""
    return 5 if cell["experiment"] == "E1" else 3


def timing_seconds(cell: Cell) -> float:
    """The user CPU that an E1 task spends on gradients. Only the pilot's cells set their own."""
    return float(cell.get("seconds", TIMING_SECONDS))


def integration_rows(cell: Cell) -> int:
    """The protocol's count of rows a gradient: Q for each aggregate arm, or for each of its people."""
    return int(cell["S"] * cell["Q"] * (2 if cell["outcome"] == "binomial" else 200))
