"""The tables of the SFW-06 report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from itcq import Table
from itcq.stats import Estimate

from . import design
from .decision import SWITCH_POINT_WARNING, linear_cost_rejected
from .design import ALL_POINTS
from .estimates import (
    cost_line,
    elasticities,
    finished,
    geometric_mean,
    load_slope,
    select,
    slope,
    timing_residuals,
)

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

_HOURS_PER_1000 = 1000 / 3600


def make_tables(results: pd.DataFrame) -> list[Table]:
    """Every table that has at least one row."""
    import pandas as pd

    rows = finished(results)
    first, last = ALL_POINTS
    warning = SWITCH_POINT_WARNING * linear_cost_rejected(rows)
    contents = {
        "elasticities": (
            _elasticities(rows),
            f"Slopes on log Q, from {first} to last_Q, of the logs of t_grad (e_g), G (e_G), their product "
            "(e_C) and whole-fit CPU per effective draw. The M-spline row decides nothing.",
        ),
        "switch_points": (
            _switch_points(rows),
            "t_grad = a + cQ in microseconds, fitted with relative weights. At the switch point a / c, "
            "integration is half of the cost; there is none unless c is positive. e_g is the slope of log "
            f"t_grad on log Q, from {first} to {last}. {warning}".strip(),
        ),
        "e2_cells": (
            _fits(rows),
            "G is leapfrogs per effective draw. CPU hours are for 1000 effective draws: as t_grad times G, "
            "and from whole fits, which include warm-up and set-up. All three are geometric means. R-hat is "
            "the largest over the repeats, and the other diagnostics are means.",
        ),
        "e1_cells": (_timings(rows), "The geometric mean of user CPU a gradient, in microseconds."),
        "load": (
            _load(rows),
            "The load average over the run, and the slope on it of the timings' log residuals from their "
            "cells' means. A slope of 0.01 is 1% slower for each unit of load.",
        ),
    }
    tables = [Table(name, pd.DataFrame(list(lines)), caption) for name, (lines, caption) in contents.items()]
    return [table for table in tables if len(table.frame)]


def _columns(**estimates: Estimate) -> Row:
    pairs = (((name, value.estimate), (f"{name}_mcse", value.mcse)) for name, value in estimates.items())
    return dict(column for pair in pairs for column in pair)


def _factors(cell: design.Cell, *others: str) -> Row:
    return {name: cell[name] for name in ("outcome", "effects", "S", "p", *others)}


def _scaled(value: Estimate, factor: float) -> Estimate:
    return Estimate(value.estimate * factor, value.mcse * factor, value.n)


def _measured_cells(rows: pd.DataFrame, experiment: str) -> Iterator[tuple[design.Cell, pd.DataFrame]]:
    found: Any = rows[list(design.CELLS[0])].drop_duplicates().to_dict("records")
    for cell in (*design.CELLS, *(cell for cell in found if cell not in design.CELLS)):
        if cell["experiment"] == experiment and len(repeats := select(rows, cell)):
            yield cell, repeats


def _elasticities(rows: pd.DataFrame) -> Iterator[Row]:
    spans = [
        *((each, ALL_POINTS) for each in design.PRIMARY),
        (design.SAMPLED_SURVIVAL, design.SURVIVAL_POINTS),
    ]
    for configuration, span in spans:
        e_g, e_G, e_C, whole_fit, _ = elasticities(rows, configuration, span)
        if e_C.n:
            slopes = _columns(e_g=e_g, e_G=e_G, e_C=e_C, whole_fit=whole_fit)
            yield _factors(configuration) | {"last_Q": span[1]} | slopes


def _switch_points(rows: pd.DataFrame) -> Iterator[Row]:
    for configuration in design.CONFIGURATIONS:
        a, c, switch_point, _ = cost_line(rows, configuration)
        if a.n:
            fit = _columns(a=a, c=c, switch_point=switch_point, e_g=slope(rows, "t_grad", configuration))
            yield _factors(configuration) | {"n_reps": a.n} | fit


def _fits(rows: pd.DataFrame) -> Iterator[Row]:
    for cell, fits in _measured_cells(rows, "E2"):
        G = geometric_mean(fits["G"])
        t_grad = geometric_mean(select(rows, {**cell, "experiment": "E1"})["t_grad"])
        mcse = ((G.mcse * t_grad.estimate) ** 2 + (t_grad.mcse * G.estimate) ** 2) ** 0.5
        costs = _columns(
            G=G,
            cpu_hours=_scaled(Estimate(G.estimate * t_grad.estimate, mcse, G.n), _HOURS_PER_1000),
            whole_fit_cpu_hours=_scaled(geometric_mean(fits["whole_fit"]), _HOURS_PER_1000),
        )
        diagnostics = {
            name: fits[name].mean() for name in ("ess_bulk", "ess_tail", "divergence_rate", "treedepth")
        }
        yield _factors(cell, "Q") | {"n_reps": len(fits)} | costs | diagnostics | {"rhat": fits["rhat"].max()}


def _timings(rows: pd.DataFrame) -> Iterator[Row]:
    for cell, timings in _measured_cells(rows, "E1"):
        sizes = {"rows": design.integration_rows(cell), "n_reps": len(timings)}
        microseconds = _scaled(geometric_mean(timings["t_grad"]), 1e6)
        yield _factors(cell, "regression", "Q") | sizes | _columns(t_grad_us=microseconds)


def _load(rows: pd.DataFrame) -> Iterator[Row]:
    if len(load := rows["load_average"].dropna()):
        summary = {"tasks": len(load), "lowest": load.min(), "median": load.median(), "highest": load.max()}
        yield summary | _columns(residual_slope=load_slope(timing_residuals(rows)))
