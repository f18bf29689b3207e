"""A claim with `any_cell`: the search for a cell and estimand in which all its checks are met together."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from itcq.analysis.checks.evidence import Evidence, Part, among
from itcq.study.rule import NEAR, margin


class Place(NamedTuple):
    cell: int
    estimand: str | None


@dataclass(frozen=True)
class InOnePlace(Evidence):
    """A check that is decided by its parts in one place. Its nearness goes by `mcses`."""

    here: list[Part] = field(default_factory=list)
    mcses: float = NEAR

    @cached_property
    def deciding(self) -> Part:
        return min(self.here, key=self.room)

    @cached_property
    def near(self) -> bool:
        if self.passed:
            return any(self.check.is_near(part.value, self.mcses) for part in self.here)
        return all(self.check.is_near(part.value) for part in self.here if not self.meets(part))


class Search:
    """`places` are those that every check selects, the best first. In those that are `met`, all are met.

    A place is as good as its weakest check, whose distance from the rule is measured in MCSEs.
    """

    def __init__(self, checks: list[Evidence]) -> None:
        self._checks = checks
        self._parts = [_by_place(each) for each in checks]
        candidates = dict.fromkeys(place for parts in self._parts for place in parts)
        with_estimands = {place.cell for place in candidates if place.estimand is not None}
        shared = [
            place
            for place in candidates
            if all(self._in(place)) and (place.estimand is not None or place.cell not in with_estimands)
        ]
        weakest = {place: self._weakest(place) for place in shared}
        self.places = sorted(shared, key=weakest.__getitem__, reverse=True)
        self._searched = {*shared, *(Place(place.cell, None) for place in shared)}
        self.met = [place for place in self.places if weakest[place][0]]

    def _in(self, place: Place) -> list[list[Part]]:
        """Each check's parts there. A part without an estimand belongs to all of its cell's."""
        wanted = dict.fromkeys([place, Place(place.cell, None)])
        return [[part for each in wanted for part in parts.get(each, [])] for parts in self._parts]

    def _weakest(self, place: Place) -> tuple[bool, float, float]:
        """Exact values are all infinitely many MCSEs away, so their own scale breaks a tie."""
        pairs = zip(self._checks, self._in(place), strict=True)
        return min(
            (check.meets(part), _mcses_inside(check, part), check.room(part)[1])
            for check, own in pairs
            for part in own
        )

    def evidence(self) -> list[Evidence]:
        """Each check as it stands in the best place."""
        mcses = among(len(self.places)) if self.met else NEAR
        cells = len({place.cell for place in self.places})
        return [
            InOnePlace(
                replace(each.check, cells="any"),
                [part for part in each.parts if _place(part) in self._searched],
                cells,
                each.level,
                hint=each.hint,
                here=here,
                mcses=mcses,
            )
            for each, here in zip(self._checks, self._in(self.places[0]), strict=True)
        ]


def _place(part: Part) -> Place:
    return Place(part.cells[0], part.series.estimand)


def _by_place(evidence: Evidence) -> dict[Place, list[Part]]:
    found = defaultdict(list)
    for part in evidence.parts:
        found[_place(part)].append(part)
    return found


def _mcses_inside(evidence: Evidence, part: Part) -> float:
    """How far a part is inside its rule, or outside if negative. An exact value is infinitely far."""
    # Once `within_mcse` is met, lying nearer to its target by chance makes a place no better.
    settled = evidence.check.target_limits(part.value) if evidence.meets(part) else []
    limits = [limit for limit in evidence.check.limits(part.value) if limit not in settled]
    rooms = [limit.room(part.value.estimate) for limit in limits]
    if any(map(math.isnan, rooms)):
        return -math.inf
    if 0 < (unit := margin(part.value, NEAR) / NEAR) < math.inf:
        return min(rooms, default=math.inf) / unit
    return math.inf if evidence.meets(part) else -math.inf
