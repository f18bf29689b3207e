"""The report's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from itcq import Figure, plots
from itcq.stats import Estimate

from .data import SEPARATION
from .design import (
    CELLS,
    CONCENTRATION,
    COVERAGE,
    GAIN,
    HETEROGENEITY,
    NULL_CONTROL,
    POSITIVE_CONTROL,
    PRIMARY,
    SHIFT,
    TEMPERED,
    TEMPERING,
)
from .measures import Measures, prior_co_clustering

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# A model keeps its place here, and so its colour and marker, in every figure.
MODELS = {"dp": "DP mixture", "t": "Heavy-tailed", "re": "Random effects"}
CLUSTERS = {level: f"Three, {d} apart" if d else "One cluster" for level, d in SEPARATION.items()}
IPD = {"one": "one with IPD", "half": "half with IPD"}
INTERVALS = "Bars are 95% Monte Carlo intervals."


def make_figures(results: pd.DataFrame) -> list[Figure]:
    """Return the three figures, of the registered cells. One with no results is left blank."""
    cells = [Measures(results, cell) for cell in CELLS]
    return [
        Figure(
            "gain_and_coverage",
            partial(_gain_and_coverage, cells),
            "Prediction of the target's own contrast. Left: log score less that of random effects, against "
            f"the registered gain of {GAIN}. Right: coverage of the 95% predictive interval, with the "
            f"registered band shaded. {INTERVALS}",
        ),
        Figure(
            "co_clustering",
            partial(_co_clustering, cells),
            "The probability that two studies share a cluster, as the DP's concentration changes. Data that "
            "fixed the partition would give a level line (R = 0); a line that falls as far as the prior's "
            f"has R = 1. {INTERVALS}",
        ),
        Figure(
            "tempering",
            partial(_tempering, cells),
            f"How far tempering at {TEMPERED} moves the mean target contrast. The registered rule holds "
            f"random effects in the three marked cells against {SHIFT} (dashed). {INTERVALS}",
        ),
    ]


def _gain_and_coverage(cells: list[Measures], canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 4.8)
    gain, coverage = canvas.subplots(1, 2, sharey=True)
    _by_cell(gain, {model: [c.difference("log_score", model, "re") for c in cells] for model in ("dp", "t")})
    gain.axvline(0, color=plots.GREY, linewidth=0.6, zorder=1)
    plots.threshold(gain, GAIN, f"{GAIN}", axis="x")
    gain.set_xlabel("Log-score gain over random effects")
    _by_cell(coverage, {model: [c.coverage(model) for c in cells] for model in MODELS})
    coverage.axvspan(*COVERAGE, color=plots.GREY, alpha=0.15, linewidth=0, zorder=0)
    coverage.set_xlabel("Predictive coverage")
    coverage.tick_params(axis="y", length=0)
    _name_cells(
        gain, [(PRIMARY, "primary"), (NULL_CONTROL, "null control"), (POSITIVE_CONTROL, "positive control")]
    )
    legend(canvas, coverage)


def _tempering(cells: list[Measures], canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 4.8)
    ax = canvas.subplots()
    _by_cell(ax, {model: [c.shift(model, f"{model}_tempered") for c in cells] for model in ("re", "dp")})
    plots.threshold(ax, SHIFT, axis="x")
    ax.set_xlim(0, max(ax.get_xlim()[1], 1.1 * SHIFT))
    ax.set_xlabel("Median shift, in untempered posterior SDs")
    _name_cells(ax, [(cell, "registered") for cell in TEMPERING])
    legend(canvas, ax)


def _co_clustering(cells: list[Measures], canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 3.2)
    designs = list(dict.fromkeys(studies_in_words(c.cell) for c in cells))
    panels = dict(zip(designs, canvas.subplots(1, len(designs), sharey=True), strict=True))
    concentrations = list(CONCENTRATION.values())
    curve = np.geomspace(min(concentrations), max(concentrations), 30)
    for title, ax in panels.items():
        prior = [prior_co_clustering(a) for a in curve]
        ax.plot(curve, prior, color=plots.GREY, linewidth=3.5, alpha=0.4, label="Prior")
        ax.set(title=title.replace(", ", ",\n"), ylim=(0, 1))
        ax.margins(x=0.1)
        plots.log_axis(ax, "x", concentrations)
    for measures in cells:
        level, ax = measures.cell["heterogeneity"], panels[studies_in_words(measures.cell)]
        index = len(MODELS) + HETEROGENEITY.index(level)  # Not the style of a model.
        estimates, mcses, _ = zip(
            *(measures.mean("co_clustering", fit) for fit in CONCENTRATION), strict=True
        )
        ax.plot(concentrations, estimates, label=CLUSTERS[level], **plots.style(index))
        plots.intervals(ax, concentrations, estimates, mcses, index=index)
    canvas.axes[0].set_ylabel("Mean co-clustering probability")
    canvas.supxlabel("Concentration")
    legend(canvas, canvas.axes[0])


def _by_cell(ax: Axes, series: dict[str, list[Estimate]]) -> None:
    """Draw a row for each cell, with the models one above another in it."""
    rows = np.arange(len(CELLS))
    for place, (model, values) in enumerate(series.items()):
        estimates, mcses, _ = zip(*values, strict=True)
        at = rows + 0.25 * (place - (len(series) - 1) / 2)
        index = list(MODELS).index(model)
        plots.intervals(ax, at, estimates, mcses, index=index, label=MODELS[model], horizontal=True)
    for row in rows[1:]:
        new_group = CELLS[row]["heterogeneity"] != CELLS[row - 1]["heterogeneity"]
        ax.axhline(row - 0.5, color=plots.GREY, linewidth=0.5, alpha=1 if new_group else 0.15, zorder=0)
    ax.set_ylim(len(rows) - 0.5, -0.5)


def _name_cells(ax: Axes, marked: Sequence[tuple[dict[str, Any], str]]) -> None:
    names = [
        studies_in_words(cell) + "".join(f"\n({role})" for at, role in marked if at == cell) for cell in CELLS
    ]
    ax.set_yticks(range(len(CELLS)), names)
    groups = ax.secondary_yaxis(0)
    middles = [np.mean([row for row, c in enumerate(CELLS) if c["heterogeneity"] == h]) for h in CLUSTERS]
    groups.set_yticks(middles, CLUSTERS.values(), rotation=90, va="center", fontweight="bold")
    groups.tick_params(length=0, pad=120)


def studies_in_words(cell: Mapping[str, Any]) -> str:
    """Return a cell's number of studies and share of IPD."""
    return f"{cell['J']} studies, {IPD[cell['ipd']]}"


def legend(canvas: Canvas, *axes: Axes) -> None:
    """Name the series of these panels in one line above the figure."""
    named = {
        label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    canvas.legend(named.values(), named, loc="outside upper center", ncols=len(named))
