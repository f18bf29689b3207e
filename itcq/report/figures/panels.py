"""What the nested-loop, lollipop and zip plots share."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from rich.cells import cell_len, chop_cells

from itcq.analysis.rows import Indices
from itcq.report.document import visible
from itcq.rounding import elide
from itcq.stats.estimate import Z95, Floats, Mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Measure:
    """One measure, with a row for each cell of the layout and a column for each of `methods`.

    `tame` and `tame_mcses` are `values` and `mcses` without any wild estimates. They set a figure's scale.
    Where a measure has no target, `target` is 0, from which its stems start.
    """

    name: str
    title: str
    target: float
    has_target: bool
    methods: Indices
    values: Floats
    mcses: Floats
    tame: Floats
    tame_mcses: Floats

    @property
    def distance(self) -> Floats:
        """How far each cell's worst method is from the target; -1 where there is none."""
        return np.asarray(np.fmax.reduce(np.abs(self.values - self.target), axis=1, initial=-1))

    @property
    def has_wild(self) -> Mask:
        return np.asarray(~np.isnan(self.tame) & (self.tame != self.values))

    def ends(self, rows: Indices) -> Floats:
        """The lowest and the highest point that each method's scale must show, in two rows."""
        value, half = finite(self.tame[rows]), Z95 * np.nan_to_num(finite(self.tame_mcses[rows]))
        lowest = np.nanmin(value - half, axis=0, initial=self.target)
        return np.array([lowest, np.nanmax(value + half, axis=0, initial=self.target)])


def mark_wild(
    ax: Axes, positions: Floats, values: Floats, tame: Floats, axis: Literal["x", "y"], colour: str
) -> None:
    """Rings for the values without wild estimates, and arrowheads where those with them are off the scale."""
    low, high = ax.get_xlim() if axis == "x" else ax.get_ylim()
    down, up = "<>" if axis == "x" else "v^"
    marks = {
        "o": tame,
        down: np.where(values < low, low, np.nan),
        up: np.where(values > high, high, np.nan),
    }
    for marker, at in marks.items():
        ax.plot(
            *((at, positions) if axis == "x" else (positions, at)),
            linestyle="none",
            marker=marker,
            color=colour,
            markerfacecolor="none" if marker == "o" else colour,
            clip_on=False,
            in_layout=False,
        )


def finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def method_title(ax: Axes, method: str, inches: float, pad: float = 6) -> None:
    """A long name is broken after a space, a hyphen or an underscore."""
    width, lines = max(6, int(inches * 15)), [""]
    for word in re.split(r"(?<=[ _-])", visible(elide(method, 60))):
        if cell_len(lines[-1] + word.rstrip()) <= width:
            lines[-1] += word
        else:
            lines += chop_cells(word, width)
    title = "\n".join(line.rstrip() for line in lines if line.strip())
    ax.set_title(title, fontsize=7, fontweight="bold", pad=pad)


def sparse_ticks(ax: Axes, inches: float) -> None:
    """As many ticks as have room for their labels."""
    low, high = ax.get_xlim()
    ax.locator_params(axis="x", nbins=8, steps=[1, 2, 5, 10])
    ticks = [
        round(float(tick), 12) if high - low > 1e-9 else tick
        for tick in ax.get_xticks()
        if low <= tick <= high
    ]
    labels = [f"{tick:z.10g}".replace("-", "−") for tick in ticks]
    if len(ticks) > 1:
        gap = 0.85 * inches * (ticks[1] - ticks[0]) / (high - low)
        step = math.ceil(0.058 * (max(map(len, labels)) + 1) / gap)
        step = min(step, len(ticks) - 1)
        start = ticks.index(0) % step if 0 in ticks and len(ticks) >= 2 * step else 0
        ax.set_xticks(ticks[start::step], labels[start::step])
    ax.tick_params(labelsize=6.5, length=2, pad=1.5)
