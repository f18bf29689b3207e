"""Judged findings and checks, as JSON shows them and the database keeps them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from itcq.analysis.checks.forecast import Forecast
from itcq.stats import Estimate
from itcq.study.claims import Claim

UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class CellResult:
    name: str
    estimate: float
    mcse: float
    n: int
    passed: bool


@dataclass(frozen=True)
class Tally:
    """The `total` estimates of a check over several cells, methods or estimands, of which some are `outside`.

    For a method exactly on `target`, chance would put `expected_outside` there, and seldom over
    `most_by_chance`. `worst` has the best instead, if `cells` is "any".
    """

    cells: str
    total: int
    outside: int
    missing: int
    target: float | None
    expected_outside: float | None
    most_by_chance: int | None
    largest_mcse: float
    worst: list[CellResult]


@dataclass(frozen=True)
class JudgedCheck:
    """A check as JSON shows it. `allowed` is the range within its thresholds.

    `df` is that of an MCSE from few values. `n_run` includes the reps that `given` left out of `n`.
    """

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
    df: float | None = None
    given: str | None = None
    n_run: int | None = None
    tally: Tally | None = None
    forecast: Forecast | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        parsed = _with_numbers(stored)
        parsed["allowed"] = tuple(map(float, stored["allowed"]))
        if tally := stored.get("tally"):
            worst = [CellResult(**_with_numbers(cell)) for cell in tally["worst"]]
            parsed["tally"] = Tally(**{**tally, "worst": worst})
        if stored.get("forecast"):
            parsed["forecast"] = Forecast(**stored["forecast"])
        return cls(**parsed)

    @property
    def name(self) -> str:
        return self.label or self.id

    @property
    def value(self) -> Estimate:
        return Estimate(self.estimate, self.mcse, self.n, df=self.df or math.inf)

    @property
    def result(self) -> str:
        if not self.sufficient:
            return UNDETERMINED
        if self.near:
            return "narrow pass" if self.passed else "near miss"
        return "met" if self.passed else "not met"


def _with_numbers(stored: Mapping[str, Any]) -> dict[str, Any]:
    numbers = {name: float("nan" if stored[name] is None else stored[name]) for name in ("estimate", "mcse")}
    return {**stored, **numbers}


@dataclass(frozen=True)
class Searched:
    """Of a claim's `total` cells and estimands, those in which all its checks are `met`, the best first.

    The checks are `shown_at` the best, or else at the one that comes closest.
    """

    total: int
    met: list[str]
    shown_at: str


@dataclass(frozen=True)
class JudgedFinding:
    """A finding as JSON shows it. `shortfall` is empty when every check had all its reps."""

    id: str
    outcome: str
    text: str
    checks: list[JudgedCheck] = field(default_factory=list)
    shortfall: str = ""
    control: bool = False
    caveats: list[str] = field(default_factory=list)
    title: str = ""
    any_cell: Searched | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        checks = [JudgedCheck.from_json(check) for check in stored["checks"]]
        searched = Searched(**stored["any_cell"]) if stored.get("any_cell") else None
        return cls(**{**stored, "checks": checks, "any_cell": searched})

    def withdrawn(self, reason: str) -> Self:
        """The finding without its outcome, and with checks that support nothing."""
        checks = [replace(check, sufficient=False) for check in self.checks]
        return replace(self, outcome=UNDETERMINED, text=no_conclusion(reason), checks=checks)

    @classmethod
    def undetermined(cls, claim: Claim, reason: str) -> Self:
        return cls(claim.id, UNDETERMINED, no_conclusion(reason), control=claim.control)

    @property
    def name(self) -> str:
        return self.title or self.id


def no_conclusion(reason: str) -> str:
    return f"No conclusion is drawn: {reason}{'' if reason.endswith(('.', '?', '…')) else '.'}"
