"""A study's findings held against what it registered: no outcome stands on too few reps."""

import math
from dataclasses import replace

from itcq.analysis.checks.evaluator import Evaluator
from itcq.analysis.checks.evidence import Evidence, Part
from itcq.analysis.checks.forecast import forecast
from itcq.analysis.checks.search import InOnePlace, Place, Search
from itcq.analysis.verdicts import (
    UNDETERMINED,
    CellResult,
    JudgedCheck,
    JudgedFinding,
    Searched,
    Tally,
    no_conclusion,
)
from itcq.study.claims import Claim
from itcq.study.findings import Check, Finding
from itcq.study.rule import FEW, degrees_of_freedom, span

_LEAST_GIVEN = 30  # reps in which the condition of a check is true
_WORST = 3  # cells that a check names


class Judge:
    """Gives each finding its outcome, or the reason why it can have none."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, rows = evaluator, evaluator.rows
        self._done, self._total = rows.tasks["done"], sum(rows.tasks.values())
        self._no_results = bool(rows.failed.all())
        self._minimum = rows.about.min_complete

    def claim(self, claim: Claim) -> JudgedFinding:
        own = list(map(self._evaluator.evidence, claim.checks))
        if not claim.any_cell or any(each.problem for each in own):
            return self._claim(claim, own)
        search = Search(own)
        if not search.places:
            return JudgedFinding.undetermined(claim, "its checks share no cell and estimand")
        met, best = list(map(self._describe, search.met)), self._describe(search.places[0])
        return replace(
            self._claim(claim, search.evidence()), any_cell=Searched(len(search.places), met, best)
        )

    def _describe(self, place: Place) -> str:
        names = self._evaluator.rows.describe(place.cell), place.estimand
        return "; ".join(filter(None, names)) or "the only cell"

    def _claim(self, claim: Claim, own: list[Evidence]) -> JudgedFinding:
        if all(each.passed for each in own):
            outcome, text = "passed" if claim.control else "holds", claim.text
        else:  # The author's sentence by itself would state what was not found.
            outcome, text = "failed" if claim.control else "fails", f"This does not hold: “{claim.text}”"
        return self._finding(Finding(claim.id, outcome, text, control=claim.control), own)

    def finding(self, finding: Finding) -> JudgedFinding:
        return self._finding(finding, list(map(self._evaluator.evidence, finding.checks)))

    def _finding(self, finding: Finding, own: list[Evidence]) -> JudgedFinding:
        needed = [*own, *map(self._evaluator.evidence, finding.rests_on)]
        shortfall, reason = self._shortfall(needed, has_checks=bool(own))
        problems = [f"{_name(each.check)} {self._problem(each)}" for each in needed if each.problem]
        gaps = [gap for each in needed if (gap := self._gap(each))]
        if self._no_results:
            reason = "no task has a result"
        elif problems or gaps:
            reason = problems[0] if problems else reason or gaps[0]
        caveats = [finding.caveats] if isinstance(finding.caveats, str) else list(map(str, finding.caveats))
        return JudgedFinding(
            id=str(finding.id),
            outcome=UNDETERMINED if reason else str(finding.outcome),
            text=no_conclusion(reason) if reason else str(finding.text),
            checks=list(map(self._check, own)),
            shortfall=shortfall,
            control=bool(finding.control),
            caveats=[*caveats, *(f"{_name(each.check)} {each.caveat}" for each in own if each.caveat)],
            title=str(finding.title),
        )

    def _shortfall(self, needed: list[Evidence], *, has_checks: bool) -> tuple[str, str]:
        """The reps that are lacking, in words; and the same as a reason, if they are too many."""
        short = [(each, part) for each in needed for part in each.by_cell if part.run < part.registered]
        if short:
            shares = [part.run / part.registered for _, part in short]
            evidence, part = short[shares.index(min(shares))]
            having, wanted = part.run, part.registered
            text = f"{self._place(evidence, part)} has {having:,} of its {wanted:,} registered reps"
            if len(short) > 1:
                text += f", and {len(short) - 1:,} more fall short"
            hint = self._hint(evidence, part) if self._done == self._total else ""
        elif not has_checks and self._done < self._total:
            having, wanted, hint = self._done, self._total, ""
            text = f"{having:,} of {wanted:,} registered tasks are done"
        else:
            return "", ""
        if self._enough(having, wanted):
            return text, ""
        return text, f"{text}; the minimum is {100 * self._minimum:g}%" + (f" ({hint})" if hint else "")

    def _hint(self, evidence: Evidence, part: Part) -> str:
        """Why a check may lack reps although every task is done."""
        if part.run:
            return evidence.hint
        if evidence.check.is_computed:
            return "if a method or a cell is not meant to give it, leave that out with `where`"
        return "do its rows exist? Look at the spelling of methods and levels"

    def _problem(self, evidence: Evidence) -> str:
        """A check with its own Estimate may list levels that no cell has, so long as it selects some cell."""
        if not evidence.n_cells and not evidence.check.is_computed:
            for mistake in self._evaluator.full_selector.mistakes(evidence.check.where):
                return f"{evidence.problem}: it {mistake}"
        return evidence.problem

    def _gap(self, evidence: Evidence) -> str:
        """Why a check has no result although it has its reps."""
        check = evidence.check
        for part in evidence.by_cell:
            if check.given is not None and part.used < _LEAST_GIVEN:
                return (
                    f"{self._place(evidence, part)} has {part.used:,} reps in which {check.given} is true; "
                    f"the minimum is {_LEAST_GIVEN}"
                )
            if math.isnan(part.value.estimate):
                return f"{self._place(evidence, part)} has no estimate"
            if check.uses_mcse and not math.isfinite(part.value.mcse):
                return f"{self._place(evidence, part)} has no MCSE"
        return ""

    def _place(self, evidence: Evidence, part: Part) -> str:
        place = self._evaluator.describe(part) if len(evidence.by_cell) > 1 else ""
        return f"{_name(evidence.check)} ({place})" if place else _name(evidence.check)

    def _enough(self, n: int, registered: int) -> bool:
        return n >= self._minimum * registered * (1 - 1e-12)  # 0.07 * 100 is just above 7.

    def _check(self, evidence: Evidence) -> JudgedCheck:
        check, value = evidence.check, evidence.value
        used, run, registered = evidence.reps
        df = degrees_of_freedom(value)
        by_mcse = [limit for limit in check.target_limits(value) if math.isfinite(limit.value)]
        complete = all(self._enough(part.run, part.registered) for part in evidence.by_cell)
        return JudgedCheck(
            id=str(check.id),
            estimate=float(value.estimate),
            mcse=float(value.mcse),
            n=used,
            n_registered=registered,
            rule=check.rule,
            passed=evidence.passed,
            near=evidence.near,
            sufficient=complete and not evidence.problem and not self._gap(evidence),
            n_cells=evidence.n_cells,
            allowed=span([*check.fixed_limits, *by_mcse]),
            label=str(check.label),
            df=float(df) if df < FEW and value.mcse > 0 else None,
            given=check.given,
            n_run=run,
            tally=self._tally(evidence) if len(evidence.parts) > 1 else None,
            # One check's chance of failing says nothing of whether all will be met together.
            forecast=None if isinstance(evidence, InOnePlace) else forecast(evidence, self._evaluator),
        )

    def _tally(self, evidence: Evidence) -> Tally:
        chance = evidence.chance
        present = [part for part in evidence.ranked if not math.isnan(part.value.estimate)]
        missing = len(evidence.parts) - len(present)
        return Tally(
            cells=evidence.check.cells,
            total=len(evidence.parts),
            outside=len(evidence.outside) - missing,
            missing=missing,
            target=evidence.target,
            expected_outside=chance.expected if chance else None,
            most_by_chance=chance.most if chance else None,
            largest_mcse=max((p.value.mcse for p in present if p.value.mcse < math.inf), default=0.0),
            worst=[
                CellResult(
                    self._evaluator.describe(part),
                    float(part.value.estimate),
                    float(part.value.mcse),
                    part.used,
                    evidence.meets(part),
                )
                for part in present[:_WORST]
            ],
        )


def _name(check: Check) -> str:
    return str(check.label or check.id)
