"""The quantity that a check names, in every group: a column of the performance table, or a metric's mean."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from itcq import stats
from itcq.analysis.groups import Groups, Summary
from itcq.analysis.measures import Measures
from itcq.analysis.performance import Performance
from itcq.analysis.rows import Indices
from itcq.stats.estimate import Floats, Mask, floats
from itcq.stats.names import MEASURES
from itcq.study.claims import COLUMNS, COUNTS
from itcq.study.findings import Check
from itcq.study.spelling import suggestion


class Quantities:
    """Each is computed once, however many checks ask for it."""

    def __init__(self, groups: Groups, performance: Performance | None) -> None:
        self._groups, self._performance = groups, performance
        self._summaries: dict[tuple[str, str | None, str | None], tuple[Summary, Indices]] = {}
        self._conditions: dict[str | None, tuple[Mask, Indices]] = {}
        self._relevant: dict[str, Mask] = {}

    @cached_property
    def _measures(self) -> Measures:
        return Measures(self._groups)

    def mistakes(self, check: Check) -> Iterator[str]:
        """What the results show to be wrong with a check's names, as phrases to follow its own."""
        rows = self._groups.rows
        if isinstance(check.value, str):
            yield from self.mistakes_in_name(check.value)
        if check.given is not None:
            if check.given not in rows.frame:
                hint = suggestion(check.given, rows.metrics)
                yield f"has given={check.given!r}, which is not a metric. {hint}"
            elif not rows.frame[check.given].dropna().isin([0, 1, False, True]).all():
                yield f"has given={check.given!r}, which has values other than true and false"

    def mistakes_in_name(self, name: str) -> Iterator[str]:
        rows = self._groups.rows
        if self.is_column(name):
            return
        if name in COLUMNS and name not in rows.frame:
            yield f"asks for {name}, but no row has both `estimate` and `truth`, or a `p_value`"
        elif name not in rows.frame:
            hint = suggestion(name, [*rows.metrics, *(MEASURES if self._performance else ())])
            yield f"asks for {name!r}, which is neither a measure nor a metric. {hint}"
        elif pd.api.types.infer_dtype(rows.frame[name]) == "string":
            yield f"asks for the mean of {name!r}, which is text"

    def is_column(self, name: str) -> bool:
        """A measure's name means the measure, unless that has no values and a metric has the name."""
        if self._performance is None or name not in COLUMNS:
            return False
        measure = self._performance.measures.get(_measure_of(name))
        return name not in self._groups.rows.metrics or measure is None or bool(measure.n.any())

    def condition(self, given: str | None) -> tuple[Mask, Indices]:
        """The slots in which the metric `given` is true, and in how many of each group's it is false."""
        groups = self._groups
        if given not in self._conditions:
            flags = np.ones(len(groups.filled)) if given is None else self._flags(given)
            self._conditions[given] = flags == 1, groups.count(flags == 0)
        return self._conditions[given]

    def _flags(self, metric: str) -> Floats:
        """A group's own values. One that never gives the metric takes its task's, if those rows agree."""
        groups, frame = self._groups, self._groups.rows.frame
        own = groups.slots(metric)
        gives = groups.spread(groups.ever(~np.isnan(own)))
        if gives.all():
            return own
        of_task = pd.Series(floats(frame[metric])).groupby(frame["task_id"].to_numpy()).mean()
        return np.where(gives, own, of_task.reindex(groups.task_id))

    def relevant(self, name: str) -> Mask:
        """The groups that a quantity is about.

        A method need not give it for each estimand, and rows without a method may stand beside those with
        one. But a method that lacks what other methods give is missing it.
        """
        groups = self._groups
        if name not in self._relevant:
            is_column = self.is_column(name)
            gives = groups.ever(
                self._measures.inputs.answered if is_column else ~np.isnan(groups.slots(name))
            )
            unnamed = groups.method == len(groups.rows.methods) - 1
            excused = np.isin(groups.method, groups.method[gives]) | unnamed | unnamed[gives].all()
            relevant = gives | ~(excused & groups.ever(groups.filled) & gives.any())
            # An estimand that has a truth and never an estimate is missing too.
            self._relevant[name] = relevant | (self._measures.applicable & ~unnamed & is_column)
        return self._relevant[name]

    def summary(self, name: str, given: str | None, versus: str | None) -> tuple[Summary, Indices]:
        """The quantity, and the number of tasks behind it."""
        if (name, given, versus) not in self._summaries:
            if self.is_column(name) and name not in MEASURES:
                self._summaries[name, given, versus] = self._exact_column(name)
            elif self._performance and self.is_column(name) and given is None and versus is None:
                summary = self._performance.measures[name]
                self._summaries[name, given, versus] = summary, summary.n
            else:
                summary = self._measure(name, self.condition(given)[0], versus)
                self._summaries[name, given, versus] = summary, summary.n
        return self._summaries[name, given, versus]

    def _measure(self, name: str, keep: Mask, versus: str | None) -> Summary:
        groups = self._groups
        if self.is_column(name):
            measures = self._measures
            return measures.summary(name, keep) if versus is None else measures.difference(name, versus, keep)
        values = groups.slots(name)
        own = np.where(keep, values, np.nan)
        if versus is None:
            return groups.measure(stats.mean, own)
        return groups.measure(stats.bias, own, groups.partner(values, versus))

    def _exact_column(self, name: str) -> tuple[Summary, Indices]:
        """A count or an MCSE, which describes this run and so has no Monte Carlo error of its own."""
        assert self._performance is not None
        groups = self._groups
        values = np.full(len(groups), np.nan)
        values[self._measures.applicable] = self._performance.table.frame[name]
        is_count = name in COUNTS or name.endswith("_n")
        tasks = groups.count(~groups.not_run) if is_count else self._performance.measures[_measure_of(name)].n
        return Summary(values, np.zeros(len(groups)), np.zeros(len(groups), np.intp)), tasks


def _measure_of(column: str) -> str:
    return column.removesuffix("_mcse").removesuffix("_n")
