"""What the performance measures read, taken from whichever metrics a method gives."""

from functools import cached_property

import numpy as np

from itcq import stats
from itcq.analysis.groups import Groups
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
            values = np.broadcast_to(np.nan, len(self.groups.filled))
            for metric in reversed(INPUTS[name]):
                if metric in self.metrics:
                    slots = self.groups.slots(metric)
                    values = np.where(self._ever(~np.isnan(slots)), slots, values)
            self._given[name] = values
        return self._given[name]

    def _ever(self, flags: Mask) -> Mask:
        return self.groups.spread(self.groups.ever(flags))

    @cached_property
    def usable(self) -> Mask:
        """The slots with both an estimate and a truth."""
        return ~np.isnan(self.given("estimate")) & ~np.isnan(self.given("truth"))

    @cached_property
    def answered(self) -> Mask:
        """The slots that count as reps: the usable ones, or those with a p-value if a method only tests."""
        return np.where(self._ever(self.usable), self.usable, ~np.isnan(self.p_value))

    @cached_property
    def impossible(self) -> Mask:
        """The usable slots whose se is negative, or whose limits run backwards."""
        return self.usable & (self._negative_se | self._backwards)

    @property
    def _negative_se(self) -> Mask:
        return self.given("se") < 0

    @property
    def _backwards(self) -> Mask:
        return self.given("lower") > self.given("upper")

    @property
    def estimate(self) -> Floats:
        return np.where(self.usable, self.given("estimate"), np.nan)

    @property
    def truth(self) -> Floats:
        return self.given("truth")

    @cached_property
    def error(self) -> Floats:
        """The estimate less the truth. Where both are infinite it is infinite too, and not missing."""
        with np.errstate(invalid="ignore"):
            error = self.estimate - self.truth
        return np.where(self.usable & np.isnan(error), np.inf, error)

    @cached_property
    def se(self) -> Floats:
        return np.where(self.usable & ~self._negative_se, self.given("se"), np.nan)

    @cached_property
    def has_limits(self) -> Mask:
        """The slots of methods that give their own limits."""
        return self._ever(self.usable & ~np.isnan(self.given("lower")) & ~np.isnan(self.given("upper")))

    @cached_property
    def has_df(self) -> Mask:
        """The slots of groups that give degrees of freedom. A method may need them in small cells only."""
        return self.groups.spread(self.groups.count(~np.isnan(self.given("df"))) > 0)

    @cached_property
    def _limits(self) -> Floats:
        df = np.where(self.has_df & ~self.has_limits, self.given("df"), np.inf)
        from_se = stats.interval(self.estimate, self.se, self.groups.rows.about.level, df)
        own = np.where(self.usable & ~self._backwards, (self.given("lower"), self.given("upper")), np.nan)
        return np.where(self.has_limits, own, from_se)

    @property
    def lower(self) -> Floats:
        return np.asarray(self._limits[0])

    @property
    def upper(self) -> Floats:
        return np.asarray(self._limits[1])

    @cached_property
    def p_value(self) -> Floats:
        given = self.given("p_value")
        # A sum of probabilities, as in an exact test, can pass 1 by a rounding error.
        return np.where((given >= 0) & (given <= 1 + 1e-9), given, np.nan)

    @cached_property
    def has_test(self) -> Mask:
        """The slots of methods that give p-values."""
        return self._ever(~np.isnan(self.p_value))

    @property
    def alpha(self) -> float:
        """The size of a test. Rounding makes it 0.1 for a level of 0.9, and not a little less."""
        return round(1 - self.groups.rows.about.level, 12)

    @property
    def covers(self) -> Floats:
        """1 where the interval holds the truth, and 0 where it does not."""
        return self._holds(self.truth)

    @property
    def rejects(self) -> Floats:
        """1 where the p-value is at most `alpha`, or without p-values where the interval excludes `null`."""
        null = self.given("null")
        null = np.where(self.groups.spread(self.groups.count(~np.isnan(null)) > 0), null, 0.0)
        by_test = np.where(np.isnan(self.p_value), np.nan, self.p_value <= self.alpha)
        return np.where(self.has_test, by_test, 1 - self._holds(null))

    def _holds(self, value: Floats) -> Floats:
        missing = np.isnan(self.lower) | np.isnan(self.upper) | np.isnan(value)
        return np.where(missing, np.nan, (self.lower <= value) & (value <= self.upper))
