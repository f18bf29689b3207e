"""The figures of any measure, which every study gets with no code of its own."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from itcq.analysis.analysis import Analysis
from itcq.analysis.rows import Indices
from itcq.report.figures.layout import Layout
from itcq.report.figures.lollipop import lollipop_plots
from itcq.report.figures.nested_loop import nested_loop_plots
from itcq.report.figures.panels import Measure
from itcq.report.figures.zip import zip_plots
from itcq.rounding import elide
from itcq.study.findings import Figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_METHODS, _METHOD_PAGES = 8, 3  # methods in a figure; such figures
_ESTIMANDS = 8  # estimands that get figures


def performance_figures(analysis: Analysis, loops: Sequence[str] = ()) -> list[Figure]:
    """The figures that have something to show, for one estimand after another."""
    groups = analysis.groups
    if groups is None or not analysis.to_draw:
        return []
    measured = np.any([~np.isnan(quantity.summary.estimate) for quantity in analysis.to_draw], axis=0)
    estimands = np.unique(groups.estimand[measured])
    figures = []
    for estimand in estimands[:_ESTIMANDS]:
        methods = np.unique(groups.method[measured & (groups.estimand == estimand)])
        drawn = _estimand_figures(analysis, Layout(groups, estimand, loops), methods)
        if (name := groups.rows.estimands[estimand]) is not None:
            note = f" Estimand: {elide(name, 100)}."
            if len(estimands) > _ESTIMANDS:
                note += f" The first {_ESTIMANDS} of {len(estimands):,} estimands are drawn."
            drawn = [_noted(_titled(figure, name), f"-{name}", note) for figure in drawn]
        figures += drawn
    return figures


def _estimand_figures(analysis: Analysis, layout: Layout, methods: Indices) -> list[Figure]:
    """The nested-loop plots, then the lollipop plots, then the zip plots, in pages that stay legible."""
    shown = methods[: _METHODS * _METHOD_PAGES]
    pages = np.array_split(shown, math.ceil(len(shown) / _METHODS))
    kinds: list[list[Figure]] = [[], [], []]
    for page, part in enumerate(pages, 1):
        for measure in _measures(analysis, layout, part):
            suffix = note = ""
            if len(pages) > 1:
                suffix, note = f"-methods-{page}", f" {len(part)} of the {len(methods):,} methods."
            if measure.has_wild.any():
                note += (
                    f" Where there are wild estimates, a ring is the {measure.name} without them, and an "
                    "arrowhead means that with them it is off the scale."
                )
            if (np.isinf(measure.values) & ~measure.has_wild).any():
                note += " Infinite values are not drawn."
            intervals = analysis.performance if measure.name == "coverage" and measure.has_target else None
            drawn = (
                nested_loop_plots(layout, measure),
                lollipop_plots(layout, measure),
                zip_plots(layout, measure, intervals) if intervals else [],
            )
            for kind, figures in zip(kinds, drawn, strict=True):
                kind += [_noted(figure, suffix, note) for figure in figures]
    return [figure for kind in kinds for figure in kind]


def _measures(analysis: Analysis, layout: Layout, methods: Indices) -> Iterator[Measure]:
    wild = analysis.performance.wild if analysis.performance else None
    for quantity in analysis.to_draw:
        whole = quantity.summary
        parts = tame_parts = [whole.estimate, whole.mcse]
        # A proportion cannot be thrown off its scale.
        if wild and quantity.name in wild.without and not quantity.is_share:
            tame = wild.without[quantity.name]
            tame_parts = list(np.where(tame.n > 0, (tame.estimate, tame.mcse), parts))
        matrices = [layout.matrix(part, methods) for part in (*parts, *tame_parts)]
        target, has_target = quantity.target or 0.0, quantity.target is not None
        measure = Measure(quantity.name, quantity.title, target, has_target, methods, *matrices)
        if np.isfinite(measure.tame).any():
            yield measure


def _noted(figure: Figure, suffix: str, note: str) -> Figure:
    return Figure(figure.id + suffix, figure.draw, figure.caption + note)


def _titled(figure: Figure, title: str) -> Figure:
    """The figure with a title, so that it says what it is about when it is saved without its caption."""

    def draw(canvas: Canvas) -> None:
        figure.draw(canvas)
        canvas.set_figheight(canvas.get_figheight() + 0.2)
        canvas.suptitle(elide(title, 30), x=0.005, horizontalalignment="left", fontsize=9)

    return Figure(figure.id, draw, figure.caption)
