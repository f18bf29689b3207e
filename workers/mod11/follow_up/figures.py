"""The follow-up's figures, with a row for each cell."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from itcq import Figure, plots
from itcq.stats import Estimate

from ..design import COVERAGE, GAIN, PRIOR_DEPENDENCE
from ..figures import INTERVALS, legend, studies_in_words
from ..measures import Measures
from .claims import RECOVERY
from .design import CELLS, TARGETS, TEMPERED_RATES, at_rate
from .tables import by_target

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

GROUPS = [f"{cell['centres']} clusters\nD = {cell['D']}" if cell["D"] else "1 cluster" for cell in CELLS]


def make_figures(results: pd.DataFrame) -> list[Figure]:
    """Return the two figures. A cell with no results is left blank."""
    targets = by_target(results)
    return [
        Figure(
            "three_conditions",
            partial(_three_conditions, targets),
            "The DP mixture earns its place where one target's marks lie in the shading of all three panels, "
            f"on one row. R belongs to the fit, so both targets share it. {INTERVALS}",
        ),
        Figure(
            "recovery",
            partial(_recovery, targets["outside"]),
            "The DP mixture's recovery of the true partition. Left: the share of pairs of studies that the "
            "untempered fit gets right, beside two baselines. Right: the same from chance (0) to the truth "
            f"(1), at each learning rate. With one cluster that has no value. {INTERVALS}",
        ),
    ]


def _three_conditions(targets: dict[str, list[Measures]], canvas: Canvas) -> None:
    gain, coverage, ratio = _panels(canvas, "Log-score gain", "Predictive coverage", "Prior dependence R")
    named = {f"Target {name} ({TARGETS[name]})": cells for name, cells in targets.items()}
    _draw(gain, {name: [each.gain() for each in cells] for name, cells in named.items()})
    _draw(coverage, {name: [each.coverage("dp") for each in cells] for name, cells in named.items()})
    _draw(ratio, {"Both": [each.prior_dependence() for each in targets["outside"]]}, first_style=len(named))
    gain.axvline(0, color=plots.GREY, linewidth=0.6, zorder=1)
    _shade(gain, GAIN, np.inf)
    _shade(coverage, *COVERAGE)
    ratio.set_xlim(left=0)
    _shade(ratio, -np.inf, PRIOR_DEPENDENCE)
    legend(canvas, gain, ratio)


def _recovery(cells: list[Measures], canvas: Canvas) -> None:
    plain, adjusted = _panels(canvas, "Rand index", "Adjusted Rand index")
    metrics = {"Posterior": "rand", "Prior alone": "rand_prior", "Chance": "rand_chance"}
    _draw(plain, {name: [each.mean(metric, "dp") for each in cells] for name, metric in metrics.items()})
    rates = {f"η = {eta:g}": at_rate("dp", eta) for eta in (1, *TEMPERED_RATES)}
    by_rate = {name: [each.mean("adjusted_rand", dp) for each in cells] for name, dp in rates.items()}
    _draw(adjusted, by_rate, first_style=len(metrics))
    plots.threshold(adjusted, RECOVERY, axis="x")
    legend(canvas, plain, adjusted)


def _panels(canvas: Canvas, *labels: str) -> list[Axes]:
    """Return panels side by side, which share the cells' rows."""
    canvas.set_size_inches(plots.WIDTH, 6.2)
    axes: list[Axes] = list(canvas.subplots(1, len(labels), sharey=True))
    for ax, label in zip(axes, labels, strict=True):
        ax.set_xlabel(label)
        ax.tick_params(axis="y", length=0)
        for row in range(1, len(CELLS)):
            alpha = 0.15 if GROUPS[row] == GROUPS[row - 1] else 1
            ax.axhline(row - 0.5, color=plots.GREY, linewidth=0.5, alpha=alpha, zorder=0)
    axes[0].set_ylim(len(CELLS) - 0.5, -0.5)
    axes[0].set_yticks(range(len(CELLS)), map(studies_in_words, CELLS))
    middles = {name: np.flatnonzero(np.array(GROUPS) == name).mean() for name in GROUPS}
    groups = axes[0].secondary_yaxis(0)
    groups.set_yticks([*middles.values()], middles, rotation=90, va="center", ma="center", fontweight="bold")
    groups.tick_params(length=0, pad=115)
    return axes


def _draw(ax: Axes, series: dict[str, list[Estimate]], first_style: int = 0) -> None:
    for place, (label, values) in enumerate(series.items()):
        estimates, mcses, _ = zip(*values, strict=True)
        at = np.arange(len(CELLS)) + 0.28 * (place - (len(series) - 1) / 2)
        plots.intervals(ax, at, estimates, mcses, index=first_style + place, label=label, horizontal=True)


def _shade(ax: Axes, low: float, high: float) -> None:
    """Shade the range that a rule allows, and keep its thresholds in view."""
    for limit in filter(np.isfinite, (low, high)):
        plots.threshold(ax, limit, axis="x")
    left, right = ax.get_xlim()
    ax.axvspan(max(low, left), min(high, right), color=plots.GREY, alpha=0.15, linewidth=0, zorder=0)
    ax.set_xlim(left, right)
