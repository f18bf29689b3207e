"""The cells of a study in nested order, and the keys that say which cell is which in a figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from itcq import plots
from itcq.analysis.groups import Groups
from itcq.analysis.levels import ranked_levels
from itcq.analysis.rows import Indices
from itcq.rounding import elide
from itcq.stats.estimate import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOOPS = 8  # factors drawn beneath a nested-loop plot
_LABELS, _PANEL = 2.8, 0.9  # inches that the cells' factors can always have, and that a method would like
_CHARACTER = 0.058  # inches, at the labels' size


class Layout:
    """The cells that have results for one estimand, with the first factor changing slowest.

    The factors in `outermost` come first. Constant factors are left out.
    """

    def __init__(self, groups: Groups, estimand: int, outermost: Sequence[str] = ()) -> None:
        self.groups = groups
        self._drawn = groups.estimand == estimand
        cells = np.unique(groups.cell[self._drawn])
        self.levels: dict[str, list[str]] = {}
        codes = []
        for factor in dict.fromkeys([*outermost, *groups.rows.factors]):
            levels, ranks = ranked_levels([groups.rows.cells[cell].get(factor) for cell in cells])
            if len(levels) > 1:
                self.levels[factor] = levels
                codes.append(ranks)
        order = np.lexsort(codes[::-1]) if codes else np.arange(len(cells))
        self.cells = cells[order]
        self._codes = dict(zip(self.levels, (each[order] for each in codes), strict=True))
        self.loops = list(self.levels)[:_LOOPS]

    def __len__(self) -> int:
        return len(self.cells)

    def method(self, index: int) -> str:
        return self.groups.rows.methods[index] or ""

    def describe(self, row: int) -> str:
        """The levels of the factors that vary."""
        return ", ".join(f"{name} = {levels[self._codes[name][row]]}" for name, levels in self.levels.items())

    def matrix(self, per_group: Floats, methods: Indices) -> Floats:
        """A value of each group, with a row for each cell and a column for each of `methods`."""
        row = np.empty(len(self.groups.rows.cells), np.intp)
        row[self.cells] = np.arange(len(self))
        matrix = np.full((len(self), len(methods)), np.nan)
        for column, method in enumerate(methods):
            own = self._drawn & (self.groups.method == method)
            matrix[row[self.groups.cell[own]], column] = per_group[own]
        return matrix

    def draw_loops(self, ax: Axes) -> None:
        """A labelled staircase for each factor, along the cells."""
        for row, factor in enumerate(self.loops):
            levels = self.levels[factor]
            height = 0.4 * self._codes[factor] / (len(levels) - 1) - row - 0.95
            ax.stairs(height, baseline=None, color=plots.GREY, linewidth=0.8, rasterized=len(self) > 1000)
            listed = (
                levels if len(levels) <= 12 else [*levels[:3], "…", f"{levels[-1]} ({len(levels):,} levels)"]
            )
            label = elide(f"{factor}: {', '.join(map(elide, listed))}", 110)
            ax.text(0, -row - 0.4, label, fontsize=7.5, va="baseline", in_layout=False)
        ax.set(xlim=(0, len(self)), ylim=(-max(1, len(self.loops)), 0), xticks=[])
        ax.set_axis_off()

    def _label_columns(self, rows: Indices) -> dict[str, list[str]]:
        """Each factor's entries; or the cells' numbers, where the factors would crowd out the plot."""
        room = max(_LABELS, plots.WIDTH - _PANEL * max(2, len(set(self.groups.method[self._drawn]))))
        for length in (40, 24, 16):
            columns = {
                factor: [
                    elide(text, length) for text in (factor, *(levels[c] for c in self._codes[factor][rows]))
                ]
                for factor, levels in self.levels.items()
            }
            distinct = len(set(zip(*columns.values(), strict=True))) > len(rows) or not columns
            if distinct and sum(map(_width, columns.values())) <= room:
                return columns
        return {"": ["cell, in design order", *(str(cell + 1) for cell in self.cells[rows])]}

    def label_width(self, rows: Indices) -> float:
        """The inches that `draw_labels` needs."""
        return sum(map(_width, self._label_columns(rows).values()))

    def draw_labels(self, ax: Axes, rows: Indices) -> None:
        """The factors of these cells as a table. A level is named where its run starts."""
        x, starts = 0.0, np.arange(len(rows)) == 0
        for factor, entries in self._label_columns(rows).items():
            codes = self._codes.get(factor, self.cells)[rows]
            starts = starts | (codes != np.roll(codes, 1))
            ax.annotate(entries[0], (x, -0.5), (0, 6), textcoords="offset points", size=7, weight="bold")
            for y in np.flatnonzero(starts).tolist():
                ax.text(x, y, entries[y + 1], fontsize=7, va="center", in_layout=False)
            x += _width(entries)
        ax.set(xlim=(0, x or 1), ylim=(len(rows) - 0.5, -0.5))
        ax.set_axis_off()

    def _runs(self, rows: Indices, depth: int) -> list[Indices]:
        """`rows`, split wherever one of the outer `depth` factors changes."""
        codes = np.array([each[rows] for each in list(self._codes.values())[:depth]] or [rows])
        return np.split(rows, np.flatnonzero(np.diff(codes).any(axis=0)) + 1)

    def pages(self, rows: Indices, most: int) -> list[Indices]:
        """`rows` in pages of at most `most`, broken at the outermost factor that allows it."""
        splits = (self._runs(rows, depth + 1) for depth in range(len(self._codes) or 1))
        first, *runs = next(runs for runs in splits if max(map(len, runs)) <= most)
        pages = [first]
        for run in runs:
            if len(pages[-1]) + len(run) > most:
                pages.append(run)
            else:
                pages[-1] = np.concatenate([pages[-1], run])
        return pages

    def draw_bands(self, ax: Axes, rows: Indices) -> None:
        """Shade alternate runs of the innermost factor, to carry the eye across the panels."""
        edges = np.cumsum([len(run) for run in self._runs(rows, len(self._codes) - 1)]) - 0.5
        for top, bottom in zip(edges[::2], edges[1::2], strict=False):
            ax.axhspan(top, bottom, color="#f0f0f0", linewidth=0, zorder=0)


def _width(entries: list[str]) -> float:
    return _CHARACTER * (max(1.15 * len(entries[0]), *map(len, entries)) + 2)
