"""Following values from a study's results into a statistic, so that an `Estimate` knows its rows.

In a report, the index of `results` has the dtype `LABEL`. pandas keeps that dtype wherever it keeps the
labels, and never makes it by itself, so an index that was reset or rebuilt cannot pass for the original.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.intp]
Mask = NDArray[np.bool_]

LABEL = np.dtype(np.uint32)
NO_ROW = -1

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
# For these operations one operand can settle the answer by itself, if it has this value.
_SETTLED_BY = {"bitwise_and": False, "logical_and": False, "bitwise_or": True, "logical_or": True}


def rows_of(values: Any) -> Labels | None:
    """The rows of `results` that a Series or a DataFrame has, if it kept their index."""
    index = getattr(values, "index", None)
    for level in range(getattr(index, "nlevels", 0)):  # groupby().apply() adds levels to the original.
        labels = values.index.get_level_values(level)
        if labels.dtype == LABEL:
            return np.asarray(labels, np.intp)
    return None


def unanswered(values: Any) -> Mask | None:
    """Where the values are answers to a comparison with a missing value, which are no answers at all."""
    method = getattr(type(values), "unanswered", None)
    return None if method is None else method(values)


def left_open(operation: str, operands: Sequence[Any], missing: Sequence[Mask]) -> Mask:
    """Where an operation, named as NumPy's ufunc, has no answer because an operand is `missing` there."""
    open_ = functools.reduce(np.logical_or, missing)
    if operation in _SETTLED_BY:
        for operand, absent in zip(operands, missing, strict=True):
            open_ = open_ & (
                absent | (np.where(absent, False, np.asarray(operand)) != _SETTLED_BY[operation])
            )
    return open_


class Traced(np.ndarray[Any, Any]):
    """An array that knows the row behind each entry. Arithmetic keeps that, and anything else forgets it.

    `sources` has an array of rows for each column that went into it. A paired difference has two.
    """

    sources: tuple[Labels, ...] = ()
    _unanswered: Mask | None = None

    def unanswered(self) -> Mask | None:
        return self._unanswered

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(hasattr(each, "iloc") for each in inputs):
            return NotImplemented  # pandas answers, and keeps its index.
        targets = options.get("out", ())
        if targets:
            options["out"] = tuple(map(_plain, targets))
        if "where" in options:
            options["where"] = _plain(options["where"])
        plain = [_plain(each) for each in inputs]
        answer = getattr(ufunc, method)(*plain, **options)
        if method != "__call__" or ufunc.signature or getattr(answer, "shape", None) != self.shape:
            return answer
        open_ = None
        if ufunc.__name__ in COMPARISONS or any(unanswered(each) is not None for each in inputs):
            open_ = left_open(ufunc.__name__, plain, [_missing(each, self.shape) for each in inputs])
        return traced(answer, sources_of(inputs), open_)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        answer = super().__array_function__(function, types, arguments, options)
        return after_function(function, arguments, answer, self.shape)


def after_function(function: Any, arguments: Sequence[Any], answer: Any, shape: tuple[int, ...]) -> Any:
    """What a NumPy function gave. `np.where` keeps the rows, and is as open as its condition was."""
    if function is not np.where or getattr(answer, "shape", None) != shape or answer.dtype.kind not in "biuf":
        return answer
    return traced(answer, sources_of(arguments), unanswered(arguments[0]))


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Traced) else value


def _missing(operand: Any, shape: tuple[int, ...]) -> Mask:
    array, open_ = np.asarray(operand), unanswered(operand)
    missing = np.broadcast_to(np.isnan(array) if array.dtype.kind == "f" else False, shape)
    return missing if open_ is None else missing | open_


def traced(values: NDArray[Any], sources: Sequence[Labels], open_: Mask | None = None) -> NDArray[Any]:
    """The values, marked with the rows behind them if those are known."""
    if not sources:
        return values
    marked = values.view(Traced)
    marked.sources, marked._unanswered = tuple(sources), open_
    return marked


def sources_of(columns: Iterable[Any]) -> list[Labels]:
    """The distinct arrays of rows behind these columns."""
    found: list[Labels] = []
    for column in columns:
        rows = rows_of(column)
        for source in [rows] if rows is not None else column.sources if isinstance(column, Traced) else ():
            if not any(np.array_equal(source, other) for other in found):
                found.append(source)
    return found


def kept_rows(keep: Mask) -> Labels | None:
    """The rows behind the entries that a mask keeps, if it knows them."""
    if not (sources := sources_of([keep])):
        return None
    rows = np.concatenate([source[np.asarray(keep)] for source in sources])
    return np.asarray(rows[rows != NO_ROW])
