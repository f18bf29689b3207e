"""Signs that a study's code does not do what its author meant, which the tables alone would hide."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from itcq.analysis.groups import Groups
from itcq.analysis.performance import Performance
from itcq.analysis.rows import Rows
from itcq.rounding import count, listed
from itcq.stats import names
from itcq.stats.estimate import Estimate, Floats

# R's c() adds a value's own name after a dot: a coefficient's, or confint()'s "2.5 %".
_MEANT = re.compile(r"(estimate|truth|se)(?=\.|$)|(lower|upper)(?=\.\d|$)")
INPUTS = ("estimate", "truth", "se", "lower", "upper")
_ALIKE = 5  # reps that must agree before it is taken for more than chance


def mistakes(rows: Rows, groups: Groups | None, performance: Performance | None) -> list[tuple[str, str]]:
    """A topic and a text for each."""
    found = (
        []
        if groups is None
        else [notice for part in (_names, _values, _intervals, _repetition) for notice in part(groups)]
    )
    return [*found, *_failures(rows, performance)]


def _failures(rows: Rows, performance: Performance | None) -> Iterator[tuple[str, str]]:
    tasks = rows.tasks
    if failed := max(tasks["failed"], rows.failed_whole.sum()):
        yield ("Failed tasks", f"{failed:,} of {sum(tasks.values()):,}. They are counted, not redrawn.")
    if (alone := rows.failed & ~rows.failed_whole).any():
        methods = rows.frame["method"][alone].fillna("(unnamed)").value_counts()
        each = [f"{name} in {count(n, 'task')}" for name, n in methods.items()]
        yield ("Failed methods", f"{listed(each)}.")
    if performance and (missing := performance.table.frame["n_missing"].sum()):
        yield ("Missing estimates", f"{missing:,}, with no error raised. They are left out of the measures.")
    if performance:
        frame = performance.table.frame
        with_intervals = frame[frame["coverage_n"] > 0] if "coverage_n" in frame else frame[:0]
        if lacking := len(with_intervals) and (with_intervals["n_reps"] - with_intervals["coverage_n"]).sum():
            text = (
                f"{count(lacking, 'estimate')} had no se or interval, and coverage and power leave them out."
            )
            yield ("Missing intervals", text)


def _names(groups: Groups) -> Iterator[tuple[str, str]]:
    columns = groups.rows.frame.columns
    stems = {name: found[0] for name in columns if (found := _MEANT.match(name.lower()))}
    if {"estimate", "truth"} <= set(stems.values()):
        for name, stem in stems.items():
            if not set(names.INPUTS[stem]) & set(columns) and name not in groups.rows.factors:
                yield "Name not recognised", f"“{name}” enters no performance measure unless named “{stem}”."


def _values(groups: Groups) -> Iterator[tuple[str, str]]:
    frame = groups.rows.frame
    if "estimate" not in frame or "truth" not in frame:
        return
    mixed = [name for name in INPUTS if name in frame and not pd.api.types.is_numeric_dtype(frame[name])]
    texts = {name: sum(isinstance(value, str) for value in frame[name]) for name in mixed}
    if each := [f"{name} in {count(rows, 'row')}" for name, rows in texts.items() if rows]:
        yield "Text for a number", f"{listed(each)}. It counts as missing."
    for name in ("estimate", "truth"):
        if frame[name].isna().all():
            yield "No performance measures", f"“{name}” is missing in every row."


def _intervals(groups: Groups) -> Iterator[tuple[str, str]]:
    estimate, truth, se, lower, upper = map(groups.slots, INPUTS)
    usable = ~np.isnan(estimate) & ~np.isnan(truth)
    if rows := (usable & ((se < 0) | (lower > upper))).sum():
        text = f"In {count(rows, 'row')} lower is above upper, or se is negative. Those count as missing."
        yield "Impossible intervals", text
    low, high = (set(groups.method[groups.count(usable & ~np.isnan(end)) > 0]) for end in (lower, upper))
    if methods := [groups.rows.methods[method] or "the study" for method in sorted(low ^ high)]:
        text = f"The one limit from {listed(methods)} is not used. Make the other infinite."
        yield "Half an interval", text


def _repetition(groups: Groups) -> Iterator[tuple[str, str]]:
    def spread(values: Floats) -> Estimate:
        width = np.fmax.reduce(values, axis=-1) != np.fmin.reduce(values, axis=-1)
        return Estimate(width, width, (~np.isnan(values)).sum(axis=-1))

    varies, _, n = groups.measure(spread, groups.slots("estimate"))
    # One method may well be constant, such as an oracle, and so may one cell of rare events.
    if (n >= _ALIKE).any() and not varies[n > 0].any():
        yield "Identical reps", "All the reps of a cell gave the same estimate. Does the task set a seed?"
