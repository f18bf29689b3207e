"""The registered decision rules of SFW-06."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from itcq import Check, Finding, Study

from . import design
from .design import DEFAULT_POINTS, describe
from .estimates import Elasticities, cells_of, cost_line, elasticities, finished, ratio, select, slope

if TYPE_CHECKING:
    import pandas as pd

ROWS_BIND = 0.7
REFUTED = 0.3
MORE_POINTS_BUY_MIXING = -0.2
FACTORIZATION_GAP = 0.2
LINEAR_SLOPE = 0.85
LARGEST_ROWS = (128, 512)
SAME_COST = (0.8, 1.25)
POOR_RHAT = 1.05  # Not registered: it raises a caveat, and changes no outcome.

SWITCH_POINT_WARNING = "The switch points rest on a linear cost model, which the positive control rejected."

Primary = Sequence[tuple[design.Cell, Elasticities]]


def decide(results: pd.DataFrame, subject: str) -> list[Finding]:
    """The verdict on `subject`, the implementation that was measured, and then the other findings."""
    rows = finished(results)
    primary = [(configuration, elasticities(rows, configuration)) for configuration in design.PRIMARY]
    mixing = falsifier(primary)
    default = default_comparator(rows, subject)
    # These two pool many timings with few fits, so the fits must also suffice by themselves.
    findings = [
        replace(
            verdict(primary, subject),
            rests_on=mixing.checks,
            caveats=[*default_caveats(default), *processor_caveats(rows), *mixing_caveats(rows)],
        ),
        mixing,
        replace(factorization(primary), rests_on=mixing.checks),
        positive_control(rows),
        null_control(rows),
        default,
        product_sufficiency(rows),
    ]
    return [_unless_incomplete(finding) for finding in findings]


def verdict(primary: Primary, subject: str) -> Finding:
    """Whether the cost of an effective draw follows Q, under both fixed and random effects."""
    bind, refute = [], []
    for configuration, slopes in primary:
        name, where = configuration["effects"], cells_of(["E1", "E2"], configuration)
        label = f"e_C, {name} effects"
        bind.append(
            Check(f"e_C_{name}", slopes.e_C, at_least=ROWS_BIND, where=where, label=f"{label} (claim)")
        )
        refute.append(
            Check(
                f"e_C_{name}_refutes", slopes.e_C, at_most=REFUTED, where=where, label=f"{label} (refutation)"
            )
        )
    if all(check.passed for check in bind):
        outcome, meaning = "rows_bind", "integration rows bind the cost of an effective draw"
    elif all(check.passed for check in refute):
        outcome, meaning = (
            "refuted",
            "sampler geometry, not integration, governs the cost of an effective draw",
        )
    else:
        outcome, meaning = "mixed", "neither the claim that integration rows bind nor its refutation holds"
    text = f"In {subject}, {meaning}: the elasticity in Q is {_by_effects(bind, REFUTED)}."
    return Finding("primary", outcome, text, [*bind, *refute], title="Where the cost binds")


def default_caveats(default: Finding) -> list[str]:
    """Where the refuting sentence holds at the default Q, which the protocol sets against any verdict."""
    enough = Study.min_complete * design.REPEATS["E1"] * len(design.POINTS)
    is_measured = all(check.value.n >= enough for check in default.checks)
    return [default.text] if is_measured and default.outcome != "none" else []


def processor_caveats(rows: pd.DataFrame) -> list[str]:
    """A warning if the timings come from more than one model of processor."""
    tasks = rows["processor"].value_counts().sort_index()
    if len(tasks) < 2:
        return []
    models = "; ".join(f"{count} on {model}" for model, count in tasks.items())
    return [
        f"Timings from different processors are not comparable, and these tasks ran on several: {models}."
    ]


def mixing_caveats(rows: pd.DataFrame) -> list[str]:
    """A warning if a fit behind the verdict mixed poorly. It is kept, and can dominate e_G."""
    rhat = select(rows, {"experiment": "E2", "outcome": "binomial"})["rhat"]
    if not (poor := (rhat > POOR_RHAT).sum()):
        return []
    return [
        f"R-hat exceeds {POOR_RHAT} in {poor} of the {len(rhat)} fits behind e_G, so their G is unreliable."
    ]


def falsifier(primary: Primary) -> Finding:
    """Whether more points buy better mixing, under either kind of effects."""
    checks = [
        Check(
            f"e_G_{configuration['effects']}",
            slopes.e_G,
            at_most=MORE_POINTS_BUY_MIXING,
            where=cells_of("E2", configuration),
            label=f"e_G, {configuration['effects']} effects",
        )
        for configuration, slopes in primary
    ]
    outcome, verb = ("triggered", "buy") if any(c.passed for c in checks) else ("not_triggered", "do not buy")
    text = f"More points {verb} better mixing: the elasticity of G is {_by_effects(checks)}."
    return Finding("falsifier", outcome, text, checks, title="Falsifier")


def factorization(primary: Primary) -> Finding:
    """Whether whole fits scale as the product of the two experiments says that they should."""
    checks = [
        Check(
            f"gap_{configuration['effects']}",
            slopes.gap,
            at_least=-FACTORIZATION_GAP,
            at_most=FACTORIZATION_GAP,
            where=cells_of(["E1", "E2"], configuration),
            label=f"Whole-fit elasticity less e_C, {configuration['effects']} effects",
        )
        for configuration, slopes in primary
    ]
    facts = f"The elasticity of whole-fit CPU per effective draw differs from e_C by {_by_effects(checks)}"
    meanings = "t_grad times G describes a whole fit", "t_grad times G does not describe a whole fit"
    return _control("factorization", "Factorization", checks, facts, meanings)


def positive_control(rows: pd.DataFrame) -> Finding:
    """Whether the cost is nearly proportional to Q where the rows are most numerous."""
    value = slope(rows, "t_grad", design.POSITIVE_CONTROL, LARGEST_ROWS)
    where = cells_of("E1", design.POSITIVE_CONTROL, LARGEST_ROWS)
    check = Check("slope", value, at_least=LINEAR_SLOPE, where=where, label="Slope of log t_grad on log Q")
    facts = f"In the largest survival networks the elasticity of t_grad is {check.shown()}"
    meanings = "the linear cost model stands", "the linear cost model is wrong"
    return _control("positive_control", "Positive control", [check], facts, meanings)


def linear_cost_rejected(rows: pd.DataFrame) -> bool:
    """Whether the positive control was measured, and failed."""
    return _unless_incomplete(positive_control(rows)).outcome == "failed"


def null_control(rows: pd.DataFrame) -> Finding:
    """Whether Q leaves the cost alone in a model that integrates nothing."""
    few, many = design.ALL_POINTS
    cells = ({**design.NULL_CONTROL, "Q": Q} for Q in (many, few))
    check = _same_cost("ratio", f"t_grad at Q={many} over Q={few}", rows, *cells)
    facts = f"With no regression, {many // few} times the points take {check.shown()} times as long"
    meanings = "the harness measures the model", "the harness measures something other than the model"
    return _control("null_control", "Null control", [check], facts, meanings)


def default_comparator(rows: pd.DataFrame, subject: str) -> Finding:
    """In which binomial configurations the switch point lies beyond the default Q."""
    checks = [
        Check(
            "margin_{effects}_S{S}_p{p}".format_map(configuration),
            cost_line(rows, configuration).margin_at_default,
            above=0,
            where=cells_of("E1", configuration),
            label=f"{describe(configuration)}: a − {DEFAULT_POINTS}c in µs",
        )
        for configuration in design.CONFIGURATIONS
        if configuration["outcome"] == "binomial"
    ]
    names = [check.label.partition(":")[0] for check in checks if check.passed]
    text = (
        f"In {subject} at the default Q = {DEFAULT_POINTS}, integration is under half of a gradient in "
        f"{len(names)} of the {len(checks)} binomial configurations"
    )
    text += f", so the refuting sentence holds there whatever e_C is: {'; '.join(names)}." if names else "."
    caveats = [SWITCH_POINT_WARNING] if linear_cost_rejected(rows) else []
    return Finding("default_comparator", _share(checks), text, checks, caveats=caveats, title="Default Q")


def product_sufficiency(rows: pd.DataFrame) -> Finding:
    """Whether more points cost as much as that many times more studies."""
    few, many = design.STUDIES
    times = many // few
    checks = [
        _same_cost(
            "{outcome}_{effects}_p{p}_Q{Q}".format(**configuration, Q=Q),
            "{outcome} {effects} p={p}".format_map(configuration)
            + f": S={few} Q={times * Q} over S={many} Q={Q}",
            rows,
            {**configuration, "S": few, "Q": times * Q},
            {**configuration, "Q": Q},
        )
        for configuration in design.CONFIGURATIONS
        if configuration["S"] == many
        for Q in design.POINTS
        if times * Q in design.POINTS
    ]
    text = (
        f"A gradient costs about the same in {sum(check.passed for check in checks)} of the {len(checks)} "
        "pairs of cells that have equal rows."
    )
    return Finding("product_sufficiency", _share(checks), text, checks, title="Product sufficiency")


def _same_cost(name: str, label: str, rows: pd.DataFrame, top: design.Cell, bottom: design.Cell) -> Check:
    cells = [{"experiment": "E1", **cell} for cell in (top, bottom)]
    value = ratio(*(select(rows, cell)["t_grad"] for cell in cells))
    return Check(name, value, at_least=SAME_COST[0], at_most=SAME_COST[1], where=cells, label=label)


def _control(name: str, title: str, checks: list[Check], facts: str, meanings: tuple[str, str]) -> Finding:
    outcome, meaning = ("passed", meanings[0]) if all(c.passed for c in checks) else ("failed", meanings[1])
    return Finding(name, outcome, f"{facts}: {meaning}.", checks, control=True, title=title)


def _share(checks: Sequence[Check]) -> str:
    return {0: "none", len(checks): "all"}.get(sum(check.passed for check in checks), "some")


def _by_effects(checks: Sequence[Check], *thresholds: float) -> str:
    fixed, random = (check.shown(2, *thresholds) for check in checks)
    return f"{fixed} with fixed effects and {random} with random effects"


def _unless_incomplete(finding: Finding) -> Finding:
    """A check with no estimate has not failed, so no outcome may rest on it."""
    measured = [check for check in finding.checks if not math.isnan(check.value.estimate)]
    if len(measured) == len(finding.checks):
        return finding
    text = f"No conclusion is drawn: {len(measured)} of its {len(finding.checks)} checks have an estimate."
    return replace(finding, outcome="undetermined", text=text, checks=measured)
