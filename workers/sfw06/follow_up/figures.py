"""The map as a picture, and the evidence for it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from itcq import Figure, plots

from ..design import EFFECTS
from .cost import finished
from .design import BUDGETS, COST_FACTOR, COVARIATES, EFFECTIVE_DRAWS, OUTCOMES, POINTS, STUDIES, TOLERANCE
from .tables import cost_map, errors, map_caption, points_needed
from .validation import held_out_costs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# Each budget is darker than the one before, so that the map survives greyscale.
_SHADES = ["#f3f8fb", "#b9dcf0", "#E69F00", "#D55E00"]


def make_figures(results: pd.DataFrame) -> list[Figure]:
    """Every figure that has something to show."""
    rows = finished(results)
    figures = []
    if len(costs := cost_map(rows)):
        caption = (
            f"{map_caption(rows, costs)} A frame marks the least Q at which the "
            f"integration error stays within {TOLERANCE} posterior SD."
        )
        figures.append(Figure("map", partial(_draw_map, costs, points_needed(rows)), caption))
    if len(measured := errors(rows)):
        caption = "The root mean square shift in the contrast against Q, on log scales."
        figures.append(Figure("integration_error", partial(_draw_errors, measured), caption))
    if len(cells := held_out_costs(rows).dropna(subset=["measured", "predicted"])):
        caption = (
            "Each cell's cost as predicted without it, over that measured. No fit in these was censored."
        )
        figures.append(Figure("held_out", partial(_draw_held_out, cells), caption))
    return figures


def duration(seconds: float) -> str:
    """To about two digits, such as '3.5 s' or '12 min'."""
    units = {"d": 86_400, "h": 3600, "min": 60}
    unit = next((name for name, length in units.items() if seconds > length), "s")
    amount = seconds / units.get(unit, 1)
    return f"{amount:.{int(amount < 9.95)}f} {unit}"


def _draw_map(costs: pd.DataFrame, needed: dict[Any, int], canvas: Canvas) -> None:
    from matplotlib.patches import Patch

    panels = list(costs.reset_index().groupby(["outcome", "effects"], sort=False))
    lines = -(-len(panels) // len(EFFECTS))
    canvas.set_size_inches(plots.WIDTH, 0.6 + 2.2 * lines)
    for number, ((outcome, effects), own) in enumerate(panels, start=1):
        ax = canvas.add_subplot(lines, min(len(panels), len(EFFECTS)), number)
        _draw_panel(ax, own, [needed.get((outcome, S, p)) for S, p in zip(own["S"], own["p"], strict=True)])
        ax.set_title(f"{outcome}, {effects} effects")
    names = [*(f"Within one {name}" for name in BUDGETS), "Longer"]
    keys = [Patch(facecolor=shade, edgecolor=plots.GREY, linewidth=0.4) for shade in _SHADES]
    canvas.legend(keys, names, loc="outside upper center", ncols=len(keys))
    canvas.supxlabel("Integration points, Q")


def _draw_panel(ax: Axes, own: pd.DataFrame, needed: list[int | None]) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Rectangle

    seconds = own[POINTS].to_numpy(float)
    budget = np.searchsorted(list(BUDGETS.values()), seconds)
    ax.pcolormesh(budget, cmap=ListedColormap(_SHADES), vmin=0, vmax=len(BUDGETS), edgecolors="white", lw=0.5)
    for (row, column), cost in np.ndenumerate(seconds):
        ax.text(column + 0.5, row + 0.5, duration(float(cost)), ha="center", va="center_baseline", size=6.5)
        if POINTS[column] == needed[row]:
            ax.add_patch(Rectangle((column, row), 1, 1, fill=False, linewidth=0.9, clip_on=False, zorder=3))
    ax.set_xticks(np.arange(len(POINTS)) + 0.5, map(str, POINTS))
    names = [f"S={S} p={p}" for S, p in zip(own["S"], own["p"], strict=True)]
    ax.set_yticks(np.arange(len(own)) + 0.5, names)
    ax.invert_yaxis()
    ax.tick_params(length=0, labelsize="small")
    ax.spines[:].set_visible(False)


def _draw_errors(measured: pd.DataFrame, canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 3.2)
    axes = canvas.subplots(1, len(OUTCOMES), sharey=True)
    entries = {}
    for ax, outcome in zip(axes, OUTCOMES, strict=True):
        networks: Any = measured[measured["outcome"] == outcome].groupby(["p", "S"])
        for (p, S), own in networks:
            style = plots.style(COVARIATES.index(p)) | {"linestyle": plots.linestyle(STUDIES.index(S))}
            [entries[f"p={p} S={S}"]] = ax.plot(own["Q"], own["error"], **style)
        plots.threshold(ax, TOLERANCE, "tolerance")
        plots.log_axis(ax, "x", POINTS)
        plots.log_axis(ax, "y")
        ax.set_title(outcome)
        ax.tick_params(labelsize="small")
    canvas.legend(entries.values(), entries, loc="outside right center")
    canvas.supxlabel("Integration points, Q")
    axes[0].set_ylabel("Error, in posterior SDs")


def _draw_held_out(cells: pd.DataFrame, canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 3.2)
    ax = canvas.subplots()
    kinds: Any = cells.groupby(["outcome", "effects"], observed=True)
    for (outcome, effects), own in kinds:
        style = plots.style(OUTCOMES.index(outcome))
        style["linestyle"] = "none"
        fill = "full" if effects == "fixed" else "none"
        ax.plot(own["measured"], own["ratio"], **style, fillstyle=fill, label=f"{outcome}, {effects}")
    for limit in (1 / COST_FACTOR, COST_FACTOR):
        plots.threshold(ax, limit)
    plots.log_axis(ax, "x")
    plots.log_axis(ax, "y", [0.25, 0.5, 1, 2, 4])
    ax.set(
        xlabel=f"Measured CPU seconds for {EFFECTIVE_DRAWS:,} effective draws",
        ylabel="Predicted over measured",
    )
    canvas.legend(loc="outside right center")
