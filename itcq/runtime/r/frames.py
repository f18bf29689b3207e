"""Tables of results as the columns of R's data frames."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from itcq.runtime.r.rformat import Record
from itcq.study.cells import level_json

if TYPE_CHECKING:
    import pandas as pd


def columns_of_frame(frame: pd.DataFrame) -> Record:
    columns = Record()
    for name, column in frame.items():
        if column.dtype.kind in "fiu":
            columns[str(name)] = column.to_numpy("float64", na_value=math.nan)
        else:
            columns[str(name)] = _vector(column.astype(object).where(column.notna(), None).tolist())
    return columns


def columns_of_rows(rows: Sequence[Mapping[str, Any]]) -> Record:
    names = dict.fromkeys(name for row in rows for name in row)
    return Record({name: _vector([row.get(name) for row in rows]) for name in names})


def _vector(values: list[Any]) -> list[Any]:
    """Values that R can hold in one vector. Numbers among text, and levels that are vectors, become text."""
    if not any(isinstance(value, str | tuple) for value in values):
        return values
    return [value if isinstance(value, str | None) else level_json(value) for value in values]
