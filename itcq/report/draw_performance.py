"""Nested-loop, lollipop and zip plots, for any study with estimates."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from itcq import plots
from itcq.report.layout import Layout
from itcq.report.performance import NOMINAL, Performance
from itcq.report.rounding import elide
from itcq.report.rows import Indices
from itcq.stats.estimate import Z95, Floats
from itcq.study.findings import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_TARGETS = {"bias": 0.0, "coverage": NOMINAL}
_METHODS, _METHOD_PAGES = 8, 3  # methods in a figure; such figures
_ROWS, _ROW_PAGES = 50, 4  # cells in a lollipop plot; such plots
_ZIP_CELLS, _ZIP_LINES = 6, 120
_OVERLAID = 3  # methods that can share a nested-loop panel


@dataclass(frozen=True)
class _Measure:
    """One measure, with a row for each cell of the layout and a column for each of `methods`."""

    name: str
    methods: Indices
    values: Floats
    mcses: Floats

    @property
    def distance(self) -> Floats:
        """How far each cell's worst method is from the target; -1 where there is none."""
        return np.asarray(np.fmax.reduce(np.abs(self.values - _TARGETS[self.name]), axis=1, initial=-1))


def performance_figures(performance: Performance) -> list[Figure]:
    """The figures that have something to show, split into pages that stay legible."""
    groups, layout = performance.groups, Layout(performance.groups)
    methods = np.unique(groups.method[performance.measures["bias"][2] > 0])
    pages = np.array_split(shown := methods[: _METHODS * _METHOD_PAGES], -(-len(shown) // _METHODS))
    kinds: list[list[Figure]] = [[], [], []]
    for page, part in enumerate(pages, 1):
        suffix = f"-methods-{page}" if len(pages) > 1 else ""
        note = f" {len(part)} of the {len(methods):,} methods." if len(pages) > 1 else ""
        for name in _TARGETS:
            values, mcses, _ = performance.measures[name]
            measure = _Measure(name, part, layout.matrix(values, part), layout.matrix(mcses, part))
            if np.isfinite(measure.values).any():
                drawn = (
                    _nested_loops(layout, measure),
                    _lollipops(layout, measure),
                    _zips(layout, measure, performance) if name == "coverage" else [],
                )
                if np.isinf(measure.values).any():
                    note += " Infinite values are not drawn."
                for kind, figures in zip(kinds, drawn, strict=True):
                    kind += [Figure(each.id + suffix, each.draw, each.caption + note) for each in figures]
    return [figure for kind in kinds for figure in kind]


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _nested_loops(layout: Layout, measure: _Measure) -> list[Figure]:
    if len(layout) < 2:
        return []
    overlaid = len(measure.methods) <= _OVERLAID and len(layout) <= 60
    edges = np.arange(len(layout) + 1)

    def draw(canvas: Canvas) -> None:
        heights = [2.4] if overlaid else [min(1.6, 5.6 / len(measure.methods))] * len(measure.methods)
        heights.append(0.36 * len(layout.loops))
        canvas.set_size_inches(plots.WIDTH, sum(heights) + 0.2 * len(heights) + 0.2)
        *axes, key = canvas.subplots(len(heights), sharex=True, height_ratios=heights)
        steps = []
        for column, method in enumerate(measure.methods):
            ax = axes[0 if overlaid else column]
            value, half = _finite(measure.values[:, column]), Z95 * _finite(measure.mcses[:, column])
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
            ax.tick_params(axis="x", length=0)
            ax.set_ylabel(measure.name.capitalize())
            ax.grid(axis="y")
            plots.threshold(ax, _TARGETS[measure.name])
        if overlaid and any(names := [elide(layout.method(method)) for method in measure.methods]):
            canvas.legend(steps, names, loc="outside upper center", ncols=_OVERLAID)
        layout.draw_loops(key)

    caption = (
        f"Nested-loop plot of {measure.name}. Each step is a cell, and the lines beneath give its factors, "
        f"with levels rising in the order listed. Bands are 95% Monte Carlo intervals; the dashed line is "
        f"{_TARGETS[measure.name]:g}."
    )
    return [Figure(f"nested-loop-{measure.name}", draw, caption)]


def _lollipops(layout: Layout, measure: _Measure) -> list[Figure]:
    target, rows = _TARGETS[measure.name], np.arange(len(layout))
    caption = f"Lollipop plot of {measure.name}: stems from {target:g}, bars for 95% Monte Carlo intervals."
    if len(rows) > _ROWS * _ROW_PAGES:
        rows = np.sort(np.argsort(-measure.distance, kind="stable")[:_ROWS])
        caption += f" The {_ROWS} cells of {len(layout):,} where a method is farthest from {target:g}."
    # One scale for every panel and page.
    value, half = _finite(measure.values[rows]), Z95 * np.nan_to_num(_finite(measure.mcses[rows]))
    low, high = np.nanmin(value - half, initial=target), np.nanmax(value + half, initial=target)
    margin = 0.08 * (high - low) or 0.05

    def draw(canvas: Canvas, page: Indices) -> None:
        canvas.set_size_inches(plots.WIDTH, 0.95 + len(page) * (0.145 if len(page) > 16 else 0.22))
        y = np.arange(len(page))
        for column, ax in enumerate(_method_columns(canvas, layout, measure, page, rows=1)[0]):
            value = _finite(measure.values[page, column])
            ax.hlines(y, target, value, color="#aaaaaa", linewidth=2.4)
            plots.intervals(ax, y, value, _finite(measure.mcses[page, column]), horizontal=True)
            ax.lines[0].set_markersize(2.8)
            plots.threshold(ax, target, axis="x")
            layout.draw_bands(ax, page)
            ax.set(xlim=(low - margin, high + margin), ylim=(len(page) - 0.5, -0.5), yticks=[])
            ax.spines["left"].set_visible(False)
        canvas.supxlabel(measure.name.capitalize())

    pages = np.array_split(rows, -(-len(rows) // _ROWS))
    return [
        Figure(
            f"lollipop-{measure.name}" + f"-{number}" * (len(pages) > 1),
            partial(draw, page=page),
            caption + f" Cells {page[0] + 1} to {page[-1] + 1} of {len(layout)}." * (len(pages) > 1),
        )
        for number, page in enumerate(pages, 1)
    ]


def _method_columns(canvas: Canvas, layout: Layout, measure: _Measure, cells: Indices, *, rows: int) -> Any:
    """Rows of axes with a titled column for each method, and the cells' factors down their left."""
    columns, labels = len(measure.methods), layout.label_width(cells)
    width = (plots.WIDTH - labels) / columns
    grid = canvas.add_gridspec(rows, columns + 1, width_ratios=[labels + 0.01, *[width] * columns])
    layout.draw_labels(canvas.add_subplot(grid[:, 0]), cells, repeat=rows > 1)
    axes = [[canvas.add_subplot(grid[row, column + 1]) for column in range(columns)] for row in range(rows)]
    for ax, method in zip(axes[0], measure.methods, strict=True):
        title = textwrap.fill(elide(layout.method(method), 60), max(6, int(width * 15)))
        ax.set_title(title, fontsize=7.5, fontweight="bold")
    for row in axes:
        for ax in row:
            ax.locator_params(axis="x", nbins=max(2, min(6, int(width * 2.6))))
            ax.tick_params(labelsize=6.5, length=2, pad=1.5)
    return axes


def _zips(layout: Layout, measure: _Measure, performance: Performance) -> list[Figure]:
    rows = np.flatnonzero(measure.distance >= 0)
    caption = (
        "Zip plot. Each line is one rep's interval less its truth, ranked by how nearly it misses; dark "
        f"lines miss. At nominal coverage they begin at the dashed line, {NOMINAL:.0%}; the number is the "
        f"coverage. At most {_ZIP_LINES} evenly spaced ranks are drawn, and the widest run off the scale."
    )
    if len(rows) > _ZIP_CELLS:
        caption += f" {_ZIP_CELLS} of {len(rows):,} cells, evenly spread from the worst coverage to the best."
        ranked = rows[np.argsort(-measure.distance[rows], kind="stable")]
        rows = ranked[np.linspace(0, len(rows) - 1, _ZIP_CELLS).round().astype(int)]
    group_at = layout.matrix(np.arange(len(performance.groups), dtype=float), measure.methods)

    def draw(canvas: Canvas) -> None:
        canvas.set_size_inches(plots.WIDTH, 0.7 + len(rows) * (1.15 if len(rows) > 2 else 1.9))
        for row, axes in zip(
            rows, _method_columns(canvas, layout, measure, rows, rows=len(rows)), strict=True
        ):
            teeth = [_teeth(performance, group) for group in group_at[row]]
            ends = np.abs(np.concatenate([part[:2].ravel() for part in teeth]))
            ends = ends[np.isfinite(ends) & (ends > 0)]
            reach = 1.15 * np.quantile(ends, 0.99) if len(ends) else 1.0
            for ax, part, coverage in zip(axes, teeth, measure.values[row], strict=True):
                _zip(ax, part, reach, coverage)
                ax.set_yticks([0, 50, 95] if ax is axes[0] else [])
            axes[0].set_ylabel("Centile", fontsize=7, labelpad=1)
        canvas.supxlabel("Interval less truth")

    return [Figure("zip", draw, caption)]


@np.errstate(all="ignore")
def _teeth(performance: Performance, group: float) -> Floats:
    """A group's intervals less the truth, and their centiles, thinned: rows of lower, upper, centile."""
    if np.isnan(group):
        return np.empty((3, 0))
    slots: Sequence[Floats] = (performance.truth, performance.lower, performance.upper)
    truth, low, high = (performance.groups.of(each, int(group)) for each in slots)
    limits = np.array([low - truth, high - truth])
    low, high = limits = limits[:, ~np.isnan(limits).any(axis=0)]
    # For estimate ± z se this is the usual ranking by |error| / se.
    order = np.lexsort((np.nan_to_num(np.abs(low + high) / (high - low)), (low > 0) | (high < 0)))
    share = (np.arange(lines := min(len(order), _ZIP_LINES)) + 0.5) / lines
    return np.vstack([limits[:, order[(share * len(order)).astype(int)]], 100 * share])


def _zip(ax: Axes, teeth: Floats, reach: float, coverage: float) -> None:
    misses = (teeth[0] > 0) | (teeth[1] < 0)
    for chosen, colour in ((~misses, "#9ccbe8"), (misses, "#8a2f00")):
        low, high, centile = teeth[:, chosen]
        gap = np.full(len(low), np.nan)
        x = np.clip([low, high, gap], -2 * reach, 2 * reach).T.ravel()
        ax.plot(x, np.repeat(centile, 3), color=colour, linewidth=0.7, solid_capstyle="butt")
    ax.axvline(0, color="black", linewidth=0.5)
    plots.threshold(ax, 100 * NOMINAL)
    ax.set(xlim=(-reach, reach), ylim=(0, 101))
    if not np.isnan(coverage):
        ax.text(0.02, 0.03, f"{coverage:.0%}", transform=ax.transAxes, fontsize=6.5)
