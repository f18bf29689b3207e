"""The figures of the SFW-06 report."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from itcq import Figure, plots

from . import design
from .decision import REFUTED, ROWS_BIND, SWITCH_POINT_WARNING, linear_cost_rejected
from .estimates import cells_of, cost_line, elasticities, finished, load_slope, select, timing_residuals

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_Q_LIMITS = (22, 740)


def make_figures(results: pd.DataFrame) -> list[Figure]:
    """Every figure that has something to show."""
    rows = finished(results)
    residuals = timing_residuals(rows)
    figures = []
    if any(not math.isnan(elasticities(rows, each).e_C.estimate) for each in design.PRIMARY):
        caption = (
            "The elasticity of CPU per effective draw in Q, and its two parts, with 95% Monte Carlo "
            f"intervals from t. Integration rows bind if both totals are at least {ROWS_BIND}; the claim is "
            f"refuted if both are at most {REFUTED}."
        )
        figures.append(Figure("elasticity", partial(_draw_elasticity, rows), caption))
    if timed := [each for each in design.CONFIGURATIONS if len(select(rows, cells_of("E1", each)))]:
        caption = (
            "CPU a gradient against the number of integration points, on log scales. Points are timings and "
            "curves are the fitted a + cQ. Left of the switch point Q*, integration is under half of the "
            "cost; a Q* beyond the axis is only written. Each outcome has a vertical scale of its own. "
            f"{SWITCH_POINT_WARNING * linear_cost_rejected(rows)}"
        )
        figures.append(Figure("scaling_map", partial(_draw_scaling_map, rows, timed), caption.strip()))
    if len(residuals):
        caption = (
            "Each timing against the load average when it was taken, as a log residual from its cell's mean: "
            "0.1 is about 10% slower. A trend means that other work on the machine affected the timings."
        )
        figures.append(Figure("load", partial(_draw_load, residuals), caption))
    return figures


def _draw_elasticity(rows: pd.DataFrame, canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 2.8)
    ax = canvas.subplots()
    parts = {"e_g": "Arithmetic, e_g", "e_G": "Geometry, e_G", "e_C": "Total, e_C"}
    for index, configuration in enumerate(design.PRIMARY):
        slopes = elasticities(rows, configuration)
        values = [getattr(slopes, part) for part in parts]
        estimates, mcses, _ = zip(*values, strict=True)
        dfs = [value.df or math.inf for value in values]
        positions = np.arange(len(parts)) + 0.24 * index - 0.12
        label = f"{configuration['effects'].capitalize()} effects"
        plots.intervals(ax, positions, estimates, mcses, index=index, label=label, horizontal=True, dfs=dfs)
    ax.axvline(0, color=plots.GREY, linewidth=0.5)
    plots.threshold(ax, REFUTED, f"refuted: ≤ {REFUTED}", axis="x")
    plots.threshold(ax, ROWS_BIND, f"rows bind: ≥ {ROWS_BIND}", axis="x")
    ax.set_yticks(range(len(parts)), list(parts.values()))
    ax.set(
        ylim=(2.5, -0.7),
        xlim=(None, max(1.0, ax.get_xlim()[1])),
        xlabel="Elasticity in Q ({outcome}, S={S}, p={p})".format_map(design.PRIMARY[0]),
    )
    canvas.legend(loc="outside upper center", ncols=2)


def _draw_scaling_map(rows: pd.DataFrame, configurations: list[dict[str, object]], canvas: Canvas) -> None:
    columns = min(len(configurations), 4)
    lines = math.ceil(len(configurations) / columns)
    canvas.set_size_inches(plots.WIDTH, 0.9 + 1.7 * lines)
    first_of_outcome: dict[object, Axes] = {}
    for number, configuration in enumerate(configurations, start=1):
        ax = canvas.add_subplot(lines, columns, number, sharey=first_of_outcome.get(configuration["outcome"]))
        first_of_outcome.setdefault(configuration["outcome"], ax)
        _draw_configuration(ax, rows, configuration)
    entries = {
        label: handle
        for ax in canvas.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    canvas.legend(entries.values(), entries, loc="outside upper center", ncols=len(entries))
    canvas.supxlabel("Integration points, Q")
    canvas.supylabel("CPU a gradient (µs)")


def _draw_configuration(ax: Axes, rows: pd.DataFrame, configuration: design.Cell) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    timings = select(rows, cells_of("E1", configuration))
    ax.plot(
        timings["Q"], 1e6 * timings["t_grad"], "o", color=plots.colour(0), ms=3, mfc="none", label="Timing"
    )
    a, c, switch_point, _ = (value.estimate for value in cost_line(rows, configuration))
    if not math.isnan(a):
        Q = np.geomspace(design.POINTS[0], design.POINTS[-1])
        ax.plot(Q, a + c * Q, color=plots.colour(0), label="a + cQ")
        note = "no Q*" if math.isnan(switch_point) else f"Q* = {switch_point:z.0f}".replace("-", "−")
        ax.text(0.98, 0.04, note, transform=ax.transAxes, ha="right", fontsize="small")
    if _Q_LIMITS[0] < switch_point < _Q_LIMITS[1]:
        ax.plot(switch_point, 2 * a, "D", color=plots.colour(4), mec="black", ms=5, label="Switch point, Q*")
    default = f"Default Q = {design.DEFAULT_POINTS}"
    ax.axvline(design.DEFAULT_POINTS, color=plots.GREY, linestyle="--", linewidth=0.8, label=default)
    ax.set_title(design.describe(configuration).replace(" S=", "\nS="), fontsize="small")
    plots.log_axis(ax, "x", design.POINTS)
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_xlim(_Q_LIMITS)
    ax.tick_params(labelsize="small")


def _draw_load(residuals: pd.DataFrame, canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 3.0)
    ax = canvas.subplots()
    for index, outcome in enumerate(design.OUTCOMES):
        timings = select(residuals, {"outcome": outcome})
        points = timings["load_average"], timings["residual"], plots.marker(index)
        ax.plot(*points, color=plots.colour(index), markerfacecolor="none", label=outcome)
    ax.axhline(0, color=plots.GREY, linewidth=0.5)
    trend, load = load_slope(residuals).estimate, residuals["load_average"]
    if not math.isnan(trend):
        ends = np.array([load.min(), load.max()])
        fitted = residuals["residual"].mean() + trend * (ends - load.mean())
        ax.plot(ends, fitted, color="black", label="Slope within cells")
    ax.set(xlabel="Load average", ylabel="Residual of log t_grad")
    canvas.legend(loc="outside upper center", ncols=3)
