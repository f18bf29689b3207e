"""Signs that a study's code does not do what its author meant, which the tables alone would hide."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from itcq.analysis.groups import Groups
from itcq.analysis.inputs import Inputs
from itcq.analysis.performance import Performance
from itcq.analysis.rows import Rows
from itcq.rounding import count, listed
from itcq.stats.estimate import Estimate, Floats
from itcq.stats.names import INPUTS

Notices = Iterator[tuple[str, str]]

# R's c() adds a value's own name after a dot: a coefficient's, or confint()'s "2.5 %".
_MEANT = re.compile(r"(estimate|truth|se)(?=\.|$)|(lower|upper)(?=\.\d|$)")
_ALIKE = 5  # reps that must agree before it is taken for more than chance


def mistakes(rows: Rows, groups: Groups | None, performance: Performance | None) -> list[tuple[str, str]]:
    """A topic and a text for each."""
    found: list[tuple[str, str]] = []
    if groups is not None:
        inputs = performance.inputs if performance else Inputs(groups)
        for part in (_names, _values, _impossible, _half_intervals, _repetition):
            found += part(inputs)
    found += _failures(rows)
    if performance:
        found += _missing(performance)
        if performance.wild:
            found.append(("Wild estimates", performance.wild.notice))
    return found


def _failures(rows: Rows) -> Notices:
    tasks = rows.tasks
    if failed := max(tasks["failed"], rows.failed_whole.sum()):
        yield "Failed tasks", f"{failed:,} of {sum(tasks.values()):,}. They are counted, not redrawn."
    if (alone := rows.failed & ~rows.failed_whole).any():
        runs = rows.frame.loc[alone, ["task_id", "method"]].drop_duplicates()  # One may fail in several rows.
        methods = runs["method"].fillna("(unnamed)").value_counts()
        each = [f"{name} in {count(n, 'task')}" for name, n in methods.items()]
        yield "Failed methods", f"{listed(each)}."


def _missing(performance: Performance) -> Notices:
    if missing := performance.table.frame["n_missing"].sum():
        yield "Missing estimates", f"{missing:,}, with no error raised. They are left out of the measures."
    groups, inputs = performance.groups, performance.inputs
    covered = performance.measures["coverage"].n
    if lacking := (groups.count(inputs.usable) - covered)[covered > 0].sum():
        text = f"{count(lacking, 'estimate')} had no se or interval, and coverage and power leave them out."
        yield "Missing intervals", text
    if lacking := (inputs.usable & inputs.has_test & np.isnan(inputs.p_value)).sum():
        yield "Missing p-values", f"{count(lacking, 'estimate')} had none, and power leaves them out."


def _names(inputs: Inputs) -> Notices:
    groups = inputs.groups
    stems = {name: found[0] for name in groups.rows.metrics if (found := _MEANT.match(name.lower()))}
    if {"estimate", "truth"} <= {*stems.values(), *inputs.metrics}:
        for name, stem in stems.items():
            lacks_it = ~groups.ever(~np.isnan(inputs.given(stem)))  # Other methods may have the right name.
            if (lacks_it & groups.ever(~np.isnan(groups.slots(name)))).any():
                yield "Name not recognised", f"“{name}” enters no performance measure unless named “{stem}”."


def _values(inputs: Inputs) -> Notices:
    frame = inputs.groups.rows.frame
    estimates = {"estimate", "truth"} <= set(inputs.metrics)
    read = [name for name in inputs.metrics if estimates or name in INPUTS["p_value"]]
    mixed = [name for name in read if not pd.api.types.is_numeric_dtype(frame[name])]
    texts = {name: sum(isinstance(value, str) for value in frame[name]) for name in mixed}
    if each := [f"{name} in {count(rows, 'row')}" for name, rows in texts.items() if rows]:
        yield "Text for a number", f"{listed(each)}. It counts as missing."
    if estimates and not inputs.answered.any():
        for name in ("estimate", "truth"):
            if frame[name].isna().all():
                yield "No performance measures", f"“{name}” is missing in every row."


def _impossible(inputs: Inputs) -> Notices:
    if rows := inputs.impossible_interval.sum():
        text = f"In {count(rows, 'row')} lower is above upper, se is negative or df is not positive."
        yield "Impossible intervals", f"{text} Those count as missing."
    if rows := inputs.impossible_p_value.sum():
        yield "Impossible p-values", f"In {count(rows, 'row')} it is outside 0 to 1, and counts as missing."


def _half_intervals(inputs: Inputs) -> Notices:
    groups = inputs.groups
    methods = np.unique(groups.method[groups.count(inputs.has_one_limit) > 0])
    if names := [groups.rows.methods[method] or "the study" for method in methods]:
        advice = "For a one-sided interval, make the other infinite."
        yield "Half an interval", f"The one limit from {listed(names)} is not used. {advice}"


def _repetition(inputs: Inputs) -> Notices:
    def spread(values: Floats) -> Estimate:
        width = np.fmax.reduce(values, axis=-1) != np.fmin.reduce(values, axis=-1)
        return Estimate(width, width, (~np.isnan(values)).sum(axis=-1))

    varies, _, n = inputs.groups.measure(spread, inputs.given("estimate"))
    # One method may well be constant, such as an oracle, and so may one cell of rare events.
    if (n >= _ALIKE).any() and not varies[n > 0].any():
        yield "Identical reps", "All the reps of a cell gave the same estimate. Does the task set a seed?"
