"""What the results say about one check: its estimates, and whether together they meet its rule."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

from itcq.analysis.checks.chance import Chance, by_chance, is_share, target_of
from itcq.stats import Estimate
from itcq.study.findings import Check, Reading
from itcq.study.rule import NEAR

MISSING = Estimate(math.nan, math.nan, 0)
NO_CELL = "draws on no cell of this design"


def among(estimates: int) -> float:
    """How many MCSEs chance may move the farthest of so many estimates, by Bonferroni's correction."""
    normal = NormalDist()
    return -normal.inv_cdf(normal.cdf(-NEAR) / estimates)


class Series(NamedTuple):
    """A method and an estimand. Either is None where rows do not name it."""

    method: str | None = None
    estimand: str | None = None


@dataclass(frozen=True)
class Part:
    """One estimate of a check, from these `cells`. Its reps are counted in tasks.

    Of the `registered` tasks it has `used` some. Those that `given` left out count as `run` too.
    """

    value: Estimate
    used: int
    run: int
    registered: int
    cells: tuple[int, ...] = ()
    series: Series = Series()  # noqa: RUF009  It is immutable.


@dataclass(frozen=True)
class Evidence:
    """`problem` is why no outcome can rest on the check, as a phrase to follow its name.

    `hint` is a likely reason for too few reps. `level` is the nominal level of the study's intervals.
    """

    check: Check
    parts: list[Part]
    n_cells: int
    level: float
    problem: str = ""
    hint: str = ""
    caveat: str = ""
    unpooled: list[Part] | None = None

    @property
    def by_cell(self) -> list[Part]:
        """The parts before any pooling. Cells count equally in an average, so each needs its reps."""
        return self.unpooled or self.parts

    def meets(self, part: Part) -> bool:
        return self.check.admits(part.value)

    @cached_property
    def outside(self) -> list[Part]:
        """The parts that do not meet the rule."""
        return [part for part in self.parts if not self.meets(part)]

    @cached_property
    def ranked(self) -> list[Part]:
        """The parts with the one that decides first: the worst, or the best if any one will do."""
        return sorted(self.parts, key=self.room, reverse=self.check.cells == "any")

    def room(self, part: Part) -> tuple[bool, float]:
        """How far inside the rule a part lies: in MCSEs for `within_mcse`, or else on its own scale."""
        estimate, mcse, _ = part.value
        rooms = [limit.room(estimate) for limit in self.check.limits(part.value)]
        if any(map(math.isnan, rooms)):
            return self.meets(part), -math.inf
        unit = mcse if self.check.within_mcse is not None and 0 < mcse < math.inf else 1
        return self.meets(part), min(rooms) / unit

    @cached_property
    def deciding(self) -> Part:
        return self.ranked[0]

    @property
    def value(self) -> Estimate:
        return self.deciding.value if self.parts else MISSING

    @property
    def passed(self) -> bool:
        return bool(self.parts) and not self.problem and self.meets(self.deciding)

    @cached_property
    def target(self) -> float | None:
        return target_of(self.check, self.level)

    @cached_property
    def are_shares(self) -> bool:
        """Whether each cell's estimate is a share of its reps."""
        paired = self.check.versus is not None
        return not paired and all(is_share(part.value) for part in self.by_cell if part.value.n > 1)

    @cached_property
    def chance(self) -> Chance | None:
        """What Monte Carlo error alone would do to a method exactly on target, if the rule implies one."""
        if len(self.parts) < 2 or self.check.cells == "any" or self.target is None:
            return None
        shares = self.are_shares and self.check.cells != "pooled"
        return by_chance(self.check, self.target, [part.value for part in self.parts], shares=shares)

    @cached_property
    def near(self) -> bool:
        check = self.check
        if len(self.parts) < 2:
            return check.is_near(self.value)
        if check.cells == "any":
            if not self.passed:
                return any(check.is_near(part.value) for part in self.parts)
            farthest = among(len(self.parts))
            return all(check.is_near(part.value, farthest) for part in self.parts if self.meets(part))
        if self.passed:
            return any(check.is_near(part.value) for part in self.parts)
        return self._chance_explains_misses()

    def _chance_explains_misses(self) -> bool:
        """Whether few enough parts are outside, or clearly so, and none is farther than the worst may be."""
        parts = len(self.parts)
        # Without a target, chance does most to a method that is right on the threshold: half its parts miss.
        most = self.chance.most if self.chance else (parts + NEAR * math.sqrt(parts)) / 2
        if len(self.outside) > most:
            return len(self.outside) == 1 and self.check.is_near(self.outside[0].value)
        # Even a method right on the threshold clearly misses in only about one part in forty.
        by_chance_clear = parts * NormalDist().cdf(-NEAR)
        clear = sum(not self.check.is_near(part.value) for part in self.outside)
        if clear > math.ceil(by_chance_clear + NEAR * math.sqrt(by_chance_clear)):
            return False
        return all(self.check.is_near(part.value, among(parts)) for part in self.outside)

    @property
    def reading(self) -> Reading:
        return Reading(self.value, self.passed, self.near)

    @cached_property
    def reps(self) -> tuple[int, int, int]:
        """The tasks used, run and registered. Where methods share cells, the one with fewest counts."""
        sharing: dict[tuple[int, ...], list[Part]] = defaultdict(list)
        for part in self.parts:
            sharing[part.cells].append(part)
        return (
            sum(min(part.used for part in parts) for parts in sharing.values()),
            sum(min(part.run for part in parts) for parts in sharing.values()),
            sum(parts[0].registered for parts in sharing.values()),
        )
