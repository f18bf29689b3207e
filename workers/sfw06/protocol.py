"""The study as registered, for whichever implementation of ML-NMR it measures."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from itcq import Pilot, Protocol, Study

from . import design
from .decision import decide
from .figures import make_figures
from .tables import make_tables

SHARED_DEPARTURES = (
    "Random numbers for the networks come from NumPy, not R, so they differ from those of the protocol's "
    "own code.",
    "The contrast is taken at x1 = 0.5 on the covariate's own scale. The protocol's code took it on the "
    "centred scale, whose origin is close to zero here.",
    "The protocol does not say which effects the positive control has: it uses fixed effects.",
    "The protocol does not say how a + cQ is fitted. It is weighted by the inverse square of each cell's "
    "mean, because timing noise is multiplicative and an unweighted intercept can come out negative.",
    "Not a departure, but the protocol made two choices after trial runs: one effect modifier and wider "
    "study means, since fuller models diverged; and the null control's band, since one timing gave a ratio "
    "of 0.86.",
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
        departures=[*departures, *SHARED_DEPARTURES],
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
        design=(
            "Each task simulates a network: one study of P against A with individual data and 200 people an "
            "arm, and S studies of P against B with 100 an arm that report only summaries of their "
            "covariates. The p covariates are independent normals with SD 1, whose mean is 0 in the first "
            "study and spaced evenly from −1 to 1 over the others. The linear predictor is −0.5 plus 0.3 "
            "times their sum, plus −0.3 + 0.2 x1 on A or −0.5 + 0.3 x1 on B. Outcomes are binary with a "
            "logit link, or Weibull times of shape 1.3 censored uniformly between 5 and 40. E1 crosses the "
            "outcome, fixed or random effects, S of 4 or 16, p of 2 or 5 and Q from 32 to 512, and adds two "
            "null cells with no regression: 82 cells of 5 repeats. E2 has 8 cells of 3 repeats: binomial, S "
            "= 16, p = 2 at Q = 32, 128 and 512 with both kinds of effects, and fixed-effect survival, S = "
            "4, p = 2 at Q = 32 and 128."
        ),
        estimands=(
            "CPU per effective draw is t_grad times G. t_grad is the user CPU of one gradient of the log "
            "density. G is the number of leapfrog steps after warm-up for each bulk effective draw of the "
            "contrast of B with A at x1 = 0.5. Their elasticities in Q, e_g and e_G, are slopes of log on "
            "log, and add up to e_C. The switch point Q* = a / c, from t_grad = a + cQ, is where "
            "integration becomes half of a gradient."
        ),
        methods=(
            "The regression has all p covariates, and x1 modifies each treatment's effect. Survival has "
            "proportional hazards and a cubic M-spline baseline for each study, with 7 internal knots. The "
            "points come from a Sobol' sequence. E1 repeats the gradient at one point near the origin until "
            "it has used at least 1 CPU second. E2 runs 2 chains of NUTS in turn, each with 500 warm-up and "
            "500 kept draws, at a target acceptance of 0.8 for fixed effects and 0.95 for random effects."
        ),
        performance=(
            "Integration rows bind if e_C is at least 0.7 for both fixed and random effects in the binomial "
            "cells with S = 16 and p = 2. The claim is refuted if both are at most 0.3, and otherwise the "
            "result is mixed. An e_G of −0.2 or less is the falsifier. Whole fits must scale within 0.2 of "
            "e_C. The positive control needs an e_g of at least 0.85 in the largest survival cells, and the "
            "null control a ratio of 0.8 to 1.25 between Q = 512 and Q = 32. The same band tests whether S "
            "and Q matter only through their product. Wherever Q* exceeds the default of 64, the refuting "
            "sentence holds at the default, whatever e_C is. MCSEs come from the variation between a cell's "
            "repeats. With 3 or 5 of those an MCSE is itself rough, and intervals of ±1.96 MCSE are too "
            "narrow."
        ),
    )
