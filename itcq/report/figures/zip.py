"""The intervals behind a coverage, ranked by how nearly they miss."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itcq import plots
from itcq.analysis.performance import Performance
from itcq.report.figures.layout import Layout
from itcq.report.figures.panels import Measure, method_title, sparse_ticks
from itcq.rounding import elide
from itcq.stats.estimate import Floats, Mask
from itcq.study.findings import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_ZIP_CELLS, _ZIP_LINES = 6, 120


def zip_plots(layout: Layout, measure: Measure, performance: Performance) -> list[Figure]:
    rows = np.flatnonzero(measure.distance >= 0)
    caption = (
        "Zip plot. Each line is one rep's interval less its truth, ranked by how nearly it misses; dark "
        f"lines miss. At nominal coverage they begin at the dashed line, {100 * measure.target:g}%; the "
        f"number is the coverage. At most {_ZIP_LINES} evenly spaced ranks are drawn, and the widest run "
        "off the scale."
    )
    if len(rows) > _ZIP_CELLS:
        caption += f" {_ZIP_CELLS} of {len(rows):,} cells, from the farthest from nominal to the nearest."
        ranked = rows[np.argsort(-measure.distance[rows], kind="stable")]
        rows = ranked[np.linspace(0, len(rows) - 1, _ZIP_CELLS).round().astype(int)]
    group_at = layout.matrix(np.arange(len(performance.groups), dtype=float), measure.methods)
    width = (plots.WIDTH - 0.5) / len(measure.methods)

    def draw(canvas: Canvas) -> None:
        canvas.set_size_inches(plots.WIDTH, 0.5 + len(rows) * (1.15 if len(rows) > 2 else 1.9))
        grid = canvas.subplots(len(rows), len(measure.methods), squeeze=False)
        for row, axes in zip(rows.tolist(), grid, strict=True):
            teeth = [_teeth(performance, group) for group in group_at[row]]
            reach = _reach(teeth)
            for ax, part, coverage in zip(axes, teeth, measure.values[row], strict=True):
                _zip(ax, part, reach, coverage)
                plots.threshold(ax, 100 * measure.target)
                sparse_ticks(ax, width)
                ax.set_yticks([0, 50, 100 * measure.target] if ax is axes[0] else [])
            # A blank title keeps a line free for the cell, which is wider than one panel.
            axes[0].set_title(" ", loc="left", fontsize=7, pad=5)
            cell = elide(layout.describe(row), 120)
            axes[0].annotate(cell, (0, 1), (0, 4), "axes fraction", "offset points", size=7, in_layout=False)
        for ax, method in zip(grid[0], measure.methods, strict=True):
            method_title(ax, layout.method(method), width, pad=18)
        canvas.supxlabel("Interval less truth")
        canvas.supylabel("Centile of the ranking")

    return [Figure("zip", draw, caption)]


class Teeth(NamedTuple):
    """Some of a group's intervals less the truth, with their centiles in the ranking."""

    low: Floats
    high: Floats
    centile: Floats
    wild: Mask


@np.errstate(all="ignore")
def _teeth(performance: Performance, group: float) -> Teeth:
    if np.isnan(group):
        return Teeth(np.empty(0), np.empty(0), np.empty(0), np.empty(0, bool))
    inputs, of = performance.inputs, partial(performance.groups.of, group=int(group))
    low, high = (of(limit) - of(inputs.truth) for limit in inputs.limits)
    wild = of(performance.wild.slots) if performance.wild else np.zeros(len(low), bool)
    # For estimate ± z se this is the usual ranking by |error| / se.
    order = np.lexsort((np.nan_to_num(np.abs(low + high) / (high - low)), (low > 0) | (high < 0)))
    order = order[~np.isnan(low[order]) & ~np.isnan(high[order])]
    lines = min(len(order), _ZIP_LINES)
    share = (np.arange(lines) + 0.5) / lines
    drawn = order[(share * len(order)).astype(int)]
    return Teeth(low[drawn], high[drawn], 100 * share, wild[drawn])


def _reach(panels: Sequence[Teeth]) -> float:
    """Half the width of a scale that shows nearly all the intervals but the wild ones."""
    ends = np.abs(np.concatenate([end[~teeth.wild] for teeth in panels for end in (teeth.low, teeth.high)]))
    ends = ends[np.isfinite(ends) & (ends > 0)]
    return 1.15 * float(np.quantile(ends, 0.99)) if len(ends) else 1.0


def _zip(ax: Axes, teeth: Teeth, reach: float, coverage: float) -> None:
    misses = (teeth.low > 0) | (teeth.high < 0)
    for chosen, colour in ((~misses, "#9ccbe8"), (misses, "#8a2f00")):
        low, high, centile = teeth.low[chosen], teeth.high[chosen], teeth.centile[chosen]
        gap = np.full(len(low), np.nan)
        x = np.clip([low, high, gap], -2 * reach, 2 * reach).T.ravel()
        ax.plot(x, np.repeat(centile, 3), color=colour, linewidth=0.7, solid_capstyle="butt")
    ax.axvline(0, color="black", linewidth=0.5)
    ax.set(xlim=(-reach, reach), ylim=(0, 101))
    if not np.isnan(coverage):
        box = {"facecolor": "white", "linewidth": 0, "pad": 0.6, "alpha": 0.8}
        ax.text(0.03, 0.04, f"{coverage:.0%}", transform=ax.transAxes, fontsize=6.5, bbox=box)
