"""Each check of a finding against its thresholds, drawn so that a near miss is plain."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from itcq import plots
from itcq.analysis.verdicts import JudgedFinding
from itcq.report.document import CheckLine
from itcq.study.findings import Figure

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_ROWS, _PANELS = 32, 10  # the most in one figure
_LABEL = 50  # characters on a line


def checks_figure(finding: JudgedFinding, checks: Sequence[CheckLine]) -> Figure | None:
    """A panel for each rule, with a row for each check that follows it; None if there is nothing to draw."""
    panels: dict[tuple[str, tuple[float, float]], list[CheckLine]] = {}
    for check in [check for check in checks if math.isfinite(check.value)][:_ROWS]:
        rule = check.rule, check.allowed  # With `within_mcse`, one rule has limits of its own in each check.
        if rule in panels or len(panels) < _PANELS:
            panels.setdefault(rule, []).append(check)
    if not panels:
        return None

    def draw(figure: matplotlib.figure.Figure) -> None:
        wraps = any(len(check.name) > _LABEL for rows in panels.values() for check in rows)
        heights = [len(rows) * (0.27 if wraps else 0.19) + 0.1 for rows in panels.values()]
        figure.set_size_inches(plots.WIDTH, sum(heights) + 0.3 * len(heights) + 0.08)
        axes = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for ax, rows in zip(axes[:, 0], panels.values(), strict=True):
            _panel(ax, rows)

    drawn = sum(map(len, panels.values()))
    caption = (
        f"{finding.name}: estimates with 95% Monte Carlo intervals. Dashed lines are thresholds, shading "
        "is within them, and filled points meet their rule."
    )
    if any(check.cells for check in checks):
        caption += " A check over several cells is drawn at the one that decides it."
    if drawn < len(checks):
        caption += f" {drawn} of the {len(checks):,} checks are drawn."
    return Figure(f"checks-{finding.id}", draw, caption)


def _panel(ax: Axes, checks: Sequence[CheckLine]) -> None:
    for row, check in enumerate(checks):
        half = check.half_width if math.isfinite(check.half_width) else 0
        face = "black" if check.result in ("met", "narrow pass") else "white"
        ax.errorbar(check.value, row, xerr=half, fmt="o", color="black", markerfacecolor=face, markersize=5)
        ax.annotate(
            check.result,
            (1, row),
            (8, 0),
            ax.get_yaxis_transform(),
            "offset points",
            va="center",
            fontweight="normal" if check.result == "met" else "bold",
        )
    labels = ["\n".join(textwrap.wrap(check.name, _LABEL, max_lines=2)) for check in checks]
    ax.set_yticks(range(len(checks)), labels)
    ax.tick_params(axis="y", length=0, labelsize="small")
    ax.tick_params(axis="x", labelsize="small")
    ax.spines["left"].set_visible(False)
    ax.set_ylim(len(checks) - 0.35, -0.65)
    low, high = checks[0].allowed
    for limit in filter(math.isfinite, (low, high)):
        plots.threshold(ax, limit, axis="x")
        ax.plot([limit], [0], linestyle="none")  # An axvline that is inside the view does not widen it.
    ax.margins(x=0.12)
    left, right = ax.get_xlim()
    ax.axvspan(max(low, left), min(high, right), color="#d9eaf5", linewidth=0, zorder=0)
    ax.set_xlim(left, right)
