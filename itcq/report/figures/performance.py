"""The figures of any study with estimates."""

import math
from collections.abc import Iterator

import numpy as np

from itcq.analysis.performance import Performance
from itcq.analysis.rows import Indices
from itcq.report.figures.layout import Layout
from itcq.report.figures.lollipop import lollipop_plots
from itcq.report.figures.nested_loop import nested_loop_plots
from itcq.report.figures.panels import Measure
from itcq.report.figures.zip import zip_plots
from itcq.rounding import elide
from itcq.study.findings import Figure

_METHODS, _METHOD_PAGES = 8, 3  # methods in a figure; such figures
_ESTIMANDS = 8  # estimands that get figures


def performance_figures(performance: Performance) -> list[Figure]:
    """The figures that have something to show, for one estimand after another."""
    groups = performance.groups
    measured = performance.measures["bias"].n > 0
    estimands = np.unique(groups.estimand[measured])
    figures = []
    for estimand in estimands[:_ESTIMANDS]:
        methods = np.unique(groups.method[measured & (groups.estimand == estimand)])
        drawn = _estimand_figures(performance, Layout(groups, estimand), methods)
        if (name := groups.rows.estimands[estimand]) is not None:
            note = f" Estimand: {elide(name, 100)}."
            if len(estimands) > _ESTIMANDS:
                note += f" The first {_ESTIMANDS} of {len(estimands):,} estimands are drawn."
            drawn = [_noted(figure, f"-{name}", note) for figure in drawn]
        figures += drawn
    return figures


def _estimand_figures(performance: Performance, layout: Layout, methods: Indices) -> list[Figure]:
    """The nested-loop plots, then the lollipop plots, then the zip plots, in pages that stay legible."""
    shown = methods[: _METHODS * _METHOD_PAGES]
    pages = np.array_split(shown, math.ceil(len(shown) / _METHODS))
    kinds: list[list[Figure]] = [[], [], []]
    for page, part in enumerate(pages, 1):
        for measure in _measures(performance, layout, part):
            suffix = note = ""
            if len(pages) > 1:
                suffix, note = f"-methods-{page}", f" {len(part)} of the {len(methods):,} methods."
            if np.isinf(measure.values).any():
                note += " Infinite values are not drawn."
            drawn = (
                nested_loop_plots(layout, measure),
                lollipop_plots(layout, measure),
                zip_plots(layout, measure, performance) if measure.name == "coverage" else [],
            )
            for kind, figures in zip(kinds, drawn, strict=True):
                kind += [_noted(figure, suffix, note) for figure in figures]
    return [figure for kind in kinds for figure in kind]


def _measures(performance: Performance, layout: Layout, methods: Indices) -> Iterator[Measure]:
    for name, target in {"bias": 0.0, "coverage": performance.groups.rows.about.level}.items():
        values, mcses, _ = performance.measures[name]
        measure = Measure(
            name, target, methods, layout.matrix(values, methods), layout.matrix(mcses, methods)
        )
        if np.isfinite(measure.values).any():
            yield measure


def _noted(figure: Figure, suffix: str, note: str) -> Figure:
    return Figure(figure.id + suffix, figure.draw, figure.caption + note)
