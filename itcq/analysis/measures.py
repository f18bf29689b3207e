"""Any performance measure or metric's mean, by its name, in every group at once."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from itcq import stats
from itcq.analysis.groups import Groups, Summary
from itcq.analysis.inputs import Inputs
from itcq.stats import influence
from itcq.stats.ademp import holds_without_bias
from itcq.stats.estimate import Estimate, Floats, Mask, complete


class Formula(NamedTuple):
    """A measure as a `statistic` of some `columns` of slots.

    `influence` takes the same columns and gives each rep's part in the measure. It is None where the measure
    is simply the mean of its one column.
    """

    columns: tuple[Floats, ...]
    statistic: Callable[..., Estimate]
    influence: Callable[..., Floats] | None = None


class Measures:
    """A `name` is one of `stats.names.MEASURES`, or else a metric, whose mean is meant.

    `keep` has a flag for each slot of `groups`, and limits a measure to those slots.
    """

    def __init__(self, groups: Groups) -> None:
        self.groups, self.inputs = groups, Inputs(groups)

    @cached_property
    def reference(self) -> str | None:
        """The method that relative precision is against: the study's choice, or else the first by name."""
        rows = self.groups.rows
        compared = np.unique(self.groups.method[self.groups.count(self.inputs.usable) > 0])
        if rows.about.reference is None and len(compared) > 1:
            return rows.methods[int(compared[0])]
        return rows.about.reference

    @cached_property
    def applicable(self) -> Mask:
        """The groups that performance measures are about.

        Beside its estimands a method may give rows that never have a truth, as for a nuisance parameter or
        for diagnostics. It is not failing at those.
        """
        groups, inputs = self.groups, self.inputs
        measured = groups.ever(inputs.answered | ~np.isnan(inputs.truth))
        beside = groups.ever(groups.filled) & np.isin(groups.method, groups.method[measured])
        return measured | ~beside

    def summary(self, name: str, keep: Mask | None = None) -> Summary:
        """The measure in each group."""
        formula = self._formula(name)
        columns = _kept(formula.columns, keep)
        summary = self.groups.measure(formula.statistic, *columns)
        if name == "bias":
            return summary._replace(mcse=np.hypot(summary.mcse, self.truth_mcse))
        return summary

    def difference(self, name: str, versus: str, keep: Mask | None = None) -> Summary:
        """Each group's measure less that of the method `versus`, over the tasks where both have it.

        `keep` is read in the group's own slots, and chooses the tasks for both sides.
        """
        groups, formula = self.groups, self._formula(name)
        own = formula.columns
        other = tuple(groups.partner(column, versus) for column in own)
        shared, _ = complete(*own, *other)
        if keep is not None:
            shared &= keep
        sides = _kept(own, shared), _kept(other, shared)
        first, second = (groups.measure(formula.statistic, *side) for side in sides)
        parts = [
            groups.transform(formula.influence, *side) if formula.influence else side[0] for side in sides
        ]
        mcse = groups.measure(stats.bias, *parts).mcse
        if name == "bias":  # The error of a truth that both sides share cancels.
            mcse = np.hypot(mcse, self.truth_mcse - self.truth_mcse[groups.partners(versus)])
        with np.errstate(all="ignore"):
            return Summary(first.estimate - second.estimate, mcse, first.n)

    def values(self, name: str) -> Floats | None:
        """The value in each slot, if the measure is the mean of such values."""
        formula = self._formula(name)
        return None if formula.influence else formula.columns[0]

    @cached_property
    def truth_mcse(self) -> Floats:
        """The MCSE of each group's truth, or 0. All its reps share that error, so more do not shrink it."""
        if "truth_mcse" not in self.inputs.metrics:
            return np.zeros(len(self.groups))
        mean = self.groups.measure(stats.mean, self.inputs.given("truth_mcse"))
        return np.where(mean.n > 0, mean.estimate, 0.0)

    def _formula(self, name: str) -> Formula:
        inputs = self.inputs
        match name:
            case "bias":
                return Formula((inputs.error,), stats.mean)
            case "empirical_se":
                return Formula((inputs.error,), lambda e: stats.empirical_se(e, 0), influence.empirical_se)
            case "mse":
                with np.errstate(over="ignore"):
                    return Formula((inputs.error**2,), stats.mean)
            case "model_se":
                return Formula((inputs.se,), stats.model_se, influence.model_se)
            case "relative_error":
                return Formula(
                    (inputs.error, inputs.se),
                    lambda error, se: stats.relative_error(error, 0, se),
                    influence.relative_error,
                )
            case "coverage":
                return Formula((inputs.covers,), stats.proportion)
            case "bias_eliminated_coverage":
                columns = (inputs.estimate, inputs.truth, *inputs.limits)
                return Formula(columns, stats.bias_eliminated_coverage, holds_without_bias)
            case "power":
                return Formula((inputs.rejects,), stats.proportion)
            case "relative_precision":
                # Each side's error is from its own truth, which need not be the same.
                return Formula(
                    (inputs.error, self.groups.partner(inputs.error, self.reference)),
                    lambda own, other: stats.relative_precision(own, other, 0),
                    influence.relative_precision,
                )
        return Formula((self.groups.slots(name),), stats.mean)


def _kept(columns: tuple[Floats, ...], keep: Mask | None) -> tuple[Floats, ...]:
    return columns if keep is None else tuple(np.where(keep, column, np.nan) for column in columns)
