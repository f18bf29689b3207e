"""A judged check in words."""

import math

from itcq.analysis.verdicts import UNDETERMINED, CellResult, JudgedCheck, JudgedFinding, Tally
from itcq.report.document import CheckLine
from itcq.rounding import MISSING, fixed, listed, places_against, significant, with_mcse
from itcq.stats.estimate import Z95
from itcq.study.rule import widened

_NAMED = 4  # cells in a sentence


def check_line(check: JudgedCheck) -> CheckLine:
    places = places_against(check.estimate, check.mcse, check.allowed)
    half = widened(Z95, check.value) * check.mcse
    exact = not check.n_cells and not check.mcse
    return CheckLine(
        name=check.name,
        estimate=fixed(check.estimate, places) if exact else with_mcse(check.estimate, check.mcse, places),
        interval=MISSING if exact else _interval(check, half, places),
        rule=check.rule,
        reps=_reps(check),
        result=check.result,
        value=check.estimate,
        half_width=half,
        allowed=check.allowed,
        cells=_cells(check, check.tally) if check.tally else "",
    )


def _interval(check: JudgedCheck, half: float, places: int) -> str:
    if not math.isfinite(check.estimate + half):
        return MISSING
    text = " to ".join(fixed(check.estimate + side * half, places) for side in (-1, 1))
    return text if check.df is None else f"{text} (t, {check.df:.0f} df)"


def _reps(check: JudgedCheck) -> str:
    if not check.n_registered:
        return MISSING
    if check.given is None:
        return f"{check.n:,} of {check.n_registered:,}"
    return f"{check.n:,} with {check.given}, in {check.n_run:,} of {check.n_registered:,}"


def where_met(finding: JudgedFinding) -> str:
    """For a claim with `any_cell` that has an outcome, where all its checks are met together."""
    searched = finding.any_cell
    if searched is None or finding.outcome == UNDETERMINED:
        return ""
    places = f"of the {searched.total:,} cells and estimands searched"
    if not searched.met:
        return (
            f"All its checks are met together in none {places}. The closest is {_inline(searched.shown_at)}."
        )
    names = listed(list(map(_inline, searched.met)), _NAMED)
    return f"All its checks are met together in {len(searched.met):,} {places}, the best first: {names}."


def where_shown(finding: JudgedFinding) -> str:
    """For a claim with `any_cell`, the one place from which the estimates of its checks come."""
    if finding.any_cell is None:
        return ""
    return f"These estimates are at {_inline(finding.any_cell.shown_at)}. Each count is of one check alone."


def _inline(name: str) -> str:
    """A cell's name for a list, in which semicolons part the entries."""
    return name.replace("; ", ", ")


def misses(check: JudgedCheck, tally: Tally) -> str:
    """How many estimates are outside the rule, beside how many chance would put there."""
    unit = "cells" if tally.total == check.n_cells and tally.cells != "pooled" else "estimates"
    if tally.outside and tally.cells != "any":
        text = f"not met in {tally.outside:,} of {tally.total:,} {unit}"
    else:
        text = f"met in {tally.total - tally.outside - tally.missing:,} of {tally.total:,} {unit}"
    if tally.missing:
        text += f", and {tally.missing:,} missing"
    if tally.expected_outside is not None:
        expected = significant(tally.expected_outside, 2) if tally.expected_outside >= 0.01 else "under 0.01"
        text += f"; for a method exactly at {tally.target:g}, chance alone would put {expected} outside"
        if tally.most_by_chance:
            text += f", and seldom over {tally.most_by_chance:,}"
    return text


def _cells(check: JudgedCheck, tally: Tally) -> str:
    def shown(cell: CellResult) -> str:
        places = places_against(cell.estimate, cell.mcse, check.allowed)
        return f"{with_mcse(cell.estimate, cell.mcse, places)} at {_inline(cell.name)}"

    counted = misses(check, tally)
    text = f"{counted[0].upper()}{counted[1:]}."
    named = [cell for cell in tally.worst if cell.passed == (tally.cells == "any")] or tally.worst[:1]
    if named:
        text += f" {'Best' if tally.cells == 'any' else 'Worst'}: {'; '.join(map(shown, named))}."
    return text
