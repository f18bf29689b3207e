"""The figures of any study with estimates."""

import numpy as np

from itcq.analysis.performance import Performance
from itcq.report.figures.layout import Layout
from itcq.report.figures.lollipop import lollipop_plots
from itcq.report.figures.nested_loop import nested_loop_plots
from itcq.report.figures.panels import TARGETS, Measure
from itcq.report.figures.zip import zip_plots
from itcq.study.findings import Figure

_METHODS, _METHOD_PAGES = 8, 3  # methods in a figure; such figures


def performance_figures(performance: Performance) -> list[Figure]:
    """The figures that have something to show, split into pages that stay legible."""
    groups, layout = performance.groups, Layout(performance.groups)
    methods = np.unique(groups.method[performance.measures["bias"][2] > 0])
    pages = np.array_split(shown := methods[: _METHODS * _METHOD_PAGES], -(-len(shown) // _METHODS))
    kinds: list[list[Figure]] = [[], [], []]
    for page, part in enumerate(pages, 1):
        suffix = f"-methods-{page}" if len(pages) > 1 else ""
        note = f" {len(part)} of the {len(methods):,} methods." if len(pages) > 1 else ""
        for name in TARGETS:
            values, mcses, _ = performance.measures[name]
            measure = Measure(name, part, layout.matrix(values, part), layout.matrix(mcses, part))
            if np.isfinite(measure.values).any():
                drawn = (
                    nested_loop_plots(layout, measure),
                    lollipop_plots(layout, measure),
                    zip_plots(layout, measure, performance) if name == "coverage" else [],
                )
                if np.isinf(measure.values).any():
                    note += " Infinite values are not drawn."
                for kind, figures in zip(kinds, drawn, strict=True):
                    kind += [Figure(each.id + suffix, each.draw, each.caption + note) for each in figures]
    return [figure for kind in kinds for figure in kind]
