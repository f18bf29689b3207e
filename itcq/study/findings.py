"""The vocabulary in which a study states its verdicts, and which every report format renders."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from itcq.errors import StudyError
from itcq.study.rule import Rule
from itcq.study.selection import Selector, Where, alternatives, levels_in
from itcq.study.spelling import suggestion

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

    from itcq.stats import Estimate

_CELLS = ("every", "any", "pooled")
_MULTIPLES = ("beyond_mcse", "within_mcse", "clear_by_mcse")


class Reading(NamedTuple):
    """What `decide` can read from a check."""

    value: Estimate
    passed: bool
    near: bool


# While a report is made, this computes a check from the study's results.
reader: ContextVar[Callable[[Check], Reading]] = ContextVar("reader")


@dataclass(frozen=True)
class Check(Rule):
    """An estimate held against a registered threshold or band. docs/claims.md has the details.

    `value` says what to compute: a column of the performance table, the name of a metric (its mean), or
    a function from rows to an `Estimate`. `where` selects the rows, as a mapping from factors, `method`
    and `estimand` to a level or a list of levels, or as a list of such mappings. The rule must hold in
    "every" one of the selected `cells`, in "any", or for their "pooled" average. `given` keeps the reps
    in which that metric is true, and `versus` takes the paired difference from that method.

    In `decide`, `value` may also be an `Estimate`. Then `where` names the cells that it draws on, and
    `[]` is none.

    `at_least` and `at_most` include the threshold; `above` and `below` do not. With `clear_by_mcse=k`
    the estimate must clear it by k MCSE. With `beyond_mcse=k` it must also lie more than k MCSE above
    zero (below zero, if it has only an upper limit). With `within_mcse=k` it must lie within k MCSE of
    `target`, which is 0 by default.
    """

    id: str
    value: Any  # An Estimate, a name or a function.
    _: KW_ONLY
    where: Where = field(default_factory=dict)
    label: str = ""
    cells: str = "every"
    given: str | None = None
    versus: str | None = None

    def __post_init__(self) -> None:
        if not self.is_computed and not hasattr(self.value, "mcse"):
            self._refuse(
                "needs an Estimate, such as itcq.stats.mean(values), or what to compute: the name of a "
                "measure or a metric, or a function of the rows."
            )
        self._validate_rule()
        self._validate_selection()

    def _refuse(self, reason: str) -> NoReturn:
        raise StudyError(f"Check {self.id!r} {reason}")

    def _validate_rule(self) -> None:
        for name in ("at_least", "at_most", "above", "below", "target", *_MULTIPLES):
            number = getattr(self, name)
            if number is None:
                continue
            # Beside an Estimate, a threshold may come from the results too, and be missing while they are.
            if not hasattr(number, "__float__") or (self.is_computed and math.isnan(number)):
                self._refuse(f"needs a number for `{name}`, not {number!r}.")
            if name in _MULTIPLES and (isinstance(number, bool) or not 0 <= number < math.inf):
                self._refuse(f"needs a number of MCSEs for `{name}`, such as 2, not {number!r}.")
        if not self.fixed_limits:
            if self.within_mcse is None:
                self._refuse("needs a threshold: at_least, at_most, above, below or within_mcse.")
            if self.beyond_mcse is not None or self.clear_by_mcse is not None:
                self._refuse("needs a threshold to clear: at_least, at_most, above or below.")
        low, high = self.allowed
        if low > high:
            self._refuse("can never pass: its lower limit is above its upper one.")

    def _validate_selection(self) -> None:
        if not isinstance(self.cells, str) or self.cells not in _CELLS:
            hint = suggestion(self.cells, _CELLS) if isinstance(self.cells, str) else "`where` selects cells."
            self._refuse(f"has cells={self.cells!r}, which is not 'every', 'any' or 'pooled'. {hint}")
        for name, kind in (("given", "metric"), ("versus", "method")):
            if not isinstance(getattr(self, name), str | None):
                self._refuse(f"needs the name of a {kind} for `{name}`.")
        is_list = isinstance(self.where, Iterable) and not isinstance(self.where, Mapping | str)
        if is_list:
            object.__setattr__(self, "where", list(self.where))
        if not all(isinstance(each, Mapping) for each in (self.where if is_list else [self.where])):
            self._refuse(f"needs factors and their levels for `where`, such as {{'n': 50}}: {self.where!r}.")
        lists = [levels_in(given) for each in alternatives(self.where) for given in each.values()]
        if self.is_computed and not all([alternatives(self.where), *lists]):
            self._refuse("has an empty list in `where`, which selects nothing to compute from.")
        if not self.is_computed and (self.cells != "every" or self.given or self.versus):
            self._refuse(
                "has an Estimate, to which `cells`, `given` and `versus` cannot apply. Give it the name of "
                "a measure or a metric, or a function of the rows."
            )

    @property
    def is_computed(self) -> bool:
        """Whether it says what to compute, rather than holding an `Estimate`."""
        return isinstance(self.value, str) or callable(self.value)

    def _read(self) -> Reading:
        if not self.is_computed:
            return Reading(self.value, self.admits(self.value), self.is_near(self.value))
        if (read := reader.get(None)) is None:
            self._refuse("is computed from the results, so it can be read only while itcq makes a report.")
        return read(self)

    @property
    def result(self) -> Estimate:
        """The estimate. Over several cells it is the worst one's, or with cells="any" the best one's."""
        return self._read().value

    @property
    def passed(self) -> bool:
        """Whether the rule holds. A missing estimate does not pass."""
        return self._read().passed

    @property
    def near(self) -> bool:
        """Whether Monte Carlo error could have decided it. That never changes an outcome."""
        return self._read().near

    def shown(self, places: int = 2, *also: float) -> str:
        """The estimate for a sentence, with more decimals if it would round to or across a threshold."""
        estimate = float(self.result.estimate)
        return f"{estimate:z.{places_apart(estimate, [*self.thresholds, *also], places)}f}".replace("-", "−")

    def covers(self, cell: Mapping[str, Any]) -> bool:
        """Whether `where` includes this cell."""
        return bool(Selector([cell]).union(self.where))


def rounded(value: float, places: int) -> float:
    """`round`, but a number so large that rounding could overflow is left as it is."""
    return round(value, places) if abs(value) < 1e300 else value


def places_apart(estimate: float, thresholds: Iterable[float], places: int) -> int:
    """The fewest decimals, from `places` up, that keep an estimate on its own side of every threshold."""
    apart = [limit for limit in thresholds if not math.isclose(estimate, limit, rel_tol=1e-12)]

    def crosses(shown: float, limit: float) -> bool:
        return shown <= limit < estimate or estimate < limit <= shown

    while any(crosses(rounded(estimate, places), limit) for limit in apart):
        places += 1
    return places


@dataclass(frozen=True)
class Finding:
    """The outcome of one registered rule, with the checks behind it. A study's first is its verdict.

    `text` is one plain sentence. A `control` whose outcome is not 'passed' is shown beside the verdict,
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
