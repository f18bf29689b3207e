"""The follow-up's account of itself, which the report prints."""

from collections import Counter

from itcq import Protocol

from ..data import RESIDUAL_SD
from ..design import DEFAULT_POINTS, TARGET_X1
from ..prose import describe_methods, describe_network, listed
from . import design

_CELLS = Counter(cell["experiment"] for cell in design.CELLS)

PROTOCOL = Protocol(
    title="What an ML-NMR fit will cost: itcq's own follow-up to SFW-06",
    aims=(
        "To draw the map that SFW-06's protocol had to leave out: what a fit will cost, and how many "
        "integration points it needs. This study is itcq's own, and not a registration of that protocol's "
        "author. Its times are those of itcq's Stan program, on the processor that ran it."
    ),
    design=(
        f"{describe_network()} A normal outcome is the linear predictor plus noise of SD {RESIDUAL_SD:g}, "
        "and an aggregate arm reports its mean and that mean's standard error. The map crosses the outcome, "
        f"fixed or random effects, S of {listed(design.STUDIES)}, p of {listed(design.COVARIATES)} and Q "
        f"from {design.POINTS[0]} to {design.POINTS[-1]}: {len(design.MAP)} cells. Latin squares choose the "
        f"{_CELLS['E1']} whose gradient E1 times, and the {_CELLS['E2']} that E2 fits; survival is fitted "
        f"mostly at the least Q. E3 measures integration error in {_CELLS['E3']} cells with fixed effects. "
        "The design, the models' terms and the thresholds were chosen after about twenty trial networks."
    ),
    estimands=(
        f"The cost is the user CPU of a whole fit, scaled to {design.EFFECTIVE_DRAWS:,} bulk effective draws "
        f"of the contrast of B with A at x1 = {TARGET_X1}, as a geometric mean over networks. The "
        "integration error is the root mean square of how far that contrast, at the posterior mode, lies "
        "from its value with reference points. Its unit is the posterior SD, from a Laplace approximation."
    ),
    methods=(
        f"{describe_methods(design.TIMING_SECONDS)} A chain is stopped after {design.CHAIN_LIMIT} s of CPU, "
        f"and its fit is then censored. The {design.REFERENCE_POINTS} reference points are symmetric, with "
        "exactly a standard normal's means and covariances. For each outcome, a gradient's CPU is modelled "
        "as a sum with non-negative weights of a constant, p, S, Sp, S if effects are random, SQ, SQp and "
        "(SQ)². For each kind of effects, the log of a fit's CPU over that is linear in the outcome, S as a "
        "factor, log p and log S × log p, with normal errors and censoring. So is the log of its effective "
        "draws, which only a finished fit has."
    ),
    performance=(
        "Each cell in turn is held out of all the regressions, and predicted. The cost model holds if at "
        f"least {design.SHARE:.0%} of the cells that were fitted are predicted within a factor of "
        f"{design.COST_FACTOR}, and the gradient model if as many of those that were timed are within "
        f"{design.GRADIENT_FACTOR}. A cell with a censored fit counts only if it proves a miss. The default "
        f"Q = {DEFAULT_POINTS} holds if its integration error is at most {design.TOLERANCE} in every cell, "
        f"and the reference control passes if that at Q = {design.POINTS[-1]} is."
    ),
)
