"""A study's findings held against what it registered: no outcome stands on too few reps."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from itcq.store.stored_study import StoredStudy
from itcq.study.findings import Check, Finding

UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class JudgedCheck:
    """A check as JSON shows it. `allowed` is the range within its thresholds."""

    id: str
    estimate: float
    mcse: float
    n: int
    n_registered: int
    rule: str
    passed: bool
    near: bool
    sufficient: bool
    n_cells: int
    allowed: tuple[float, float]
    label: str

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        numbers = {
            name: float("nan" if stored[name] is None else stored[name]) for name in ("estimate", "mcse")
        }
        return cls(**{**stored, **numbers, "allowed": tuple(map(float, stored["allowed"]))})

    @property
    def name(self) -> str:
        return self.label or self.id

    @property
    def result(self) -> str:
        if not self.sufficient:
            return UNDETERMINED
        if self.near:
            return "narrow pass" if self.passed else "near miss"
        return "met" if self.passed else "not met"


@dataclass(frozen=True)
class JudgedFinding:
    """A finding as JSON shows it. `shortfall` is empty when every check had all its reps."""

    id: str
    outcome: str
    text: str
    checks: list[JudgedCheck]
    shortfall: str
    control: bool
    caveats: list[str]
    title: str

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "checks": [JudgedCheck.from_json(check) for check in stored["checks"]]})

    @property
    def name(self) -> str:
        return self.title or self.id


class Judge:
    """Knows how many reps a study registered for any selection of its cells."""

    def __init__(self, record: StoredStudy) -> None:
        self._cells, self._tasks = record.cells, record.tasks
        self._factors, self._is_pilot = record.factors, record.registration.description.pilot
        self._no_results = record.results["error"].notna().all()
        self._minimum: float = record.registration.description.about.min_complete
        self._with_level: dict[tuple[str, Any], set[int]] = defaultdict(set)
        for number, cell in enumerate(record.cells):
            for level in cell.values.items():
                self._with_level[level].add(number)

    def finding(self, finding: Finding) -> JudgedFinding:
        checks = [self._check(check) for check in finding.checks]
        done, total = self._tasks["done"], sum(self._tasks.values())
        needed = [*checks, *map(self._check, finding.rests_on)]
        short = sorted((c for c in needed if c.n < c.n_registered), key=lambda c: c.n / c.n_registered)
        least = (short[0].n, short[0].n_registered) if short else (done, total)
        if short:
            shortfall = f"{short[0].name} has {short[0].n:,} of its {short[0].n_registered:,} registered reps"
            shortfall += f", and {len(short) - 1:,} more fall short" * (len(short) > 1)
        else:
            shortfall = f"{done:,} of {total:,} registered tasks are done" * (not checks and done < total)

        reason = ""
        if self._no_results:
            reason = "no task has a result"
        elif shortfall and not self._enough(*least):
            reason = f"{shortfall}; the minimum is {100 * self._minimum:g}%"
            if short and done == total:
                reason += self._hint(short[0], finding)
        elif lacking := [check for check in needed if not check.sufficient]:
            cause = "draws on no cell of this design" if not lacking[0].n_cells else "has no estimate"
            reason = f"{lacking[0].name} {cause}"
            if not lacking[0].n_cells and not self._is_pilot:
                reason += f" (`where` takes exact levels of the factors: {', '.join(self._factors)})"
        caveats = [finding.caveats] if isinstance(finding.caveats, str) else list(map(str, finding.caveats))
        caveats += [
            f"{check.name} uses {check.n:,} values from {check.n_registered:,} registered reps. If it pools "
            "methods or cells by mistake, its MCSE is too small."
            for check in checks
            if 0 < check.n_registered < check.n
        ]
        return JudgedFinding(
            id=str(finding.id),
            outcome=UNDETERMINED if reason else str(finding.outcome),
            text=f"No conclusion is drawn: {reason}." if reason else str(finding.text),
            checks=checks,
            shortfall=shortfall,
            control=bool(finding.control),
            caveats=caveats,
            title=str(finding.title),
        )

    def _hint(self, short: JudgedCheck, finding: Finding) -> str:
        """Why a check may lack reps although every task is done."""
        if not short.n:
            return " (do its rows exist? Look at the spelling of methods and levels)"
        everywhere = len(self._cells) > 1 and any(check.where == {} for check in finding.checks)
        return " (a check counts on every cell unless its `where` names some)" * everywhere

    def _enough(self, n: int, registered: int) -> bool:
        return n >= self._minimum * registered * (1 - 1e-12)  # 0.07 * 100 is just above 7.

    def _check(self, check: Check) -> JudgedCheck:
        cells = [self._cells[number] for number in self._candidates(check)]
        reps = [cell.tasks for cell in cells if check.covers(cell.values)]
        estimate, n = float(check.value.estimate), int(check.value.n)
        needs_cells = isinstance(check.where, Mapping) or bool(check.where)
        return JudgedCheck(
            id=str(check.id),
            estimate=estimate,
            mcse=float(check.value.mcse),
            n=n,
            n_registered=sum(reps),
            rule=check.rule,
            passed=bool(check.passed),
            near=bool(check.near),
            sufficient=self._enough(n, sum(reps))
            and not math.isnan(estimate)
            and bool(reps or not needs_cells),
            n_cells=len(reps),
            allowed=(
                max((float(x) for x in (check.at_least, check.above) if x is not None), default=-math.inf),
                min((float(x) for x in (check.at_most, check.below) if x is not None), default=math.inf),
            ),
            label=str(check.label),
        )

    def _candidates(self, check: Check) -> Sequence[int] | set[int]:
        """A superset of the check's cells, so that a check for each of thousands of cells stays quick."""
        levels = check.where.items() if isinstance(check.where, Mapping) else ()
        having = [self._with_level[level] for level in levels if isinstance(level[1], str | int | float)]
        return set.intersection(*having) if having else range(len(self._cells))
