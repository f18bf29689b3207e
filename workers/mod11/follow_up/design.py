"""The follow-up's design: what the protocol's author cut for cost."""

from itcq import grid

from ..data import SEPARATION, TARGET_COVARIATE
from ..design import IPD_SHARES, STUDIES, TEMPERED

SEED = 20270105
REPEATS = 1000

# For each number of clusters, their equally likely centres in units of the separation D.
CENTRES = {1: (0,), 2: (-1, 1), 3: (-1, 0, 1)}
SMALL, LARGE = SEPARATION["small"], SEPARATION["large"]
CELLS = [
    *grid(centres=1, D=0.0, J=STUDIES, ipd=IPD_SHARES),
    *grid(centres=[2, 3], D=[SMALL, LARGE], J=STUDIES, ipd=IPD_SHARES),
]

TARGETS = {"inside": 0.5, "outside": TARGET_COVARIATE}  # Each estimand's covariate mean.
TEMPERED_RATES = (0.75, TEMPERED)


def at_rate(method: str, eta: float) -> str:
    """Return the name of a method at the learning rate `eta`, such as 'dp' or 'dp_0.75'."""
    return method if eta == 1 else f"{method}_{eta}"
