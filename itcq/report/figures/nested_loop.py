"""A measure along all the cells, in nested order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from itcq import plots
from itcq.report.figures.layout import Layout
from itcq.report.figures.panels import Measure, finite, mark_wild
from itcq.rounding import elide
from itcq.stats.estimate import Z95
from itcq.study.findings import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_OVERLAID = 2  # methods that can share a panel


def nested_loop_plots(layout: Layout, measure: Measure) -> list[Figure]:
    if len(layout) < 2:
        return []
    overlaid = len(measure.methods) <= _OVERLAID and len(layout) <= 60
    edges = np.arange(len(layout) + 1)

    def draw(canvas: Canvas) -> None:
        heights = [2.4] if overlaid else [min(1.3, 5.2 / len(measure.methods))] * len(measure.methods)
        heights.append(0.4 * len(layout.loops))
        canvas.set_size_inches(plots.WIDTH, sum(heights) + 0.2 * len(heights) + 0.2)
        *axes, key = canvas.subplots(len(heights), sharex=True, height_ratios=heights)
        steps = []
        for column, method in enumerate(measure.methods):
            ax = axes[0 if overlaid else column]
            value, half = finite(measure.values[:, column]), Z95 * finite(measure.mcses[:, column])
            index = column if overlaid else 0
            ink: dict[str, Any] = {"color": plots.colour(index), "rasterized": len(layout) > 1000}
            ax.stairs(value + half, edges, baseline=value - half, fill=True, alpha=0.2, linewidth=0, **ink)
            ink |= {"linestyle": plots.linestyle(index), "linewidth": 1.3 if len(layout) <= 60 else 0.8}
            steps.append(ax.stairs(value, edges, baseline=None, **ink))
            if not overlaid:
                ax.set_title(elide(layout.method(method), 90), loc="left", pad=2, fontweight="bold")
        for ax in axes:
            ax.sharey(axes[0])
            ax.use_sticky_edges = False
            ax.margins(y=0.06)
            ax.tick_params(axis="x", length=0)
            ax.set_ylabel(measure.title)
            ax.grid(axis="y")
            if measure.has_target:
                plots.threshold(ax, measure.target)
                ax.lines[-1].set_zorder(3)
        if measure.has_wild.any():
            _mark_wild(axes, measure, overlaid=overlaid)
        if overlaid and any(names := [elide(layout.method(method)) for method in measure.methods]):
            canvas.legend(steps, names, loc="outside upper center", ncols=_OVERLAID)
        layout.draw_loops(key)

    caption = (
        f"Nested-loop plot of {measure.name}. Each step is a cell, and the lines beneath give its factors, "
        "with levels rising in the order listed. Bands are 95% Monte Carlo intervals."
    )
    if measure.has_target:
        caption += f" The dashed line is {measure.target:g}."
    return [Figure(f"nested-loop-{measure.name}", draw, caption)]


def _mark_wild(axes: Sequence[Axes], measure: Measure, *, overlaid: bool) -> None:
    """Fit the shared scale to the values without wild estimates, and mark the cells that have any."""
    ends = measure.ends(np.arange(len(measure.values)))
    margin = 0.08 * np.ptp(ends) or 0.05
    axes[0].set_ylim(ends.min() - margin, ends.max() + margin)
    for column, wild in enumerate(measure.has_wild.T):
        ax, colour, offset = axes[0], plots.colour(column), (column + 1) / (len(measure.methods) + 1)
        if not overlaid:
            ax, colour, offset = axes[column], plots.colour(0), 0.5
        at = np.flatnonzero(wild).astype(float) + offset
        mark_wild(ax, at, measure.values[wild, column], measure.tame[wild, column], "y", colour)
