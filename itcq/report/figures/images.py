"""From a figure's drawing function to SVG, PDF or PNG. Only this module imports matplotlib to run."""

import io
import warnings
from collections.abc import Collection
from functools import cache
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.collections import Collection as Shapes
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text

from itcq import plots
from itcq.errors import StudyError
from itcq.report.document import visible
from itcq.study.findings import Figure

_MANY = 5_000  # points or shapes in one figure, above which they are drawn as pixels

# No dates or addresses: the same results give the same file.
_METADATA: dict[str, Any] = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}


@cache
def _fonts() -> list[str]:
    """matplotlib's own font, then those installed that have the scripts it lacks."""
    wide = {"Noto Sans CJK JP", "Arial Unicode MS", "Hiragino Sans", "WenQuanYi Zen Hei"}
    return ["DejaVu Sans", *sorted(wide & {font.name for font in fontManager.ttflist}), "sans-serif"]


def render(figure: Figure, formats: Collection[str]) -> dict[str, bytes]:
    """The figure's file in each format, whatever the user's matplotlibrc says."""
    fonts = {"font.family": _fonts(), "font.sans-serif": ["Arial", "DejaVu Sans"], "svg.fonttype": "none"}
    with matplotlib.style.context(["default", plots.RC | fonts]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An SVG's text is set by the browser, which has more glyphs.
        canvas = matplotlib.figure.Figure()
        figure.draw(canvas)
        if canvas.get_children() == [canvas.patch]:
            raise StudyError("`draw` left its figure empty. Use that figure's subplots(), not pyplot's.")
        _tidy(canvas)
        files = {}
        for format in formats:
            file = io.BytesIO()
            canvas.savefig(file, format=format, dpi=200, metadata=_METADATA[format])
            files[format] = file.getvalue()
    if "svg" in files:  # Tick labels are made while saving, and XML has no room for control characters.
        files["svg"] = visible(files["svg"].decode()).encode()
    return files


def _tidy(canvas: matplotlib.figure.Figure) -> None:
    marks: dict[Line2D | Shapes, int] = {}
    for ax in canvas.axes:
        plots.plain_log_labels(ax)
        marks |= {line: len(line.get_path()) for line in ax.lines if line.get_marker() not in ("None", "")}
        marks |= {each: max(len(each.get_paths()), len(each.get_offsets())) for each in ax.collections}  # type: ignore[arg-type]
    if sum(marks.values()) > _MANY:
        for artist in marks:
            artist.set_rasterized(True)
    for text in canvas.findobj(Text):
        text.set_text(visible(text.get_text()))
