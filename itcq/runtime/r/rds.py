"""Data frames to and from R's .rds files, with their types."""

import gzip
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from itcq.runtime.r import rformat
from itcq.runtime.r.rformat import (
    CHARACTER,
    DOUBLE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_INTEGER,
    encode_item,
    encode_text,
)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """A file that `readRDS` reads as a data frame. Categories become factors, with their levels in order."""
    attributes = {
        "names": _strings(list(frame.columns)),
        "class": _strings(["data.frame"]),
        "row.names": _numbers(INTEGER, np.array([NA_INTEGER, -len(frame)], ">i4")),
    }
    content = encode_item(LIST, [_column(frame[name]) for name in frame.columns], attributes)
    # With no name or date in it, the same results give the same file.
    path.write_bytes(gzip.compress(rformat.HEADER + content, compresslevel=1, mtime=0))


def _column(column: pd.Series) -> bytes:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(np.int64)
        factor = {"levels": _strings(list(column.cat.categories)), "class": _strings(["factor"])}
        return _numbers(INTEGER, np.where(codes < 0, NA_INTEGER, codes + 1).astype(">i4"), factor)
    if column.dtype.kind == "b":
        return _numbers(LOGICAL, column.astype("Int64").to_numpy(np.int64, na_value=NA_INTEGER).astype(">i4"))
    if column.dtype.kind == "i":
        largest = max(-int(column.min()), int(column.max())) if column.notna().any() else 0
        if largest < 2**31:
            return _numbers(INTEGER, column.to_numpy(np.int64, na_value=NA_INTEGER).astype(">i4"))
        if largest > 2**53:  # R has no number that could hold it.
            column = column.astype("string")
    if column.dtype.kind in "if":
        values = column.to_numpy(float, na_value=np.nan)
        missing = np.uint64(int.from_bytes(rformat.NA_DOUBLE))
        return _numbers(DOUBLE, np.where(np.isnan(values), missing, values.view(np.uint64)).astype(">u8"))
    return _strings([None if pd.isna(value) else str(value) for value in column.tolist()])


def _numbers(kind: int, values: NDArray[Any], attributes: Mapping[str, bytes] | None = None) -> bytes:
    return encode_item(kind, values.view(f"V{values.itemsize}").tolist(), dict(attributes or {}))


def _strings(texts: list[Any]) -> bytes:
    return encode_item(CHARACTER, [encode_text(text) for text in texts], {})


def read_value(content: bytes) -> Any:
    """R's data, in version 2 of its format, as Python's. Raises ValueError for anything else, such as code.

    A data frame becomes a DataFrame, a factor a Categorical, a named vector a Series, a vector of one
    element that element, another vector or a matrix an array, and a list a list, or a dict if it has names.
    """
    return _ValueReader(content[rformat.HEADER_BYTES :]).value()


class _ValueReader(rformat.Reader):
    def value(self) -> Any:
        flags = self.integer()
        kind = flags & 0xFF
        if kind == rformat.NULL:
            return None
        length = self.integer()
        items = [self.value() for _ in range(length)] if kind == LIST else self.contents(kind, length, flags)
        attributes = self.attributes() if flags & rformat.HAS_ATTRIBUTES else {}
        names, classes = attributes.get("names"), attributes.get("class", ())
        if kind != LIST:
            return items if kind == rformat.RAW else _vector(kind, items, attributes)
        if "data.frame" in classes:
            return _frame(dict(zip(names or (), items, strict=True)))
        is_keyed = names is not None and len(set(names)) == length
        return dict(zip(names or (), items, strict=True)) if is_keyed else items


def _vector(kind: int, items: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    classes = attributes.get("class", ())
    if "factor" in classes:
        codes = [-1 if code is None else code - 1 for code in items]
        return pd.Categorical.from_codes(codes, pd.Index(attributes["levels"]), ordered="ordered" in classes)
    if kind == DOUBLE or (kind == INTEGER and None in items):
        values = np.array(items, float)
    elif kind == rformat.COMPLEX:
        values = np.array(items, float).view(complex)
    else:
        values = np.array(items, object if kind == CHARACTER or None in items else None)
    if "Date" in classes or "POSIXct" in classes:
        return pd.to_datetime(values, unit="D" if "Date" in classes else "s")
    if "dim" in attributes:
        return values.reshape(attributes["dim"], order="F")
    if "names" in attributes:
        return pd.Series(values, list(attributes["names"]))
    return values.item() if len(values) == 1 else values


def _frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A column that is a matrix, such as a `Surv`, gets a column for each of its own."""
    flat: dict[str, Any] = {}
    for name, values in columns.items():
        if np.ndim(values) == 2:
            flat |= {f"{name}.{number}": part for number, part in enumerate(np.transpose(values), 1)}
        else:
            flat[name] = (
                values.array if isinstance(values, pd.Series) else values if np.ndim(values) else [values]
            )
    return pd.DataFrame(flat)
