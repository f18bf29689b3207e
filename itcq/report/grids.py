"""From a table of numbers to a grid of rounded text."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from itcq.analysis.levels import level_labels
from itcq.report.document import Column, Grid
from itcq.rounding import MISSING, column_text, column_with_mcse, elide
from itcq.stats.estimate import floats
from itcq.study.findings import Table

_ENTRY = 400  # characters
_KEYS = ("estimand", "wild")  # columns that tell rows apart, if they hold text
_WIDE = 82  # characters across, beyond which a constant key or count moves to the caption


class Room(NamedTuple):
    """The most rows and values that one table may have."""

    rows: int
    values: int = 30_000

    def rows_of(self, columns: int) -> int:
        return min(self.rows, self.values // max(1, columns))


PAGE = Room(2_000)  # Nobody reads more than this, and a browser crawls.
BROWSER = Room(20_000, 300_000)  # A page's script holds these, and shows a few at a time.


def grid_of(table: Table, factors: Collection[str], room: Room) -> Grid:
    """`x` and `x_mcse` become one column, which also shows `x_n` where that is not `n_reps`."""
    names = list(table.frame.columns)
    numeric = {name for name in names if is_numeric(table.frame[name])}
    estimates = {name for name in numeric if f"{name}_mcse" in numeric and name not in factors}
    counted = {name for name in estimates if {f"{name}_n", "n_reps"} <= numeric}
    folded = {f"{name}_mcse" for name in estimates} | {f"{name}_n" for name in counted}
    empty = {name for name in counted if not table.frame[f"{name}_n"].any()}
    empty |= {
        name
        for name in ("method", "estimand", "noisiest_in")
        if name in names and table.frame[name].isna().all()
    }
    shown = [name for name in names if name not in folded | empty]
    keys = [
        name
        for name in shown
        if name.removesuffix(" (factor)") in factors
        or name == "method"
        or (name in _KEYS and name not in numeric)
    ]
    if shown and shown[0] not in {*keys, *estimates} and table.frame[shown[0]].dtype.kind != "f":
        keys.insert(0, shown[0])
    frame = table.frame.head(room.rows_of(len(shown)))

    def column(name: str) -> Column:
        if name in estimates:
            entries = column_with_mcse(floats(frame[name]).tolist(), floats(frame[f"{name}_mcse"]).tolist())
            if name in counted:
                for row, (n, reps) in enumerate(zip(frame[f"{name}_n"], frame["n_reps"], strict=True)):
                    if n and n != reps:
                        entries[row] += f" [n={n}]"
        elif name in keys:  # Levels are told apart from those in the rows that are cut, too.
            entries = level_labels(_values(table.frame[name]))[: len(frame)]
        else:
            entries = column_text(_values(frame[name]))
        return Column(name, [elide(entry, _ENTRY) for entry in entries], name in numeric, name in keys)

    columns = [column(name) for name in shown]
    notes = [table.caption or table.id]
    if estimates - empty:
        notes.append("Monte Carlo standard errors are in parentheses.")
    if any("[n=" in entry for c in columns if c.name in counted for entry in c.entries):
        notes.append("[n=…] marks a value that rests on another number of reps.")
    if len(frame) < len(table.frame):
        whole = "-o report.html" if len(table.frame) <= BROWSER.rows_of(len(shown)) else "--format json"
        notes.append(f"The first {len(frame):,} of {len(table.frame):,} rows; {whole} has them all.")
    elif len(frame) > 1 and sum(c.width + 2 for c in columns) > _WIDE:
        spare = {*keys, "n_reps", "n_failed", "n_missing"}
        same = {c.name: c.entries[0] for c in columns if c.name in spare and len(set(c.entries)) == 1}
        columns = [c for c in columns if c.name not in same] or columns
        if levels := [f"{name} = {entry}" for name, entry in same.items() if entry != MISSING]:
            notes.append(f"In every row, {', '.join(levels)}.")
    return Grid(columns, caption=" ".join(notes))


def _values(column: pd.Series) -> list[object]:
    return [None if value is pd.NA else value for value in column.tolist()]


def is_numeric(column: pd.Series) -> bool:
    kinds = ("integer", "floating", "mixed-integer-float", "empty")
    return pd.api.types.infer_dtype(column, skipna=True) in kinds
