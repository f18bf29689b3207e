"""From a pilot: the chance that a method exactly on target fails a check at the planned reps."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import numpy as np

from itcq.analysis.checks.chance import chances_outside
from itcq.analysis.checks.evaluator import Evaluator, matches, pool
from itcq.analysis.checks.evidence import Evidence, Part, Series
from itcq.stats import Estimate
from itcq.stats.names import PROPORTIONS
from itcq.study.cells import cell_key
from itcq.study.selection import alternatives


@dataclass(frozen=True)
class Forecast:
    """The full study's check will have this many `estimates`, of which chance puts some outside the rule."""

    target: float
    estimates: int
    expected_outside: float
    chance_of_failing: float


def forecast(evidence: Evidence, evaluator: Evaluator) -> Forecast | None:
    """None outside a pilot, or if the rule implies no target, or the pilot does not tell the precision."""
    check, target = evidence.check, evidence.target
    if evaluator.planned is None or not check.is_computed or target is None:
        return None
    if evidence.problem and evidence.n_cells:
        return None
    measured = [part for part in evidence.by_cell if part.value.n > 1]
    shares = check.versus is None and (check.value in PROPORTIONS or (bool(measured) and evidence.are_shares))
    shares &= 0 <= target <= 1
    parts = _planned_parts(
        evidence, evaluator, measured, math.sqrt(target * (1 - target)) if shares else None
    )
    if not parts:
        return None
    if check.cells == "pooled":
        parts, shares = list(pool(parts)), False
    each = chances_outside(check, target, [part.value for part in parts], shares=shares)
    if np.isnan(each).any():
        return None
    failing = each.prod() if check.cells == "any" else 1 - (1 - each).prod()
    return Forecast(target, len(parts), float(each.sum()), float(failing))


def _planned_parts(
    evidence: Evidence, evaluator: Evaluator, measured: list[Part], share_sd: float | None
) -> list[Part]:
    """The MCSE and n of each estimate at the planned reps. A cell that the pilot lacks gets typical ones."""
    check, planned, rows = evidence.check, evaluator.planned, evaluator.rows
    assert planned is not None
    # By series and cell: the share of tasks that give a value, and the SD of one value.
    seen: dict[Series, dict[str, tuple[float, float]]] = defaultdict(dict)
    for part in measured:
        (cell,), (_, mcse, n) = part.cells, part.value
        seen[part.series][cell_key(rows.cells[cell])] = n / rows.ended[cell], mcse * math.sqrt(n)
    typical = {series: tuple(map(median, zip(*own.values(), strict=True))) for series, own in seen.items()}
    needed = {
        (cell, series)
        for selection in alternatives(check.where)
        for wanted in evaluator.wanted(check, selection)
        for series in [each for each in seen if matches(each, wanted)] or [wanted]
        for cell in evaluator.full_selector.cells(selection)
    }
    keys, parts = list(planned.cells), []
    unseen = (1.0 if check.given is None else 0.0, math.nan)
    for cell, series in sorted(needed, key=str):
        key = keys[cell]
        usable, sd = seen.get(series, {}).get(key, typical.get(series, unseen))
        n = round(evaluator.planned_reps[key] * usable)
        mcse = (sd if share_sd is None else share_sd) / math.sqrt(n) if n else math.nan
        parts.append(Part(Estimate(math.nan, mcse, n), n, n, n, (cell,), series))
    return parts
