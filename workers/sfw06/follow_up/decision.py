"""The claims of sfw06-extended. The first two span cells, so they need code."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from itcq import Check, Finding, stats

from ..decision import POOR_RHAT, processor_caveats
from ..design import DEFAULT_POINTS
from .cost import finished
from .design import COST_FACTOR, GRADIENT_FACTOR, POINTS, SHARE, TOLERANCE, rule_name
from .validation import held_out_costs, held_out_gradients, perfect_share

if TYPE_CHECKING:
    import pandas as pd


def decide(results: pd.DataFrame) -> list[Finding]:
    """Whether the map can be trusted, and then whether the default Q is enough."""
    rows = finished(results)
    gradients = gradient_model(rows)
    return [
        replace(cost_model(rows), rests_on=gradients.checks),
        gradients,
        default_points(),
        reference_control(),
    ]


def integration_error(rows: pd.DataFrame) -> stats.Estimate:
    """The root mean square of the shifts, in posterior SDs."""
    return stats.rmse(rows["shift"], 0)


def cost_model(rows: pd.DataFrame) -> Finding:
    """Whether the model predicts the cost of cells that it has not seen."""
    cells = held_out_costs(rows)
    check, facts = _held_out("E2", cells, COST_FACTOR)
    text = f"The predicted cost is {facts}"
    if len(judged := cells.dropna(subset="ratio")):
        if not math.isnan(best := perfect_share(rows, judged)):
            text += f", where the noise of their few fits would leave even the true cost at {best:.0%}"
        reached = np.exp(np.quantile(np.abs(np.log(judged["ratio"].to_numpy(float))), SHARE))
        text += f". {SHARE:.0%} of them are within a factor of {reached:.1f}"
    caveats = [*processor_caveats(rows), *_fit_caveats(rows, cells)]
    return Finding("cost_model", _outcome(check), f"{text}.", [check], caveats=caveats, title="Cost model")


def gradient_model(rows: pd.DataFrame) -> Finding:
    """Whether the model predicts a gradient's CPU, which is all that carries it to fits too long to run."""
    check, facts = _held_out("E1", held_out_gradients(rows), GRADIENT_FACTOR)
    text = f"The predicted CPU of a gradient is {facts}."
    return Finding("gradient_model", _outcome(check), text, [check], title="Gradient model")


def default_points() -> Finding:
    """Whether multinma's default Q keeps the integration error within the tolerance everywhere."""
    check = _within_tolerance(DEFAULT_POINTS)
    text = f"At the default Q = {DEFAULT_POINTS}, the largest integration error is {check.shown()} SD."
    text += " An E3 cell's own Q is that of its reference."
    return Finding("default_points", _outcome(check), text, [check], title="Default Q")


def reference_control() -> Finding:
    """Whether the largest rule and the reference agree, as both should with the exact integral."""
    check = _within_tolerance(POINTS[-1])
    text = f"At Q = {POINTS[-1]}, the largest difference from the reference is {check.shown()} SD."
    outcome = "passed" if check.passed else "failed"
    return Finding("reference_control", outcome, text, [check], control=True, title="Reference control")


def _within_tolerance(Q: int) -> Check:
    where = {"experiment": "E3", "method": rule_name(Q)}
    return Check("error", integration_error, where=where, at_most=TOLERANCE, label=f"Error at Q = {Q}")


def _held_out(experiment: str, cells: pd.DataFrame, factor: float) -> tuple[Check, str]:
    """The share of cells that are predicted within the factor, with a binomial MCSE over the cells.

    Only the reps of cells whose error is known count, so the finding is undetermined if many are unknown.
    """
    known = cells.dropna(subset="ratio")
    errors = np.abs(np.log(known["ratio"].to_numpy(float)))
    share, mcse, _ = stats.proportion(hits := errors <= math.log(factor))
    value = stats.Estimate(share, mcse, int(known["n_reps"].sum()), df=max(len(hits) - 1, 1))
    label = f"Share of held-out cells within a factor of {factor}"
    check = Check("share", value, at_least=SHARE, where={"experiment": experiment}, label=label)
    return check, f"within a factor of {factor} in {hits.sum()} of {len(hits)} held-out cells"


def _fit_caveats(rows: pd.DataFrame, cells: pd.DataFrame) -> list[str]:
    fits, caveats = cells["n_reps"].sum(), []
    if censored := cells["censored"].sum():
        caveats.append(
            f"{censored} of the {fits} fits hit the time limit, and enter the model as lower bounds."
        )
    if unknown := cells["ratio"].isna().sum():
        caveats.append(
            f"The error of the prediction is unknown in {unknown} of the {len(cells)} fitted cells."
        )
    if poor := (rows["rhat"] > POOR_RHAT).sum():
        caveats.append(
            f"R-hat exceeds {POOR_RHAT} in {poor} of the {fits} fits, so their cost is unreliable."
        )
    return caveats


def _outcome(check: Check) -> str:
    return "holds" if check.passed else "fails"
