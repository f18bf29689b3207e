"""What the performance measures read, taken from whichever metrics a method gives."""

from functools import cached_property

import numpy as np

from itcq import stats
from itcq.analysis.groups import Groups
from itcq.stats.ademp import holds, ordered
from itcq.stats.estimate import Floats, Mask
from itcq.stats.names import INPUTS, input_metrics


class Inputs:
    """Each input's value in every slot, with NaN where it is missing or impossible.

    Where a value can come from several metrics, the choice is made once for a method and estimand. So an
    interval that failed in one rep is missing there, and is not replaced by one of another kind.
    """

    def __init__(self, groups: Groups) -> None:
        self.groups = groups
        rows = groups.rows
        # Only a true value makes sense as a factor. In the first edition, any input could be one.
        from_factors = rows.factors if rows.about.edition == 1 else ["truth"]
        offered = {*rows.metrics, *from_factors} & set(rows.frame.columns)
        self.metrics = [metric for metric in input_metrics(rows.about.edition) if metric in offered]
        self._given: dict[str, Floats] = {}

    def given(self, name: str) -> Floats:
        """An input as the rows have it: under itcq's name, or broom's for a method that never gives that."""
        if name not in self._given:
            offered = [self.groups.slots(metric) for metric in INPUTS[name] if metric in self.metrics]
            values = offered[0] if offered else np.broadcast_to(np.nan, len(self.groups.filled))
            for slots in offered[1:]:
                values = np.where(self._ever(~np.isnan(values)), values, slots)
            self._given[name] = values
        return self._given[name]

    def _ever(self, flags: Mask) -> Mask:
        """The slots whose method and estimand have a flag in any cell."""
        return self.groups.spread(self.groups.ever(flags))

    def _in_group(self, flags: Mask) -> Mask:
        """The slots whose group has a flag."""
        return self.groups.spread(self.groups.count(flags) > 0)

    @cached_property
    def usable(self) -> Mask:
        """The slots with both an estimate and a truth."""
        return ~np.isnan(self.given("estimate")) & ~np.isnan(self.given("truth"))

    @cached_property
    def answered(self) -> Mask:
        """The slots that count as reps: the usable ones, or those with a p-value if a method only tests."""
        return np.where(self._ever(self.usable), self.usable, ~np.isnan(self.p_value))

    @property
    def estimate(self) -> Floats:
        return np.where(self.usable, self.given("estimate"), np.nan)

    @property
    def truth(self) -> Floats:
        return self.given("truth")

    @cached_property
    def error(self) -> Floats:
        """The estimate less the truth. Where both are infinite it is infinite too, and not missing."""
        with np.errstate(all="ignore"):
            error = self.estimate - self.truth
        return np.where(self.usable & np.isnan(error), np.inf, error)

    @property
    def se(self) -> Floats:
        return np.where(self.usable & (self.given("se") >= 0), self.given("se"), np.nan)

    @cached_property
    def _gives_limit(self) -> tuple[Mask, Mask]:
        lower, upper = (self._ever(self.usable & ~np.isnan(self.given(end))) for end in ("lower", "upper"))
        return lower, upper

    @property
    def has_limits(self) -> Mask:
        """The slots of methods that give their own limits."""
        lower, upper = self._gives_limit
        return lower & upper

    @property
    def has_one_limit(self) -> Mask:
        lower, upper = self._gives_limit
        return lower ^ upper

    @cached_property
    def from_se(self) -> Mask:
        """The slots whose interval is made from the se. It never stands in for half of a method's own."""
        if self.groups.rows.about.edition == 1:
            return ~self.has_limits
        return ~self.has_limits & ~self.has_one_limit

    @cached_property
    def has_df(self) -> Mask:
        """The slots of groups that give degrees of freedom. A method may need them in small cells only."""
        return self._in_group(~np.isnan(self.given("df")))

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The lower and the upper limit."""
        se = np.where(self.from_se, self.se, np.nan)
        df = np.where(self.has_df & self.from_se, self.given("df"), np.inf)
        limits = stats.interval(self.estimate, se, self.groups.rows.about.level, df)
        if self.has_limits.any():
            own = ordered(self.given("lower"), self.given("upper"))
            return tuple(np.where(self.has_limits & self.usable, own, limits))
        return limits

    @property
    def impossible_interval(self) -> Mask:
        """The usable slots that lost their se or their interval because it was impossible."""
        lost_se = ~np.isnan(self.given("se")) & np.isnan(self.se)
        gave_limits = ~np.isnan(self.given("lower")) & ~np.isnan(self.given("upper"))
        gave_df = self.from_se & ~np.isnan(self.se) & ~np.isnan(self.given("df"))
        lower, _ = self.limits
        return self.usable & (lost_se | ((gave_limits | gave_df) & np.isnan(lower)))

    @property
    def p_value(self) -> Floats:
        given = self.given("p_value")
        if not self.has_test.any():
            return given
        # A sum of probabilities, as in an exact test, can pass 1 by a rounding error.
        return np.where((given >= 0) & (given <= 1 + 1e-9), given, np.nan)

    @property
    def impossible_p_value(self) -> Mask:
        return ~np.isnan(self.given("p_value")) & np.isnan(self.p_value)

    @cached_property
    def has_test(self) -> Mask:
        """The slots of methods that give p-values."""
        return self._ever(~np.isnan(self.given("p_value")))

    @property
    def alpha(self) -> float:
        """The size of a test. Rounding makes it 0.1 for a level of 0.9, and not a little less."""
        return round(1 - self.groups.rows.about.level, 12)

    @property
    def covers(self) -> Floats:
        """1 where the interval holds the truth, and 0 where it does not."""
        return holds(self.truth, *self.limits)

    @property
    def rejects(self) -> Floats:
        """1 where the p-value is at most `alpha`, or without p-values where the interval excludes `null`."""
        null = self.given("null")
        null = np.where(self._in_group(~np.isnan(null)), null, 0.0)
        by_test = np.where(np.isnan(self.p_value), np.nan, self.p_value <= self.alpha)
        return np.where(self.has_test, by_test, 1 - holds(null, *self.limits))
