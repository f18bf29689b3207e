"""The study as registered, for whichever implementation of ML-NMR it measures."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from itcq import Pilot, Protocol, Study

from . import decision, design
from .decision import decide
from .figures import make_figures
from .prose import describe_methods, describe_network, listed, with_minus
from .tables import make_tables

SHARED_DEPARTURES = (
    "Random numbers for the networks come from NumPy, not R, so they differ from those of the protocol's "
    "own code.",
    f"The contrast is taken at x1 = {design.TARGET_X1} on the covariate's own scale. The protocol's code "
    "took it on the centred scale, whose origin is close to zero here.",
    "The protocol does not say which effects the positive control has: it uses fixed effects.",
    "The protocol does not say how a + cQ is fitted. It is weighted by the inverse square of each cell's "
    "mean, because timing noise is multiplicative and an unweighted intercept can come out negative.",
)
# These are the protocol's own departures from its author's first design, in its section 4.
AUTHORS_CUTS = (
    "The protocol itself leaves out a normal outcome, 10 covariates, 25 studies, survival fits beyond "
    f"S = {design.SAMPLED_SURVIVAL['S']}, integration error, a model of run time and a map of feasible fits. "
    "The follow-up sfw06-extended has these. Nor does it reproduce another project's production timings, "
    "compare Stan interfaces, or judge a programme of sensitivity analyses.",
    "The protocol itself measures user CPU on a shared machine, not elapsed time. Its fits are shorter than "
    "multinma's default of 4 chains of 2000 iterations, and omit multinma's check of the integration.",
    "The protocol itself made two choices after trial runs: one effect modifier and wider study means, since "
    "fuller models diverged; and the null control's band, since one timing gave a ratio of 0.86.",
)


def build_study(
    name: str,
    subject: str,
    *,
    run: Callable[[design.Cell, np.random.Generator], Any],
    prepare: Callable[[], Mapping[str, str] | None],
    files: Sequence[str | os.PathLike[str]],
    departures: Sequence[str],
) -> Study:
    """SFW-06 with `run` as its measurements. `subject` names what they measure, after 'In' in a sentence.

    `departures` are the subject's own, and are listed before those that every subject shares.
    """
    return Study(
        name,
        cells=design.CELLS,
        repeats=design.repeats,
        seed=design.SEED,
        run=run,
        decide=partial(decide, subject=subject),
        prepare=prepare,
        files=files,
        pilot=Pilot(design.PILOT_CELLS, design.PILOT_REPEATS),
        protocol=_protocol(subject),
        departures=[*departures, *SHARED_DEPARTURES, *AUTHORS_CUTS],
        timings=["t_grad", "gradients", "setup_cpu", "fit_cpu"],
        tables=make_tables,
        figures=make_figures,
    )


def _protocol(subject: str) -> Protocol:
    return Protocol(
        title="SFW-06: what limits the speed of ML-NMR",
        aims=(
            "Multilevel network meta-regression (ML-NMR) averages each aggregate arm's likelihood over Q "
            "integration points. The claim is that this arithmetic sets the cost of a fit. The refuting "
            "sentence is that the cost of an effective draw depends on the sampler's geometry instead, so "
            "that integration rows are the wrong measure of a problem's size. A verdict on cost belongs to "
            f"one implementation, here {subject}."
        ),
        design=f"{describe_network()} {_experiments()}",
        estimands=(
            "CPU per effective draw is t_grad times G. t_grad is the user CPU of one gradient of the log "
            "density. G is the number of leapfrog steps after warm-up for each bulk effective draw of the "
            f"contrast of B with A at x1 = {design.TARGET_X1}. Their elasticities in Q, e_g and e_G, are "
            "slopes of log on log, and add up to e_C. The switch point Q* = a / c, from t_grad = a + cQ, is "
            "where integration becomes half of a gradient."
        ),
        methods=describe_methods(design.TIMING_SECONDS),
        performance=_rules(),
    )


def _experiments() -> str:
    timed, fitted = (sum(cell["experiment"] == name for cell in design.CELLS) for name in ("E1", "E2"))
    first, last = design.ALL_POINTS
    return (
        f"E1 crosses the outcome, fixed or random effects, S of {listed(design.STUDIES)}, p of "
        f"{listed(design.COVARIATES)} and Q from {first} to {last}, and adds null cells with no regression: "
        f"{timed} cells of {design.REPEATS['E1']} repeats. E2 has {fitted} cells of {design.REPEATS['E2']} "
        f"repeats: {' and '.join(map(design.describe, design.PRIMARY))} at Q of "
        f"{listed(design.PRIMARY_POINTS)}; and {design.describe(design.SAMPLED_SURVIVAL)} at Q of "
        f"{listed(design.SURVIVAL_POINTS)}."
    )


def _rules() -> str:
    primary, (first, last), (low, high) = design.PRIMARY[0], design.ALL_POINTS, decision.SAME_COST
    return with_minus(
        f"Integration rows bind if e_C is at least {decision.ROWS_BIND} for both fixed and random effects in "
        f"the {primary['outcome']} cells with S = {primary['S']} and p = {primary['p']}. The claim is "
        f"refuted if both are at most {decision.REFUTED}, and otherwise the result is mixed. An e_G of "
        f"{decision.MORE_POINTS_BUY_MIXING} or less is the falsifier. Whole fits must scale within "
        f"{decision.FACTORIZATION_GAP} of e_C. The positive control needs an e_g of at least "
        f"{decision.LINEAR_SLOPE} in the largest survival cells, and the null control a ratio of {low} to "
        f"{high} between Q = {last} and Q = {first}. The same band tests whether S and Q matter only through "
        f"their product. Wherever Q* exceeds the default of {design.DEFAULT_POINTS}, the refuting sentence "
        "holds at the default, whatever e_C is. MCSEs come from the variation between a cell's repeats. With "
        "few of those an MCSE is itself rough, so intervals and near misses use t quantiles, with "
        "Satterthwaite's degrees of freedom."
    )
