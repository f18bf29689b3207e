"""The registered decision rules."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from itcq import Check, Finding
from itcq.stats import Estimate

from . import random_effects
from .data import TARGET_COVARIATE, generate
from .design import (
    COVERAGE,
    GAIN,
    GAIN_MCSES,
    NULL_CONTROL,
    POSITIVE_CONTROL,
    PRIMARY,
    PRIOR_DEPENDENCE,
    SEED,
    SHIFT,
    TEMPERED,
    TEMPERING,
)
from .gaussian import moments
from .measures import Measures

if TYPE_CHECKING:
    import pandas as pd

ROUNDING = 1e-8  # What the flat control allows, since it is exact.

NAMES = {"re": "random effects", "t": "t", "dp": "DP"}


def decide(results: pd.DataFrame) -> list[Finding]:
    """Return the six findings, the primary first."""
    in_primary = Measures(results, PRIMARY)
    return [
        primary(in_primary),
        comparator(in_primary),
        null_control(Measures(results, NULL_CONTROL)),
        positive_control(Measures(results, POSITIVE_CONTROL)),
        flat_tempering(),
        tempering([Measures(results, cell) for cell in TEMPERING]),
    ]


def primary(measures: Measures) -> Finding:
    """Does the DP predict better than random effects, from a partition that the data choose?"""
    gain, coverage = _gain(measures, GAIN, beyond_mcse=GAIN_MCSES), _coverage("coverage", measures, "dp")
    ratio = _prior_dependence(measures)
    if gain.passed and coverage.passed and ratio.passed:
        outcome = "established"
        text = (
            "The DP mixture predicts the target better than random effects, with nominal coverage and "
            "a clustering that the data mostly determine."
        )
    # R = 0.5 belongs to both sides, so this is not the negation of `ratio`.
    elif not gain.passed and Check("R", ratio.value, at_least=PRIOR_DEPENDENCE).passed:
        outcome = "refuted"
        text = (
            f"With {PRIMARY['J']} studies the DP mixture shows no established gain over random effects, and "
            "its clustering largely restates its prior."
        )
    else:
        outcome = "mixed"
        clauses = [
            f"the DP mixture's gain over random effects is {'' if gain.passed else 'not '}established",
            f"its predictive coverage is {_side(coverage)}",
            f"its clustering mostly follows {'the data' if ratio.passed else 'its prior'}",
        ]
        text = "The claim is neither established nor refuted: {}, {}, and {}.".format(*clauses)
    return _finding("primary", "DP mixture against random effects", outcome, text, [gain, coverage, ratio])


def comparator(measures: Measures) -> Finding:
    """Does the simpler heavy-tailed model do as well as the DP?"""
    gap = Check("t_gap", measures.t_gap(), at_least=-GAIN, where=measures.cell, label="Log score, t less DP")
    coverage = _coverage("coverage", measures, "t")
    if gap.passed and coverage.passed:
        outcome = "recommend_t"
        text = f"The t model is recommended: it scores at most {GAIN} below the DP, with nominal coverage."
    else:
        outcome = "no_recommendation"
        faults = {
            f"it scores more than {GAIN} below the DP": gap,
            f"its predictive coverage is {_side(coverage)}": coverage,
        }
        text = f"The t model is not recommended: {_failures(faults)}."
    return _finding("comparator", "Heavy-tailed comparator", outcome, text, [gap, coverage])


def null_control(measures: Measures) -> Finding:
    """Do the DP and random effects agree, and cover, when there is one cluster?"""
    dp, re = _coverage("coverage_dp", measures, "dp"), _coverage("coverage_re", measures, "re")
    faults = {
        f"the two log scores differ by more than {GAIN}": _gain(measures, -GAIN, at_most=GAIN),
        f"the DP's predictive coverage is {_side(dp)}": dp,
        f"random effects' predictive coverage is {_side(re)}": re,
    }
    passed = "With one cluster the DP and random effects score alike, and both have nominal coverage."
    return _control("null_control", "Null control", faults, passed, "With one cluster")


def positive_control(measures: Measures) -> Finding:
    """Does the DP win where the clusters are plainest?"""
    faults = {
        "its clustering mostly follows its prior": _prior_dependence(measures),
        f"it gains less than {GAIN} over random effects": _gain(measures, GAIN),
    }
    passed = "With well-separated clusters the data determine the DP's clustering, and it predicts better."
    failed = "The DP mixture has no regime in this design: even with well-separated clusters"
    return _control("positive_control", "Positive control", faults, passed, failed)


def flat_tempering() -> Finding:
    """With a flat prior and tau = 0, does tempering keep the mean and double the variance?"""
    data = generate(TEMPERING[0], np.random.default_rng(SEED))
    fits = [random_effects.posterior(data, eta, np.zeros(1), prior_precision=0)[1] for eta in (1, TEMPERED)]
    (mean, variance), (new_mean, new_variance) = (moments(fit, 1.0, TARGET_COVARIATE) for fit in fits)
    shift = Estimate((abs(new_mean - mean) / np.sqrt(variance)).item(), 0.0, 0)
    ratio = Estimate((new_variance / variance).item(), 0.0, 0)
    faults = {
        "tempering moves the mean": Check("shift", shift, at_most=ROUNDING, where=[], label="Shift in SDs"),
        "the variance does not double": Check(
            "variance_ratio",
            ratio,
            at_least=1 / TEMPERED - ROUNDING,
            at_most=1 / TEMPERED + ROUNDING,
            where=[],
            label="Variance ratio",
        ),
    }
    passed = "In a flat Gaussian model, tempering keeps the mean and doubles the variance."
    return _control("flat_tempering", "Flat-model control", faults, passed, "In a flat Gaussian model")


def tempering(cells: list[Measures]) -> Finding:
    """Does tempering move the random-effects estimate, and not only widen it?"""
    by_level = {measures.cell["heterogeneity"]: measures for measures in cells}
    checks = [
        Check(
            f"shift_{level}",
            each.shift("re", "re_tempered"),
            at_least=SHIFT,
            where=each.cell,
            label=f"Median shift, {level}",
        )
        for level, each in by_level.items()
    ]
    moved = [level for level, check in zip(by_level, checks, strict=True) if check.passed]
    if len(moved) == len(checks):
        outcome, amount = "material", f"materially, by {SHIFT} SD or more at every level of heterogeneity"
    elif not moved:
        outcome, amount = (
            "immaterial",
            f"immaterially, by less than {SHIFT} SD at every level of heterogeneity",
        )
    else:
        outcome, amount = (
            "mixed",
            f"by {SHIFT} SD or more only where heterogeneity is {' or '.join(map(repr, moved))}",
        )
    studies, ipd = TEMPERING[0]["J"], TEMPERING[0]["ipd"]
    text = f"With {studies} studies, {ipd} with IPD, tempering moves the random-effects estimate {amount}."
    return _finding("tempering", "Tempering", outcome, text, checks)


def _gain(
    measures: Measures, at_least: float, *, at_most: float | None = None, beyond_mcse: float | None = None
) -> Check:
    return Check(
        "gain",
        measures.gain(),
        at_least=at_least,
        at_most=at_most,
        beyond_mcse=beyond_mcse,
        where=measures.cell,
        label="Log-score gain of the DP",
    )


def _coverage(id: str, measures: Measures, method: str) -> Check:
    low, high = COVERAGE
    label = f"Predictive coverage, {NAMES[method]}"
    return Check(id, measures.coverage(method), at_least=low, at_most=high, where=measures.cell, label=label)


def _side(coverage: Check) -> str:
    if coverage.passed:
        return "nominal"
    return f"below {COVERAGE[0]}" if coverage.value.estimate < COVERAGE[0] else f"above {COVERAGE[1]}"


def _prior_dependence(measures: Measures) -> Check:
    ratio = measures.prior_dependence()
    return Check("R", ratio, at_most=PRIOR_DEPENDENCE, where=measures.cell, label="Prior dependence R")


def _failures(faults: dict[str, Check]) -> str:
    failures = [fault for fault, check in faults.items() if not check.passed]
    return ", ".join([*failures[:-2], ", and ".join(failures[-2:])])


def _control(id: str, title: str, faults: dict[str, Check], passed: str, failed: str) -> Finding:
    """A control passes when every check does. `faults` has each check under the words for its failure."""
    failures = _failures(faults)
    outcome, text = ("failed", f"{failed}, {failures}.") if failures else ("passed", passed)
    return _finding(id, title, outcome, text, list(faults.values()), control=True)


def _finding(
    id: str, title: str, outcome: str, text: str, checks: list[Check], control: bool = False
) -> Finding:
    # A check with no estimate does not pass, which must not be read as evidence against.
    if any(math.isnan(check.value.estimate) for check in checks):
        outcome, text = "undetermined", "No conclusion is drawn: a check has no results."
    return Finding(id, outcome, text, checks, control=control, title=title)
