"""From a table of numbers to a grid of rounded text."""

from collections.abc import Collection

import pandas as pd

from itcq.report.document import Column, Grid
from itcq.rounding import MISSING, as_typed, column_text, column_with_mcse, elide
from itcq.stats.estimate import floats
from itcq.study.findings import Table

_SCREEN_ROWS = 24
_ROWS, _VALUES = 2_000, 30_000  # in one table, beyond which nobody reads it and a browser crawls
_ENTRY = 400  # characters
_KEYS = ("estimand", "wild")  # columns that tell rows apart, if they hold text
_WIDE = 82  # characters across, beyond which a constant key or count moves to the caption


def grid_of(table: Table, factors: Collection[str], label: str, *, on_screen: bool) -> Grid:
    """`x` and `x_mcse` become one column, which also shows `x_n` where that is not `n_reps`."""
    names = list(table.frame.columns)
    numeric = {name for name in names if _is_numeric(table.frame[name])}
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
    saved_rows = min(_ROWS, _VALUES // max(1, len(shown)))
    frame = table.frame.head(min(saved_rows, _SCREEN_ROWS) if on_screen else saved_rows)

    def column(name: str) -> Column:
        values = [None if value is pd.NA else value for value in frame[name].tolist()]
        if name in estimates:
            entries = column_with_mcse(floats(frame[name]).tolist(), floats(frame[f"{name}_mcse"]).tolist())
            if name in counted:
                for row, (n, reps) in enumerate(zip(frame[f"{name}_n"], frame["n_reps"], strict=True)):
                    if n and n != reps:
                        entries[row] += f" [n={n}]"
        else:
            entries = list(map(as_typed, values)) if name in keys else column_text(values)
        return Column(name, [elide(entry, _ENTRY) for entry in entries], name in numeric, name in keys)

    columns = [column(name) for name in shown]
    notes = [table.caption or table.id]
    if estimates - empty:
        notes.append("Monte Carlo standard errors are in parentheses.")
    if any("[n=" in entry for c in columns if c.name in counted for entry in c.entries):
        notes.append("[n=…] marks a value that rests on another number of reps.")
    if len(frame) < len(table.frame):
        whole = "a report saved with -o" if len(table.frame) <= saved_rows else "--format json"
        notes.append(f"The first {len(frame):,} of {len(table.frame):,} rows; {whole} has them all.")
    elif len(frame) > 1 and sum(c.width + 2 for c in columns) > _WIDE:
        spare = {*keys, "n_reps", "n_failed", "n_missing"}
        same = {c.name: c.entries[0] for c in columns if c.name in spare and len(set(c.entries)) == 1}
        columns = [c for c in columns if c.name not in same] or columns
        if levels := [f"{name} = {entry}" for name, entry in same.items() if entry != MISSING]:
            notes.append(f"In every row, {', '.join(levels)}.")
    return Grid(columns, label, " ".join(notes))


def _is_numeric(column: pd.Series) -> bool:
    kinds = ("integer", "floating", "mixed-integer-float", "empty")
    return pd.api.types.infer_dtype(column, skipna=True) in kinds
