"""A study's results as a DataFrame."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.store.results import PLACE, Results
from itcq.store.tables import Condition

_CHUNK = 100_000  # Values that are held as Python objects at a time.


def read_frame(
    results: Results, *conditions: Condition
) -> tuple[pd.DataFrame, NDArray[np.int64], NDArray[np.int64]]:
    """The rows that meet the conditions, as `Results.rows` has them, and the ids of their cells and versions.

    The rows are sorted and given their factors here, which takes the database several times as long.
    """
    own = {name: kinds for name, kinds in results.kinds.items() if name not in results.factors}
    rows = results.unsorted_rows(own, *conditions)
    *arrays, cell_ids, version_ids, ordinals = _arrays(rows, own, integers=len(PLACE))
    unsorted = dict(zip(own, arrays, strict=True))
    del arrays  # So that each is freed as soon as it is sorted.
    method_ranks, _ = pd.factorize(unsorted["method"], sort=True)  # A row without a method comes first.
    order = np.lexsort((ordinals, method_ranks, unsorted["rep"], cell_ids))
    columns = {name: _column(unsorted.pop(name)[order], kinds) for name, kinds in own.items()}

    cell_of_row, present = pd.factorize(cell_ids[order])
    cells = {row[-1]: row for row in results.cells()}
    factors = {name: results.kinds[name] for name in results.factors}
    *levels, _ = _arrays((cells[cell_id] for cell_id in present.tolist()), factors, integers=1)
    for (name, kinds), by_cell in zip(factors.items(), levels, strict=True):
        columns[name] = _column(by_cell, kinds)[cell_of_row]
    return pd.DataFrame({name: columns[name] for name in results.kinds}), cell_ids[order], version_ids[order]


def _arrays(rows: Iterator[tuple[Any, ...]], kinds: dict[str, set[str]], integers: int) -> list[NDArray[Any]]:
    """An array for each of `kinds`, then one for each of the `integers` that end a row."""
    wanted = [*map(_dtype, kinds.values()), *[np.int64] * integers]
    parts: list[list[NDArray[Any]]] = [[np.empty(0, kind)] for kind in wanted]
    while values := list(chain.from_iterable(islice(rows, _CHUNK // len(wanted)))):
        for place, (part, kind) in enumerate(zip(parts, wanted, strict=True)):
            part.append(_array(values[place :: len(wanted)], kind))
    return [np.concatenate(part) for part in parts]


def _dtype(kinds: set[str]) -> type:
    if "str" in kinds:
        return object
    return np.int64 if kinds and "float" not in kinds else np.float64


def _array(values: list[Any], dtype: type) -> NDArray[Any]:
    try:
        return np.fromiter(values, dtype, len(values))
    except TypeError:  # Integers with missing values.
        return np.fromiter(values, object, len(values))


def _column(values: NDArray[Any], kinds: set[str]) -> Any:
    """NumPy's types where they are exact, so that `decide` meets NaN and not NA where it can."""
    if kinds == {"bool"}:
        return pd.array(values, "Int64").astype("boolean") if values.dtype == object else values.astype(bool)
    if values.dtype != object or "str" in kinds:
        return values
    floats = values.astype(float)
    return pd.array(values, "Int64") if (np.abs(floats) >= 2**53).any() else floats
