"""The style of the report's figures, for a study's own figures too.

Series differ in marker and line as well as colour, so they survive greyscale and colour blindness.
The report draws every figure under `RC`. Importing this module does not import matplotlib.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .stats.estimate import Z95, floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH = 7.0
"""Inches across a printed page: at this width a figure's text is printed at its own size."""

# Okabe and Ito's colours, without the yellow, ordered so that neighbours differ in lightness.
COLOURS = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
LINES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)))
GREY = "#555555"

RC: dict[str, Any] = {
    "figure.figsize": (WIDTH, 3.6),
    "figure.constrained_layout.use": True,
    "font.size": 8.5,
    "axes.titlesize": 9,
    "figure.labelsize": 8.5,
    "figure.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # A method named $x$ is shown as typed.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.hashsalt": "itcq",  # The same results give the same file.
}


def colour(index: int) -> str:
    """The colour of series number `index`."""
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """The marker of series number `index`."""
    return MARKERS[index % len(MARKERS)]


def linestyle(index: int) -> Any:
    """The line style of series number `index`."""
    return LINES[index % len(LINES)]


def style(index: int) -> dict[str, Any]:
    """Colour, marker and line style together: `ax.plot(x, y, **style(0))`."""
    return {"color": colour(index), "marker": marker(index), "linestyle": linestyle(index)}


def threshold(ax: Axes, value: float, label: str = "", *, axis: Literal["x", "y"] = "y") -> None:
    """Draw a dashed line where `axis` equals `value`, with `label` at its far end."""
    (ax.axhline if axis == "y" else ax.axvline)(value, color=GREY, linestyle="--", linewidth=0.8, zorder=1)
    if not label:
        return
    text: dict[str, Any] = {"textcoords": "offset points", "color": GREY, "fontsize": "small"}
    if axis == "y":
        ax.annotate(label, (1, value), (-2, 2), ax.get_yaxis_transform(), ha="right", va="bottom", **text)
    else:
        ax.annotate(label, (value, 1), (2, -2), ax.get_xaxis_transform(), ha="left", va="top", **text)


def intervals(
    ax: Axes,
    positions: ArrayLike,
    estimates: ArrayLike,
    mcses: ArrayLike,
    *,
    index: int = 0,
    label: str | None = None,
    horizontal: bool = False,
    dfs: ArrayLike | None = None,
) -> None:
    """Draw estimates with 95% Monte Carlo intervals (1.96 MCSE each way) as series number `index`.

    `positions` are along x, or along y if `horizontal`. With the MCSEs' degrees of freedom, `dfs`, t
    quantiles replace the 1.96.
    """
    quantile: Any = Z95
    if dfs is not None:
        from scipy.special import stdtrit

        quantile = stdtrit(floats(dfs), 0.975)
    at, values = np.atleast_1d(np.asarray(positions)), np.atleast_1d(floats(estimates))
    half = quantile * np.atleast_1d(floats(mcses))
    options: dict[str, Any] = {**style(index), "linestyle": "none", "elinewidth": 1.0, "label": label}
    if horizontal:
        ax.errorbar(values, at, xerr=half, **options)
    else:
        ax.errorbar(at, values, yerr=half, **options)


def log_axis(ax: Axes, axis: Literal["x", "y"], ticks: Sequence[float] | None = None) -> None:
    """Make an axis logarithmic, labelled in plain numbers, at `ticks` if they are given."""
    (ax.set_xscale if axis == "x" else ax.set_yscale)("log")
    if ticks is not None:
        scale = ax.xaxis if axis == "x" else ax.yaxis
        scale.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        scale.set_ticks([], minor=True)
    plain_log_labels(ax)


def plain_log_labels(ax: Axes) -> None:
    """Replace matplotlib's labels on logarithmic axes, which are TeX and so unreadable under `RC`."""
    from matplotlib.ticker import LogFormatterMathtext

    def plain(original: LogFormatterMathtext) -> LogFormatterMathtext:
        class Plain(LogFormatterMathtext):
            def __call__(self, x: float, pos: int | None = None) -> str:
                return f"{x:g}" if super().__call__(x, pos) else ""

        return Plain(labelOnlyBase=original.labelOnlyBase)

    for scale in (ax.xaxis, ax.yaxis):
        if isinstance(major := scale.get_major_formatter(), LogFormatterMathtext):
            scale.set_major_formatter(plain(major))
        if isinstance(minor := scale.get_minor_formatter(), LogFormatterMathtext):
            scale.set_minor_formatter(plain(minor))
