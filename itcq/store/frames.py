"""A study's results as a DataFrame."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.store.results import Results
from itcq.store.tables import Condition

_CHUNK = 500_000  # Values that are held as Python objects at a time.


def read_frame(
    results: Results, *conditions: Condition
) -> tuple[pd.DataFrame, NDArray[np.int64], NDArray[np.int64]]:
    """The rows that meet the conditions, and the ids of each row's cell and version."""
    kinds = [*results.kinds.values(), {"int"}, {"int"}]
    parts: list[list[NDArray[Any]]] = [[np.empty(0, _dtype(kind))] for kind in kinds]
    rows = results.rows(*conditions, extra=("cell_id", "version_id"))
    while chunk := list(itertools.islice(rows, _CHUNK // len(kinds))):
        for part, values in zip(parts, np.array(chunk, dtype=object).T, strict=True):
            part.append(_array(values, part[0].dtype))
    *columns, cell_ids, version_ids = map(np.concatenate, parts)
    frame = {
        name: _column(values, kind)
        for (name, kind), values in zip(results.kinds.items(), columns, strict=True)
    }
    return pd.DataFrame(frame), cell_ids, version_ids


def _dtype(kinds: set[str]) -> type:
    if "str" in kinds:
        return object
    return np.int64 if kinds and "float" not in kinds else np.float64


def _array(values: NDArray[np.object_], dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        return values.astype(dtype)
    except TypeError:  # Integers with missing values.
        return values.copy()


def _column(values: NDArray[Any], kinds: set[str]) -> Any:
    """NumPy's types where they are exact, so that `decide` meets NaN and not NA where it can."""
    if kinds == {"bool"}:
        return pd.array(values, "Int64").astype("boolean") if values.dtype == object else values.astype(bool)
    if values.dtype != object or "str" in kinds:
        return values
    floats = values.astype(float)
    return pd.array(values, "Int64") if (np.abs(floats) >= 2**53).any() else floats
