"""The tables that every study gets with no code of its own: ADEMP measures, and other metrics' means."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from itcq import stats
from itcq.analysis.groups import Groups, Summary, summary_columns
from itcq.analysis.inputs import Inputs
from itcq.analysis.measures import Measures
from itcq.analysis.wild import Wild, find_wild
from itcq.stats.names import MEASURES
from itcq.study.findings import Table


@dataclass(frozen=True)
class Performance:
    """The ADEMP measures of every group, and the inputs that the figures draw."""

    groups: Groups
    inputs: Inputs
    measures: dict[str, Summary]
    table: Table
    wild: Wild | None
    reference: str | None  # The method that relative precision is against.

    @property
    def tables(self) -> list[Table]:
        """All that the report shows of it."""
        return [self.table, *self.wild.tables] if self.wild else [self.table]


def performance(groups: Groups) -> Performance | None:
    """The measures, if any row has both an estimate and a truth, or has a p-value."""
    measures = Measures(groups)
    inputs = measures.inputs
    if not inputs.answered.any():
        return None
    summaries = {name: measures.summary(name) for name in MEASURES}
    lacking = ~inputs.answered & ~groups.not_run
    counts = {
        "n_reps": groups.count(inputs.answered),
        "n_failed": groups.count(lacking),
        "n_missing": groups.count(lacking & ~groups.failed),
    }
    frame = groups.frame(counts | summary_columns(summaries))[measures.applicable].reset_index(drop=True)
    wild = find_wild(measures, summaries)
    caption = _caption(measures)
    if wild:
        caption += f" Wild estimates, of which there are {wild.slots.sum():,}, are not left out."
    return Performance(
        groups, inputs, summaries, Table("performance", frame, caption), wild, measures.reference
    )


def _caption(measures: Measures) -> str:
    groups, inputs, reference = measures.groups, measures.inputs, measures.reference
    sentences = [
        f"Performance by {_keys(groups)}.",
        f"n_reps gave {'an estimate' if inputs.usable.any() else 'a p-value'} and n_failed did not; "
        "n_missing of those raised no error.",
    ]
    if groups.not_run.any():
        sentences.append("A task in which a method has not been run counts as neither.")
    if inputs.usable.any():
        sentences.append("relative_error is the model SE's, in percent.")
    if measures.truth_mcse.any():
        sentences.append("The MCSE of the bias includes that of the truth.")
    sentences += _intervals_and_tests(inputs)
    if reference is not None:
        absent = "" if reference in groups.rows.methods else ", which has no rows"
        sentences.append(f"relative_precision is the percent gain over {reference}{absent}.")
    return " ".join(sentences)


def _intervals_and_tests(inputs: Inputs) -> list[str]:
    level = inputs.groups.rows.about.level
    from_se = inputs.from_se & ~np.isnan(inputs.se)
    null = "null" if "null" in inputs.metrics else "0"
    intervals = {
        "the method's own lower and upper": inputs.has_limits,
        "estimate ± t se, on the method's df": from_se & inputs.has_df,
        f"estimate ± {NormalDist().inv_cdf((1 + level) / 2):.2f} se": from_se & ~inputs.has_df,
    }
    tests = {
        f"of p-values at most {inputs.alpha:g}": inputs.has_test,
        f"of intervals that exclude {null}": (inputs.has_limits | from_se) & ~inputs.has_test,
    }
    sentences = []
    if used := [text for text, slots in intervals.items() if slots.any()]:
        sentences.append(f"Intervals, of nominal level {100 * level:g}%, are {', or else '.join(used)}.")
    if used := [text for text, slots in tests.items() if slots.any()]:
        sentences.append(f"power is the share {', or else '.join(used)}.")
    return sentences


def metric_means(groups: Groups, *, measured: bool) -> dict[str, Summary]:
    """The mean of each numeric metric, leaving out the ADEMP inputs if they were `measured`."""
    inputs = Inputs(groups)
    if measured and inputs.usable.any():
        skipped = inputs.metrics
    else:
        skipped = [name for name in inputs.metrics if name == "truth_mcse"]
    names = [name for name in groups.rows.metrics if name not in skipped]
    taken = {"n_reps", *(name + suffix for name in names for suffix in ("_mcse", "_n"))}
    if groups.rows.has_estimands:
        taken.add("estimand")
    means = {
        f"{name} (metric)" if name in taken else name: groups.measure(stats.mean, groups.slots(name))
        for name in names
    }
    return {name: summary for name, summary in means.items() if summary.n.any()}


def metrics_table(groups: Groups, means: dict[str, Summary]) -> Table:
    caption = f"Means of the metrics by {_keys(groups)}. The mean of true and false is a proportion."
    return Table(
        "metrics", groups.frame({"n_reps": groups.count(groups.filled)} | summary_columns(means)), caption
    )


def _keys(groups: Groups) -> str:
    return "cell, method and estimand" if groups.rows.has_estimands else "cell and method"
