"""The arithmetic of a check: whether one estimate meets its thresholds, and how narrowly."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from itcq.stats import Estimate

NEAR = 2  # MCSEs from a threshold
FEW = 30  # An MCSE with fewer degrees of freedom is itself too uncertain for normal quantiles.


class Limit(NamedTuple):
    """One side of a rule. `side` is 1 for a lower limit and -1 for an upper one."""

    value: float
    side: int
    inclusive: bool

    def __str__(self) -> str:
        return f"{'>' if self.side > 0 else '<'}{'=' if self.inclusive else ''} {self.value:.12g}"

    def room(self, estimate: float) -> float:
        """How far the estimate is on the allowed side. It is negative on the other."""
        return self.side * (estimate - self.value)

    def admits(self, estimate: float) -> bool:
        # An estimate that is on the limit but for rounding, such as 1 - 0.07 against 0.93, is on it.
        if math.isclose(estimate, self.value, rel_tol=1e-12):
            return self.inclusive
        return bool(self.room(estimate) > 0)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """The options of `Check` that decide whether an estimate passes."""

    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None
    beyond_mcse: float | None = None
    within_mcse: float | None = None
    target: float | None = None
    clear_by_mcse: float | None = None

    @cached_property
    def fixed_limits(self) -> list[Limit]:
        """The limits that do not depend on the MCSE, lower first."""
        given = [
            (self.at_least, 1, True),
            (self.above, 1, False),
            (self.at_most, -1, True),
            (self.below, -1, False),
        ]
        return [Limit(float(value), side, closed) for value, side, closed in given if value is not None]

    @property
    def thresholds(self) -> list[float]:
        """The fixed limits' values, lower first."""
        return [limit.value for limit in self.fixed_limits]

    @property
    def allowed(self) -> tuple[float, float]:
        """The range within the fixed limits."""
        return span(self.fixed_limits)

    @property
    def uses_mcse(self) -> bool:
        """Whether the rule cannot be applied without an MCSE."""
        return any(k is not None for k in (self.beyond_mcse, self.within_mcse, self.clear_by_mcse))

    @property
    def rule(self) -> str:
        """The rule in words, such as '>= 0.05' or '0.93 to 0.97'."""
        parts = [str(limit) for limit in self.fixed_limits]
        if len(parts) == 2 and self.at_least is not None and self.at_most is not None:
            parts = [f"{self.at_least:.12g} to {self.at_most:.12g}"]
        if self.clear_by_mcse is not None:
            parts[-1] += f" by {self.clear_by_mcse:g} MCSE"
        if self.beyond_mcse is not None:
            parts.append(f"{'> ' if self.fixed_limits[0].side > 0 else '< -'}{self.beyond_mcse:g} MCSE")
        if self.within_mcse is not None:
            parts.append(f"within {self.within_mcse:g} MCSE of {self.target or 0:.12g}")
        return " and ".join(parts)

    def limits(self, value: Estimate) -> list[Limit]:
        """All that an estimate with this MCSE must meet. An unknown MCSE gives limits that admit nothing."""
        return [*self._threshold_limits(value), *self.target_limits(value)]

    def _threshold_limits(self, value: Estimate) -> list[Limit]:
        limits = list(self.fixed_limits)
        if self.clear_by_mcse is not None:
            gap = margin(value, self.clear_by_mcse)
            limits = [limit._replace(value=limit.value + limit.side * gap) for limit in limits]
        if self.beyond_mcse is not None:
            first, gap = limits[0], self.beyond_mcse * value.mcse
            if not gap < first.side * first.value:
                limits[0] = Limit(first.side * gap, first.side, inclusive=False)
        return limits

    def target_limits(self, value: Estimate) -> list[Limit]:
        """The limits that `within_mcse` sets."""
        if self.within_mcse is None:
            return []
        gap = margin(value, self.within_mcse)
        return [Limit((self.target or 0) - side * gap, side, inclusive=True) for side in (1, -1)]

    def admits(self, value: Estimate) -> bool:
        """Whether the estimate meets the rule. A missing one does not."""
        return all(limit.admits(value.estimate) for limit in self.limits(value))

    def is_near(self, value: Estimate, mcses: float = NEAR) -> bool:
        """Whether Monte Carlo error could have put the estimate on the other side of the rule."""
        limits = self.limits(value)
        if self.admits(value):  # `within_mcse` already allows for the error, so no pass of it is narrow.
            limits = self._threshold_limits(value)
        if is_unanimous(value):
            reach = margin(value, mcses)
            limits = [limit for limit in limits if limit.value not in (0, 1)]  # No share lies beyond these.
        else:
            reach = widened(mcses, value) * value.mcse
        return bool(reach > 0) and any(abs(limit.room(value.estimate)) <= reach for limit in limits)


def span(limits: list[Limit]) -> tuple[float, float]:
    """The highest of the lower limits, and the lowest of the upper ones."""
    return (
        max((limit.value for limit in limits if limit.side > 0), default=-math.inf),
        min((limit.value for limit in limits if limit.side < 0), default=math.inf),
    )


def is_unanimous(value: Estimate) -> bool:
    """Whether this is a proportion of 0 or 1, whose MCSE is 0 although it is not exact."""
    return bool(value.mcse == 0 and value.estimate in (0, 1) and value.n > 0)


def margin(value: Estimate, mcses: float) -> float:
    """That many MCSEs. For a proportion of 0 or 1, it is the width of Wilson's interval at that z."""
    return mcses**2 / (value.n + mcses**2) if is_unanimous(value) else mcses * value.mcse


def degrees_of_freedom(value: Estimate) -> float:
    """Those of the MCSE. With fewer than two values, the MCSE came from elsewhere and is taken as known."""
    stated: float | None = getattr(value, "df", None)
    if stated is not None:
        return stated
    return value.n - 1 if value.n > 1 else math.inf


def widened(z: float, value: Estimate) -> float:
    """A normal quantile, or the t quantile with the same tail if the MCSE rests on few values."""
    df = degrees_of_freedom(value)
    if not df < FEW:
        return z
    from scipy.special import stdtrit

    return float(stdtrit(df, NormalDist().cdf(z)))
