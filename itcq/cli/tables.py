"""Rows as CSV, and in aligned columns."""

import csv
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from itcq.cli.common import log
from itcq.output import replacing
from itcq.terminal import inert, one_line

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
_MEASURED = 1000  # rows that set the columns' widths
_WIDEST = 60


def write_csv(
    stream: TextIO,
    names: list[str],
    rows: Iterable[Sequence[Any]],
    text: Sequence[int] | None = None,
    exact: str = "",
) -> None:
    """Text that a spreadsheet would run gets an apostrophe. `text` lists the columns that can hold any.

    If that happens, and there is an `exact` route to the same values, the user is told of both.
    """
    on_screen = stream.isatty()
    guarded: dict[int, str] = {}  # An example from each column.

    def defused(row: Sequence[Any], places: Iterable[int]) -> list[Any]:
        values = list(row)
        for place in places:
            if type(value := values[place]) is str:
                if (value.startswith(_FORMULA) or value.lstrip()[:1] == "=") and value not in ("+", "-"):
                    guarded.setdefault(place, value)
                    value = f"'{value}"
                values[place] = inert(value) if on_screen else value
        return values

    everywhere = range(len(names))
    writer = csv.writer(stream)
    writer.writerow(defused(names, everywhere))
    writer.writerows(defused(row, everywhere if text is None else text) for row in rows)
    if guarded and exact:
        example = one_line(next(iter(guarded.values()))[:40])
        log.warning(
            "So that no spreadsheet runs it as a formula, some text in %s now starts with an apostrophe: "
            "%s is written '%s. For the exact text, use %s.",
            *(", ".join(names[place] for place in sorted(guarded)), example, example, exact),
        )


def write_aligned(stream: TextIO, names: list[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.cells import cell_len

    lines = ([one_line("" if v is None else str(v)) for v in row] for row in itertools.chain([names], rows))
    first = list(itertools.islice(lines, _MEASURED))
    widths = [min(max(map(cell_len, column)), _WIDEST) for column in zip(*first, strict=True)]
    first.insert(1, ["-" * width for width in widths])
    for line in itertools.chain(first, lines):
        padded = (value + " " * (width - cell_len(value)) for value, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip(), file=stream)


@contextmanager
def text_stream(path: Path | None) -> Iterator[TextIO]:
    """A stream to stdout, or to a file that appears only when it is whole."""
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        yield stream
