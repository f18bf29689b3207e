"""The follow-up's claims. The thresholds on gain, coverage and R are the registered ones."""

from statistics import NormalDist
from typing import Any

from itcq import Check, Claim

from ..design import COVERAGE, GAIN, GAIN_MCSES, NULL_CONTROL, POSITIVE_CONTROL, PRIOR_DEPENDENCE
from .design import CELLS, LARGE, TARGETS, TEMPERED_RATES, at_rate

RECOVERY = 0.5  # An adjusted Rand index halfway from chance to the truth.

# A search of many cells invites a chance winner. By Bonferroni's inequality, a margin of CLEAR MCSEs leaves
# at most this chance that any of them seems to meet a threshold which in truth it does not.
FALSE_WINNER = 0.025
SEARCHED = len(CELLS) * len(TARGETS)
CLEAR = round(-NormalDist().inv_cdf(FALSE_WINNER / SEARCHED), 2)

NULL_CELL = {"centres": 1, "J": NULL_CONTROL["J"], "ipd": NULL_CONTROL["ipd"]}
POSITIVE_CELL = {"centres": 3, "D": LARGE, "J": POSITIVE_CONTROL["J"], "ipd": POSITIVE_CONTROL["ipd"]}
ONCE = {"estimand": "outside"}  # A fit has one partition, which both estimands' rows repeat.


def _gain(where: dict[str, Any], eta: float = 1.0, **rule: Any) -> Check:
    where = where | {"method": at_rate("dp", eta)}
    return Check("gain", "log_score", where=where, versus=at_rate("re", eta), label="Log-score gain", **rule)


def _coverage(where: dict[str, Any]) -> Check:
    # The band is under 6 MCSE wide, so no estimate could clear both its ends by CLEAR.
    low, high = COVERAGE
    return Check("coverage", "covered", where=where, at_least=low, at_most=high, label="Predictive coverage")


def _prior_dependence(where: dict[str, Any], clear_by_mcse: float | None = None) -> Check:
    return Check(
        "R",
        "scaled_co_clustering",
        where=where | {"method": "dp_low"},
        versus="dp_high",
        at_most=PRIOR_DEPENDENCE,
        clear_by_mcse=clear_by_mcse,
        label="Prior dependence R",
    )


def _recovery(where: dict[str, Any], **rule: Any) -> Check:
    where = where | ONCE | {"method": "dp"}
    label = "Adjusted Rand index"
    return Check(
        "recovery", "adjusted_rand", where=where, given="split", clear_by_mcse=CLEAR, label=label, **rule
    )


def _predicts_better(eta: float) -> Claim:
    return Claim(
        at_rate("predicts_better", eta),
        f"At learning rate {eta:g}, there is a cell and target where the DP mixture clearly predicts better "
        "than random effects, with nominal coverage, whatever its clustering owes to its prior.",
        [_gain({}, eta, at_least=GAIN, clear_by_mcse=CLEAR), _coverage({"method": at_rate("dp", eta)})],
        any_cell=True,
    )


CLAIMS = [
    Claim(
        "earns_its_place",
        "There is a cell and target where the DP mixture earns its place: it clearly predicts better than "
        "random effects, with nominal coverage, from a clustering that the data clearly determine more than "
        "its prior does.",
        [
            _gain({}, at_least=GAIN, clear_by_mcse=CLEAR),
            _coverage({"method": "dp"}),
            _prior_dependence({}, CLEAR),
        ],
        any_cell=True,
    ),
    Claim(
        "meets_registered_rule",
        "There is a cell and target that meets MOD-11's primary rule as it was registered, with no allowance "
        "for the number of cells searched.",
        [
            _gain({}, at_least=GAIN, beyond_mcse=GAIN_MCSES),
            _coverage({"method": "dp"}),
            _prior_dependence({}),
        ],
        any_cell=True,
    ),
    *map(_predicts_better, (1.0, *TEMPERED_RATES)),
    Claim(
        "recovers_partition",
        "There is a cell where the DP mixture's partition is clearly nearer to the truth than to chance.",
        [_recovery({"centres": [2, 3]}, at_least=RECOVERY)],
        any_cell=True,
    ),
    Claim(
        "null_control",
        "In MOD-11's null cell, with one cluster, the DP mixture and random effects score alike, and both "
        "have nominal coverage.",
        [_gain(NULL_CELL, at_least=-GAIN, at_most=GAIN), _coverage(NULL_CELL | {"method": ["dp", "re"]})],
        control=True,
    ),
    Claim(
        "positive_control",
        "In MOD-11's positive cell, with three well-separated clusters, the data determine the DP mixture's "
        "clustering, and it predicts better.",
        [_prior_dependence(POSITIVE_CELL | ONCE), _gain(POSITIVE_CELL, at_least=GAIN)],
        control=True,
    ),
    Claim(
        "no_false_winner",
        "With one cluster there is nothing to find, and no cell shows the gain that the search asks for.",
        [_gain({"centres": 1}, below=GAIN)],
        control=True,
    ),
    Claim(
        "recovery_control",
        "Wherever the clusters are well separated, the DP mixture recovers them better than chance.",
        [_recovery({"D": LARGE}, above=0)],
        control=True,
    ),
]
