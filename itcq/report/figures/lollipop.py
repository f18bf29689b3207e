"""A measure with its Monte Carlo interval, a row for each cell and a panel for each method."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from itcq import plots
from itcq.analysis.rows import Indices
from itcq.report.figures.layout import Layout
from itcq.report.figures.panels import Measure, finite, mark_wild, method_title, sparse_ticks
from itcq.study.findings import Figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_ROWS, _ROW_PAGES = 50, 4  # cells in one plot; such plots


def lollipop_plots(layout: Layout, measure: Measure) -> list[Figure]:
    target, rows = measure.target, np.arange(len(layout))
    caption = f"Lollipop plot of {measure.name}: stems from {target:g}, bars for 95% Monte Carlo intervals."
    if len(rows) > _ROWS * _ROW_PAGES:
        rows = np.sort(np.argsort(-measure.distance, kind="stable")[:_ROWS])
        caption += f" The {_ROWS} cells of {len(layout):,} where a method is farthest from {target:g}."
    ends = measure.ends(rows)
    # One method far from the target would flatten the others' intervals into dots.
    if np.ptp(ends) > 3 * np.ptp(ends, axis=0).min() and len(measure.methods) > 2:
        caption += " Each method has its own scale."
    else:
        ends[:] = [[ends.min()], [ends.max()]]

    def draw(canvas: Canvas, page: Indices) -> None:
        canvas.set_size_inches(plots.WIDTH, 0.95 + len(page) * (0.145 if len(page) > 16 else 0.22))
        labels, columns = layout.label_width(page), len(measure.methods)
        width = (plots.WIDTH - labels) / columns
        key, *axes = canvas.subplots(1, columns + 1, width_ratios=[labels + 0.01, *[width] * columns])
        layout.draw_labels(key, page)
        y = np.arange(len(page), dtype=float)
        for column, (ax, (low, high)) in enumerate(zip(axes, ends.T, strict=True)):
            value, margin = finite(measure.values[page, column]), 0.08 * (high - low) or 0.05
            ax.hlines(y, target, value, color="#bbbbbb", linewidth=2.4)
            plots.intervals(ax, y, value, finite(measure.mcses[page, column]), horizontal=True)
            ax.lines[0].set_markersize(2.8)
            plots.threshold(ax, target, axis="x")
            layout.draw_bands(ax, page)
            ax.set(xlim=(low - margin, high + margin), ylim=(len(page) - 0.5, -0.5), yticks=[])
            if (wild := measure.has_wild[page, column]).any():
                mark_wild(
                    ax,
                    y[wild],
                    measure.values[page[wild], column],
                    measure.tame[page[wild], column],
                    "x",
                    plots.colour(0),
                )
            ax.spines["left"].set_visible(False)
            method_title(ax, layout.method(measure.methods[column]), width)
            sparse_ticks(ax, width)
        canvas.supxlabel(measure.title, x=(1 + labels / plots.WIDTH) / 2)

    pages = layout.pages(rows, _ROWS)
    name = f"lollipop-{measure.name}"
    if len(pages) == 1:
        return [Figure(name, partial(draw, page=rows), caption)]
    return [
        Figure(
            f"{name}-{number}",
            partial(draw, page=page),
            f"{caption} Cells {page[0] + 1} to {page[-1] + 1} of {len(layout)}.",
        )
        for number, page in enumerate(pages, 1)
    ]
