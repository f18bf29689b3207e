"""The report for a terminal."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.style import Style

from itcq.report.document import (
    Block,
    Bullets,
    CheckLine,
    Checks,
    Column,
    Grid,
    Heading,
    Paragraph,
    Verbatim,
    visible,
)
from itcq.rounding import MISSING

_LEADS = {"plain": "bold", "verdict": "bold cyan", "warning": "bold yellow", "note": "bold"}
_RESULTS = {"met": "green", "not met": "red"}
_GAUGE_KEY = "Key: o estimate, --- 95% Monte Carlo interval, | threshold."
_GAUGE = 21  # characters
_WIDEST = 30  # characters that a column is sure of; longer entries may wrap


def render_text(blocks: Sequence[Block], *, width: int, colour: bool) -> str:
    """The blocks in lines of at most `width` characters."""
    page = _Page(width, colour)
    if first := next((number for number, block in enumerate(blocks) if isinstance(block, Checks)), None):
        blocks = [*blocks[: first + 1], Paragraph(_GAUGE_KEY), *blocks[first + 1 :]]
    parts = ("\n".join(line.rstrip(" ") for line in page.lines(block)) for block in blocks)
    return "\n\n".join(part for part in parts if part) + "\n"


def wrap(text: str, width: int, after: str = " ") -> list[str]:
    """Lines of at most `width` terminal cells. Unlike textwrap, it knows that some characters take two."""
    lines = []
    for paragraph in visible(text).split("\n"):
        line = ""
        for word in [paragraph] if cell_len(paragraph) <= width else re.split(f"(?<=[{after}])", paragraph):
            if line and cell_len(line + word.rstrip(" ")) > width:
                lines.append(line.rstrip(" "))
                line = ""
            if cell_len(word.rstrip(" ")) > width:
                *full, word = chop_cells(word, width)
                lines += full
            line += word
        lines.append(line.rstrip(" "))
    return lines


def gauge(check: CheckLine) -> str:
    """The estimate (o), its interval (-) and the thresholds (|) on one scale."""
    half = check.half_width if math.isfinite(check.half_width) else 0.0
    limits = [limit for limit in check.allowed if math.isfinite(limit)]
    left, right = check.value - half, check.value + half
    marks = [left, right, *limits]
    low, span = min(marks), max(marks) - min(marks)
    if not 0 < span < math.inf or math.isnan(check.value):
        return " " * _GAUGE

    def at(value: float) -> int:
        return 1 + round((value - low) / span * (_GAUGE - 3))

    cells = ["-" if at(left) <= place <= at(right) else " " for place in range(_GAUGE)]
    place = at(check.value)
    for limit in limits:
        cells[at(limit)] = "|"
        if at(limit) == place:  # Show which side it is on.
            place += (check.value > limit) - (check.value < limit)
    cells[place] = "o"
    return "".join(cells)


@dataclass(frozen=True)
class _Page:
    width: int
    colour: bool

    def paint(self, text: str, style: str) -> str:
        return Style.parse(style).render(text) if self.colour else text

    def lines(self, block: Block) -> Iterator[str]:
        match block:
            case Heading(text, level):
                lines = wrap(text, self.width)
                yield from (self.paint(line, "bold") for line in lines)
                if level < 3:
                    yield "=" * self.width if level == 1 else "-" * max(map(cell_len, lines))
            case Paragraph(text, lead, tone):
                yield from self.paragraph(text, lead, _LEADS[tone], "! " if tone == "warning" else "")
            case Bullets(items):
                for item in items:
                    yield from self.paragraph(item, bullet="- ")
            case Verbatim(text):
                for line in visible(text).rstrip().split("\n"):
                    yield from ("  " + part for part in chop_cells(line, self.width - 2))
            case Checks(checks):
                for check in checks:
                    yield from self.check(check)
            case Grid(_, label, caption):
                if label or caption:
                    yield from self.paragraph(caption, label)
                for number, panel in enumerate(block.panels(self.width, _WIDEST)):
                    if number or label or caption:
                        yield ""
                    yield from self.panel(panel)

    def paragraph(self, text: str, lead: str = "", style: str = "bold", bullet: str = "") -> Iterator[str]:
        lead = visible(lead)
        for number, line in enumerate(wrap(f"{lead} {text}" if lead else text, self.width - len(bullet))):
            head, lead = line[: len(lead)], lead[len(line) :].lstrip()
            yield (" " * len(bullet) if number else bullet) + self.paint(head, style) + line[len(head) :]

    def check(self, check: CheckLine) -> Iterator[str]:
        style = _RESULTS.get(check.result, "yellow")
        summary = f"{check.name} = {check.estimate}; rule {check.rule}"
        for number, line in enumerate(wrap(summary, self.width - 15)):
            yield "  " + self.paint(("" if number else check.result).ljust(13), style) + line
        if check.interval == check.reps == MISSING:
            return
        details = f"{check.interval}; reps {check.reps}".removeprefix(f"{MISSING}; ")
        for number, line in enumerate(wrap(details, self.width - 16 - _GAUGE)):
            yield " " * 15 + (" " * _GAUGE if number else gauge(check)) + " " + line
        if check.cells:
            yield from (" " * 15 + line for line in wrap(check.cells, self.width - 15))

    def panel(self, columns: Sequence[Column]) -> Iterator[str]:
        widths = [min(column.width, _WIDEST) for column in columns]
        # Spare room goes first to names, then to long text, so that neither wraps without need.
        for wanted in ([cell_len(column.name) for column in columns], [column.width for column in columns]):
            for index, want in enumerate(wanted):
                spare = self.width - sum(widths) - 2 * (len(widths) - 1)
                if want - widths[index] <= spare or not columns[index].numeric:
                    widths[index] += max(0, min(want - widths[index], spare))

        def row(cells: Sequence[list[str]]) -> Iterator[str]:
            for parts in zip_longest(*cells, fillvalue=""):
                pads = [" " * (width - cell_len(part)) for part, width in zip(parts, widths, strict=True)]
                yield "  ".join(
                    pad + part if column.numeric else part + pad
                    for part, pad, column in zip(parts, pads, columns, strict=True)
                )

        names = [wrap(column.name, n) for column, n in zip(columns, widths, strict=True)]
        height = max(map(len, names))
        for line in row([[""] * (height - len(name)) + name for name in names]):
            yield self.paint(line.rstrip(), "bold")
        yield "  ".join("-" * width for width in widths)
        for entries in zip(*(column.entries for column in columns), strict=True):
            yield from row([wrap(entry, width) for entry, width in zip(entries, widths, strict=True)])
