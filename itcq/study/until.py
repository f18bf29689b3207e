"""Reps that go on until an answer is precise, and extensions that ask for more of them."""

import json
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from itcq.errors import StudyError
from itcq.study.cells import Cell
from itcq.study.selection import Selector, as_level, levels_in
from itcq.study.spelling import is_misspelling, suggestion

_GROWTH = 1.25  # Each wave adds a quarter. A released study's final reps depend on this.


@dataclass(frozen=True)
class Until:
    """Each cell gets from `least` to `most` reps, until the measure `of` has an MCSE of at most `mcse`.

    `of` is a performance measure, or a metric whose mean is meant. The MCSE must be reached for every
    method and estimand in `where`. Cells that `where` leaves out get `least` reps.
    """

    mcse: float
    of: str
    least: int
    most: int
    where: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        mcse: Any = self.mcse
        if isinstance(mcse, bool) or not isinstance(mcse, numbers.Real) or not 0 < float(mcse) < math.inf:
            raise StudyError(f"The `mcse` to reach must be a positive number, not {mcse!r}.")
        if not isinstance(self.of, str) or not self.of:
            raise StudyError(f"`of` must name a measure or a metric, such as 'coverage', not {self.of!r}.")
        if not isinstance(self.where, Mapping):
            raise StudyError(
                "The `where` of a stopping rule must map names to levels, as {'method': 'a'} does."
            )
        least = whole(self.least, "`least`", minimum=1)
        checked = {
            "mcse": float(mcse),
            "least": least,
            "most": whole(self.most, "`most`", minimum=least),
            "where": {str(name): as_level(levels) for name, levels in sorted(self.where.items())},
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __hash__(self) -> int:
        return hash((self.mcse, self.of, self.least, self.most))

    def __str__(self) -> str:
        among = f", where {describe_where(self.where)}" if self.where else ""
        return f"until the MCSE of {self.of} is at most {self.mcse:g}{among}, up to {self.most:,} reps"

    def waves(self, start: int = 0) -> Iterator[int]:
        """The numbers of reps at which a cell is judged, if it has `start` to begin with."""
        reps = max(start, self.least)
        while reps < self.most:
            yield reps
            reps = math.ceil(reps * _GROWTH)
        yield max(start, self.most)


@dataclass(frozen=True)
class Extension:
    """What `itcq extend` asked for: this many reps in all, or this rule, in the cells of `where`."""

    repeats: int | Until
    where: Mapping[str, Any]

    def __str__(self) -> str:
        wanted = f"{self.repeats:,} reps" if isinstance(self.repeats, int) else f"reps {self.repeats}"
        return (
            f"{wanted} in {f'the cells where {describe_where(self.where)}' if self.where else 'every cell'}"
        )

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        extension = cls(**json.loads(text))
        repeats: Any = extension.repeats
        return replace(extension, repeats=Until(**repeats)) if isinstance(repeats, dict) else extension


def check_where(where: Mapping[str, Any], selector: Selector, methods: Sequence[str], subject: str) -> None:
    """Refuse a factor, level or declared method that the study does not have."""
    for mistake in selector.mistakes(where):
        raise StudyError(f"{subject} {mistake}")
    for name in levels_in(where.get("method", ())) if methods else ():
        if name not in methods:
            raise StudyError(
                f"{subject} names the method {name!r}, which the study lacks. {suggestion(name, methods)}"
            )


def check_measure(name: str, is_metric: bool) -> None:
    """Refuse a name that is nearly a measure's, unless it is also a metric's."""
    from itcq.stats.names import MEASURES

    meant = [measure for measure in MEASURES if is_misspelling(name, measure)]
    if meant and name not in MEASURES and not is_metric:
        raise StudyError(
            f"The stopping rule asks for {name!r}, which is not a measure. {suggestion(name, meant)}"
        )


def describe_where(where: Mapping[str, Any]) -> str:
    return " and ".join(
        f"{name} = {' or '.join(map(str, levels_in(given)))}" for name, given in where.items()
    )


def rules_by_cell(
    cells: Mapping[str, Cell], own: Iterable[int | Until], extensions: Sequence[Extension]
) -> dict[str, list[int | Until]]:
    """Each cell's `own` rule for its reps, followed by those of the extensions that cover it."""
    rules = [[rule] for rule in own]
    selector = Selector(cells.values() if extensions else ())
    for extension in extensions:
        for number in selector.cells(extension.where):
            rules[number].append(extension.repeats)
    return dict(zip(cells, rules, strict=True))


def fewest_reps(rules: Iterable[int | Until]) -> int:
    return max(rule if isinstance(rule, int) else rule.least for rule in rules)


def most_reps(rules: Iterable[int | Until]) -> int:
    return max(rule if isinstance(rule, int) else rule.most for rule in rules)


def whole(value: Any, what: str, *, minimum: int) -> int:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or value % 1 or value < minimum:
        raise StudyError(f"{what} must be a whole number, {minimum:,} or more, not {value!r}.")
    return int(value)
