"""The blocks that a report is made of. Text, Markdown and HTML each render this one list.

Every string in a block is plain text. Only a renderer adds markup, and it escapes all that it is given.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Literal

from rich.cells import cell_len

from itcq.rounding import MISSING
from itcq.study.findings import Figure

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """`text` with the characters that would steer a terminal, or reorder a line, written as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")).expandtabs(4)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    """`lead` is set in bold before the text."""

    text: str
    lead: str = ""
    tone: Literal["plain", "verdict", "warning", "note"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Verbatim:
    text: str


@dataclass(frozen=True)
class Column:
    name: str
    entries: Sequence[str]
    numeric: bool = False
    key: bool = False

    @cached_property
    def width(self) -> int:
        """The characters that the entries need. A name can wrap between its words."""
        texts = {"-", *self.name.split(" "), *self.entries}
        return max(cell_len(line) for text in texts for line in visible(text).split("\n"))


@dataclass(frozen=True)
class Grid:
    """A table of text. Its `key` columns say which row is which, and can filter a `sortable` one."""

    columns: Sequence[Column]
    label: str = ""
    caption: str = ""
    sortable: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].entries) if self.columns else 0

    def panels(self, width: int, widest: int) -> list[Sequence[Column]]:
        """The columns in runs that fit `width` characters, if entries wrap at `widest`. Keys repeat."""

        def span(columns: Sequence[Column]) -> int:
            return sum(min(column.width, widest) + 2 for column in columns)

        if span(self.columns) <= width + 2:
            return [self.columns]
        keys = [column for column in self.columns if column.key]
        rest = [column for column in self.columns if not column.key]
        if not keys or not rest or span(keys) + max(span([column]) for column in rest) > width + 2:
            numbers = [str(row + 1) for row in range(len(self))]
            keys, rest = [Column("row", numbers, numeric=True, key=True)], list(self.columns)
        runs: list[list[Column]] = [[]]
        room = spare = width + 2 - span(keys)
        for column in rest:
            if runs[-1] and span([column]) > room:
                runs.append([])
                room = spare
            runs[-1].append(column)
            room -= span([column])
        return [_without_blank_rows(keys, run) for run in runs]


def _without_blank_rows(keys: Sequence[Column], run: Sequence[Column]) -> list[Column]:
    """A metric that only some cells or methods have would otherwise fill pages with dashes."""
    filled = [set(row) != {MISSING} for row in zip(*(column.entries for column in run), strict=True)]
    return [
        replace(c, entries=list(compress(c.entries, filled))) if any(filled) else c for c in (*keys, *run)
    ]


@dataclass(frozen=True)
class CheckLine:
    """One check in words, with the numbers that draw it. Over several `cells` those are the worst one's."""

    name: str
    estimate: str
    interval: str
    rule: str
    reps: str
    result: str
    value: float
    half_width: float
    allowed: tuple[float, float]
    cells: str = ""


@dataclass(frozen=True)
class Checks:
    lines: Sequence[CheckLine]

    def notes(self) -> list[Paragraph]:
        """What the checks over several cells say of them, to follow the grid."""
        return [Paragraph(line.cells, f"{line.name}:", "note") for line in self.lines if line.cells]

    def grid(self) -> Grid:
        names = {
            "name": "Check",
            "estimate": "Estimate (MCSE)",
            "interval": "95% Monte Carlo interval",
            "rule": "Rule",
            "reps": "Reps used",
            "result": "Result",
        }
        numeric = ("estimate", "interval", "reps")
        return Grid(
            [
                Column(name, [getattr(line, field) for line in self.lines], field in numeric, field == "name")
                for field, name in names.items()
            ]
        )


@dataclass(frozen=True)
class Picture:
    """`name` is unique in the report, and safe as the name of a file."""

    figure: Figure
    name: str
    label: str


Block = Heading | Paragraph | Bullets | Verbatim | Grid | Checks | Picture
