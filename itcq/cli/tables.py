"""Rows as CSV, and in aligned columns."""

import csv
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from itcq.terminal import inert, one_line

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
_MEASURED = 1000  # rows that set the columns' widths
_WIDEST = 60


def write_csv(
    stream: TextIO, names: list[str], rows: Iterable[Sequence[Any]], text: Sequence[int] | None = None
) -> None:
    """Text that a spreadsheet would run gets an apostrophe. `text` lists the columns that can hold any."""
    on_screen = stream.isatty()

    def defused(row: Sequence[Any], places: Iterable[int]) -> list[Any]:
        values = list(row)
        for place in places:
            if type(value := values[place]) is str:
                runs = value.startswith(_FORMULA) or value.lstrip()[:1] == "="
                value = f"'{value}" if runs and value not in ("+", "-") else value
                values[place] = inert(value) if on_screen else value
        return values

    everywhere = range(len(names))
    writer = csv.writer(stream)
    writer.writerow(defused(names, everywhere))
    writer.writerows(defused(row, everywhere if text is None else text) for row in rows)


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
def replacing(path: Path | None) -> Iterator[TextIO]:
    """A stream to `path`, or to stdout. A file appears only when whole: half an export would pass for all."""
    if path is None:
        yield sys.stdout
        return
    is_device = path.exists() and not path.is_file()
    partial = path if is_device else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        if not is_device:
            partial.replace(path)
    finally:
        if not is_device:
            partial.unlink(missing_ok=True)
