"""The vocabulary in which a study states its verdicts, and which every report format renders."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from itcq.errors import StudyError

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

    from itcq.stats import Estimate

NEAR = 2  # MCSEs from a threshold


@dataclass(frozen=True)
class Check:
    """An estimate held against a registered threshold or band.

    `at_least` and `at_most` include the threshold; `above` and `below` do not. With `beyond_mcse=k`
    the estimate must also lie more than k MCSE above zero (below zero, if it has only an upper limit).

    `where` names the cells that the estimate draws on, as a mapping from factors to a level or a
    list of levels, or as a list of such mappings. The default is every cell and `[]` is none. The
    report compares the estimate's `n` with the reps registered for those cells.
    """

    id: str
    value: Estimate
    _: KW_ONLY
    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None
    beyond_mcse: float | None = None
    where: Mapping[str, Any] | Sequence[Mapping[str, Any]] = field(default_factory=dict)
    label: str = ""

    def __post_init__(self) -> None:
        if not hasattr(self.value, "mcse"):
            raise StudyError(f"Check {self.id!r} needs an Estimate, such as itcq.stats.mean(values).")
        if not self._limits:
            raise StudyError(f"Check {self.id!r} needs a threshold: at_least, at_most, above or below.")
        floors, ceilings = ([limit for sign, limit in self._limits if side in sign] for side in "><")
        if floors and ceilings and max(floors) > min(ceilings):
            raise StudyError(f"Check {self.id!r} can never pass: its lower limit is above its upper one.")

    @property
    def _limits(self) -> list[tuple[str, float]]:
        given = {">=": self.at_least, ">": self.above, "<=": self.at_most, "<": self.below}
        return [(sign, limit) for sign, limit in given.items() if limit is not None]

    @property
    def _direction(self) -> str:
        return ">" if self._limits[0][0].startswith(">") else "<"

    @property
    def _conditions(self) -> list[tuple[str, float]]:
        """The limits, with the first replaced by the one in MCSEs if that is the stricter."""
        first, *others = self._limits
        if self.beyond_mcse is not None:
            side = 1 if self._direction == ">" else -1
            margin = self.beyond_mcse * self.value.mcse
            if not margin < side * first[1]:  # An unknown MCSE cannot pass.
                first = (self._direction, side * margin)
        return [first, *others]

    @property
    def thresholds(self) -> list[float]:
        """The fixed limits, lower first."""
        return [limit for _, limit in self._limits]

    @property
    def rule(self) -> str:
        """The rule in words, such as '>= 0.05' or '0.93 to 0.97'."""
        if [sign for sign, _ in self._limits] == [">=", "<="]:
            parts = [f"{self.at_least:.12g} to {self.at_most:.12g}"]
        else:
            parts = [f"{sign} {limit:.12g}" for sign, limit in self._limits]
        if self.beyond_mcse is not None:
            parts.append(f"{'> ' if self._direction == '>' else '< -'}{self.beyond_mcse:g} MCSE")
        return " and ".join(parts)

    @property
    def passed(self) -> bool:
        """Whether the rule holds. A missing estimate does not pass."""
        return all(_holds(self.value.estimate, sign, limit) for sign, limit in self._conditions)

    @property
    def near(self) -> bool:
        """Whether the estimate is within 2 MCSE of a threshold. It never changes an outcome."""
        estimate, mcse, _ = self.value
        return bool(mcse > 0) and any(abs(estimate - limit) <= NEAR * mcse for _, limit in self._conditions)

    def shown(self, places: int = 2, *also: float) -> str:
        """The estimate for a sentence, with more decimals if it would round to or across a threshold."""
        estimate = float(self.value.estimate)
        return f"{estimate:z.{places_apart(estimate, [*self.thresholds, *also], places)}f}".replace("-", "−")

    def covers(self, cell: Mapping[str, Any]) -> bool:
        """Whether `where` includes this cell."""
        selections = [self.where] if isinstance(self.where, Mapping) else self.where
        return any(
            all(name in cell and _among(cell[name], levels) for name, levels in selection.items())
            for selection in selections
        )


def places_apart(estimate: float, thresholds: Iterable[float], places: int) -> int:
    """The fewest decimals, from `places` up, that keep an estimate on its own side of every threshold."""
    apart = [limit for limit in thresholds if not math.isclose(estimate, limit, rel_tol=1e-12)]
    while abs(estimate) < 1e300 and any(  # Rounding a larger number can overflow.
        (round(estimate, places) - limit) * (estimate - limit) <= 0 for limit in apart
    ):
        places += 1
    return places


def _holds(estimate: float, sign: str, limit: float) -> bool:
    # An estimate that is on the limit but for rounding, such as 1 - 0.07 against 0.93, is on it.
    if math.isclose(estimate, limit, rel_tol=1e-12):
        return sign.endswith("=")
    return bool((operator.gt if sign.startswith(">") else operator.lt)(estimate, limit))


def _among(value: object, levels: Any) -> bool:
    many = hasattr(levels, "__iter__") and not isinstance(levels, str)
    return bool(value in list(levels) if many else value == levels)


@dataclass(frozen=True)
class Finding:
    """The outcome of one registered rule, with the checks behind it. A study's first is its verdict.

    `text` is one plain sentence. A `control` whose outcome is 'failed' is shown beside the verdict,
    and so are the `caveats` of every finding. `rests_on` has checks of other findings whose reps this
    one needs too.
    """

    id: str
    outcome: str
    text: str
    checks: Sequence[Check] = ()
    _: KW_ONLY
    control: bool = False
    caveats: Sequence[str] = ()
    rests_on: Sequence[Check] = ()
    title: str = ""


@dataclass(frozen=True)
class Table:
    """A table for the report. A column `x_mcse` is shown with `x`, and sets its rounding."""

    id: str
    frame: pd.DataFrame
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """A figure for the report. `draw` gets an empty matplotlib figure, only if one is wanted."""

    id: str
    draw: Callable[[matplotlib.figure.Figure], object]
    caption: str = ""
