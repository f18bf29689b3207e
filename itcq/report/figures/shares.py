"""Which factors matter: a row for each measure and method, and a column for each factor."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from itcq import plots
from itcq.analysis.overview import Spread
from itcq.report.overview import leading_shares, shares_caption
from itcq.rounding import elide
from itcq.study.findings import Figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_ROWS, _ESTIMANDS = 40, 8


def shares_figures(spreads: Sequence[Spread]) -> list[Figure]:
    """A figure for each estimand, from spreads that have shares."""
    figures = []
    for estimand, each in itertools.groupby(spreads, key=lambda spread: spread.estimand):
        rows = list(each)
        name, caption = "factors", shares_caption(rows)
        if estimand is not None:
            name, caption = f"factors-{estimand}", f"{caption} Estimand: {elide(estimand, 100)}."
        if len(rows) > _ROWS:
            caption += f" The first {_ROWS} of {len(rows):,} rows are drawn."
        if len(leading_shares(rows).columns) > 1:
            figures.append(Figure(name, partial(_draw, spreads=rows[:_ROWS]), caption))
    return figures[:_ESTIMANDS]


def _draw(canvas: Canvas, spreads: Sequence[Spread]) -> None:
    shares = leading_shares(spreads)
    canvas.set_size_inches(plots.WIDTH, 0.5 + 0.2 * len(spreads))
    axes = canvas.subplots(1, len(shares.columns), sharey=True, squeeze=False)[0]
    rows = np.arange(len(spreads))
    measures = [spread.quantity.title for spread in spreads]
    firsts = [row for row in rows[1:] if measures[row] != measures[row - 1]]
    for ax, (factor, column) in zip(axes, shares.items(), strict=True):
        ax.barh(rows, 1, height=0.7, color="#f0f0f0")
        ax.barh(rows, column.fillna(0), height=0.7, color=plots.colour(0))
        for row, share in enumerate(column):
            if share > 0.6:
                ax.text(share - 0.03, row, f"{share:.0%}", ha="right", va="center", size=7, color="white")
            elif share >= 0.005:
                ax.text(share + 0.03, row, f"{share:.0%}", va="center", size=7)
        for row in firsts:
            ax.axhline(row - 0.5, color=plots.GREY, linewidth=0.5)
        ax.set_title(
            elide(str(factor), max(14, 75 // len(axes))), loc="left", fontsize=7.5, fontweight="bold"
        )
        ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xticks=[])
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    labels = [", ".join(elide(part, 24) for part in (s.quantity.title, s.method) if part) for s in spreads]
    axes[0].set_yticks(rows, labels, fontsize=7.5)
