"""The design of sfw06-extended: the configurations on the map, and the fraction of them that is measured."""

from typing import Any

from itcq import grid

from ..design import EFFECTS, PRIMARY_POINTS, Cell

SEED = 20270105
OUTCOMES = ["normal", "binomial", "mspline"]
STUDIES = [4, 16, 25]
COVARIATES = [2, 5, 10]
POINTS = [32, 64, 128, 256, 512, 1024]
NETWORK = ["outcome", "S", "p"]
LEVELS: dict[str, list[Any]] = {"outcome": OUTCOMES, "effects": EFFECTS, "S": STUDIES, "p": COVARIATES}
CONFIGURATION = list(LEVELS)
MAP = grid(**LEVELS, Q=POINTS)

EFFECTIVE_DRAWS = 1000
BUDGETS = {"minute": 60, "hour": 3600, "day": 86_400}  # In CPU seconds.

TIMING_SECONDS = 0.3
CHAIN_LIMIT = 90  # In CPU seconds.
REFERENCE_POINTS = 1024

# The registered thresholds. The errors are root mean squares, in posterior SDs of the contrast.
COST_FACTOR = 1.5
GRADIENT_FACTOR = 1.25
SHARE = 0.9
TOLERANCE = 0.1


def _square(cell: Cell) -> int:
    """The cell's letter in a Latin square of S and p, shifted for each outcome and kind of effects."""
    return sum(LEVELS[factor].index(cell[factor]) for factor in CONFIGURATION) % 3


def _is_timed(cell: Cell) -> bool:
    return _square(cell) == POINTS.index(cell["Q"]) % 3


def _is_fitted(cell: Cell) -> bool:
    if cell["outcome"] != "mspline":
        return bool(cell["Q"] == PRIMARY_POINTS[_square(cell)])
    # A survival fit takes minutes even at the least Q. One cell at a larger Q tests the scaling.
    if cell["Q"] == POINTS[0]:
        return cell["S"] == STUDIES[0] or _square(cell) == 0
    return cell == {"outcome": "mspline", "effects": "fixed", "S": 4, "p": 2, "Q": 128}


CELLS: list[dict[str, Any]] = [
    *({"experiment": "E1", **cell} for cell in MAP if _is_timed(cell)),
    *({"experiment": "E2", **cell} for cell in MAP if _is_fitted(cell)),
    *grid(experiment="E3", outcome=OUTCOMES, effects="fixed", S=STUDIES, p=COVARIATES, Q=REFERENCE_POINTS),
]
PILOT_CELLS = [cell for cell in CELLS if (cell["outcome"], cell["effects"]) == ("normal", "fixed")]


def repeats(cell: Cell) -> int:
    """Survival gets fewer repeats, for its cost. Random effects get more fits, since theirs vary more."""
    if cell["experiment"] == "E1":
        return 2
    if cell["experiment"] == "E3":
        return 5 if cell["outcome"] == "mspline" else 12
    return 2 if cell["outcome"] == "mspline" else {"fixed": 4, "random": 6}[cell["effects"]]


def rule_name(Q: int) -> str:
    """The `method` of E3's row for the rule with Q points."""
    return f"Q={Q}"
