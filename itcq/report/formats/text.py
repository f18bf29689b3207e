"""The report for a terminal."""

import io
import math
from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len, chop_cells
from rich.console import Console, Group, RenderableType
from rich.table import Column as TableColumn
from rich.table import Table
from rich.text import Text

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
_GAUGE, _RESULT = 21, 15  # characters
_WIDEST = 30  # characters that a column is sure of; longer entries may wrap
_RULED = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n")  # Only the headings are underlined.


def render_text(blocks: Sequence[Block], *, width: int, colour: bool) -> str:
    """The blocks in lines of at most `width` characters."""
    page = io.StringIO()
    console = Console(
        file=page,
        width=width,
        height=25,
        force_terminal=colour,
        color_system="standard" if colour else None,
        force_jupyter=False,
    )
    if first := next((number for number, block in enumerate(blocks) if isinstance(block, Checks)), None):
        blocks = [*blocks[: first + 1], Paragraph(_GAUGE_KEY), *blocks[first + 1 :]]
    for block in blocks:
        for part in _parts(block, width):
            console.print(part)
            console.line()
    return "\n".join(line.rstrip(" ") for line in page.getvalue().split("\n")).rstrip("\n") + "\n"


def _parts(block: Block, width: int) -> Iterator[RenderableType]:
    """What is printed for a block, with a blank line after each part. Users' text is never read as markup."""
    match block:
        case Heading(text, level):
            title = Text(visible(text), "bold")
            rules = {1: "=" * width, 2: "-" * min(title.cell_len, width)}
            yield Group(title, Text(rules[level])) if level in rules else title
        case Paragraph(text, lead, "warning"):
            yield _marked("!", [_led(text, lead, _LEADS["warning"])])
        case Paragraph(text, lead, tone):
            yield _led(text, lead, _LEADS[tone])
        case Bullets(items) if items:
            yield _marked("-", [Text(visible(item)) for item in items])
        case Verbatim(text):
            lines = visible(text).rstrip().split("\n")
            yield Text("\n".join(f"  {part}" for line in lines for part in chop_cells(line, width - 2)))
        case Checks(checks):
            yield _checks(checks, width)
        case Grid(_, label, caption):
            if label or caption:
                yield _led(caption, label, "bold")
            yield from (_panel(columns, width) for columns in block.panels(width, _WIDEST))


def _led(text: str, lead: str, style: str) -> Text:
    return Text.assemble((visible(lead), style), " " if lead else "", visible(text))


def _marked(mark: str, items: Sequence[Text]) -> Table:
    table = Table.grid(TableColumn(no_wrap=True), TableColumn(overflow="fold"))
    for item in items:
        table.add_row(f"{mark} ", item)
    return table


def _checks(checks: Sequence[CheckLine], width: int) -> Table:
    table = Table.grid(TableColumn(width=_RESULT), TableColumn(width=width - _RESULT, overflow="fold"))
    for check in checks:
        result = Text.assemble("  ", (check.result, _RESULTS.get(check.result, "yellow")))
        table.add_row(result, Text(visible(f"{check.name} = {check.estimate}; rule {check.rule}")))
        if check.interval == check.reps == MISSING:
            continue
        details = Table.grid(TableColumn(width=_GAUGE + 1, no_wrap=True), TableColumn(overflow="fold"))
        interval = "" if check.interval == MISSING else f"{check.interval}; "
        details.add_row(Text(gauge(check)), Text(visible(f"{interval}reps {check.reps}")))
        table.add_row("", details)
        if check.cells:
            table.add_row("", Text(visible(check.cells)))
    return table


def _panel(columns: Sequence[Column], width: int) -> Table:
    """rich would wrap numbers as readily as prose, so it is told the widths."""
    widths = [min(column.width, _WIDEST) for column in columns]
    # Spare room goes first to names, then to long text, so that neither wraps without need.
    for wanted in ([cell_len(column.name) for column in columns], [column.width for column in columns]):
        for index, want in enumerate(wanted):
            spare = width - sum(widths) - 2 * (len(widths) - 1)
            if want - widths[index] <= spare or not columns[index].numeric:
                widths[index] += max(0, min(want - widths[index], spare))
    table = Table(box=_RULED, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, size in zip(columns, widths, strict=True):
        heading = Text(visible(column.name))
        table.add_column(heading, width=size, justify="right" if column.numeric else "left", overflow="fold")
    for entries in zip(*(column.entries for column in columns), strict=True):
        table.add_row(*(Text(visible(entry)) for entry in entries))
    return table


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
        if at(limit) == place and check.value != limit:  # Show which side it is on.
            place += 1 if check.value > limit else -1
    cells[place] = "o"
    return "".join(cells)
