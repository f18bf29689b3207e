"""The tables that every study gets with no code of its own: ADEMP measures, and other metrics' means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from itcq import stats
from itcq.analysis.groups import Groups, Summary
from itcq.stats.estimate import Floats
from itcq.study.findings import Table
from itcq.study.values import RESERVED

NOMINAL = 0.95
INPUTS = ("estimate", "truth", "se", "lower", "upper")


@dataclass(frozen=True)
class Performance:
    """The ADEMP measures of every group, and the slots that the figures draw."""

    groups: Groups
    measures: dict[str, Summary]
    table: Table
    truth: Floats
    lower: Floats
    upper: Floats

    @property
    def tables(self) -> list[Table]:
        """All that the report shows of it."""
        return [self.table]


def performance(groups: Groups) -> Performance | None:
    """The measures, if any row has both `estimate` and `truth`."""
    reference = groups.rows.about.reference
    estimate, truth, se, lower, upper = map(groups.slots, INPUTS)
    usable = ~np.isnan(estimate) & ~np.isnan(truth)
    if not usable.any():
        return None
    estimate, se, lower, upper = (np.where(usable, slots, np.nan) for slots in (estimate, se, lower, upper))

    # Settled for a whole method, so that an interval which failed in one rep is missing there
    # and is not replaced by one of another kind.
    has_limits = groups.count(~np.isnan(lower) & ~np.isnan(upper)) > 0
    own = groups.spread(np.isin(groups.method, groups.method[has_limits]))
    se, lower = np.where(se < 0, np.nan, se), np.where(lower > upper, np.nan, lower)
    lower, upper = np.where(own, (lower, upper), stats.interval(estimate, se))

    n_reps, errors = groups.count(usable), groups.errors()
    if reference is None and len(compared := np.unique(groups.method[n_reps > 0])) > 1:
        reference = groups.rows.methods[compared[0]]
    measures = {
        "bias": groups.measure(stats.bias, estimate, truth),
        "empirical_se": groups.measure(stats.empirical_se, estimate, truth),
        "mse": groups.measure(stats.mse, estimate, truth),
        "model_se": groups.measure(stats.model_se, se),
        "relative_error": groups.measure(stats.relative_error, estimate, truth, se),
        "coverage": groups.measure(stats.coverage, truth, lower, upper),
        "bias_eliminated_coverage": groups.measure(
            stats.bias_eliminated_coverage, estimate, truth, lower, upper
        ),
        "power": groups.measure(stats.power, lower, upper),
        # Methods may have different estimands, so each side's error is from its own truth.
        "relative_precision": groups.measure(
            lambda own, other: stats.relative_precision(own, other, 0),
            *_errors(groups, estimate, truth, reference),
        ),
    }
    failed = groups.size - groups.not_run() - n_reps
    counts = {"n_reps": n_reps, "n_failed": failed, "n_missing": failed - errors}
    intervals = [
        *["the method's own lower and upper"] * bool(own.any()),
        *["estimate ± 1.96 se"] * bool((~own & ~np.isnan(se)).any()),
    ]
    caption = (
        "Performance by cell and method. n_reps gave an estimate and n_failed did not; n_missing of "
        "those raised no error. relative_error is the model SE's, in percent. "
    )
    if infinite := np.isinf(estimate).sum():
        caption += f"Infinite estimates, of which there are {infinite:,}, are not left out. "
    if intervals:
        caption += f"Intervals are {', or else '.join(intervals)}; power is the share that exclude 0. "
    if reference is not None:
        caption += f"relative_precision is the percent gain over {reference}"
        caption += "." if reference in groups.rows.methods else ", which has no rows."
    table = Table("performance", groups.frame(counts | _columns(measures)), caption.strip())
    return Performance(groups, measures, table, truth, lower, upper)


def _errors(groups: Groups, estimate: Floats, truth: Floats, reference: str | None) -> tuple[Floats, Floats]:
    with np.errstate(invalid="ignore"):
        error = np.where(np.isinf(estimate) & np.isinf(truth), np.inf, estimate - truth)
    return error, groups.partner(error, reference)


def metric_means(groups: Groups, *, measured: bool) -> dict[str, Summary]:
    """The mean of each numeric metric, leaving out the ADEMP inputs if they were `measured`."""
    skip = {*RESERVED, *groups.rows.factors, *(INPUTS if measured else ())}
    names = [name for name in groups.rows.frame.columns if name not in skip]
    taken = {"n_reps", *(name + suffix for name in names for suffix in ("_mcse", "_n"))}
    means = {
        f"{name} (metric)" if name in taken else name: groups.measure(stats.mean, groups.slots(name))
        for name in names
    }
    return {name: summary for name, summary in means.items() if summary[2].any()}


def metrics_table(groups: Groups, means: dict[str, Summary]) -> Table:
    caption = "Means of the metrics by cell and method. The mean of true and false is a proportion."
    return Table("metrics", groups.frame({"n_reps": groups.filled()} | _columns(means)), caption)


def _columns(summaries: dict[str, Summary]) -> dict[str, Any]:
    return {
        name + suffix: pd.Series(part)
        for name, summary in summaries.items()
        for suffix, part in zip(("", "_mcse", "_n"), summary, strict=True)
    }
