"""What the nested-loop, lollipop and zip plots share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itcq.analysis.rows import Indices
from itcq.report.formats.text import wrap
from itcq.rounding import elide
from itcq.stats.estimate import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Measure:
    """One measure, with a row for each cell of the layout and a column for each of `methods`."""

    name: str
    target: float
    methods: Indices
    values: Floats
    mcses: Floats

    @property
    def distance(self) -> Floats:
        """How far each cell's worst method is from the target; -1 where there is none."""
        return np.asarray(np.fmax.reduce(np.abs(self.values - self.target), axis=1, initial=-1))


def finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def method_title(ax: Axes, method: str, inches: float, pad: float = 6) -> None:
    title = "\n".join(wrap(elide(method, 60), max(6, int(inches * 15)), after=" _-"))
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
