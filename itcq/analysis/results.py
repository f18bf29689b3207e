"""The results as a study's own functions get them: a DataFrame that keeps track of two things.

Its index tells a statistic which rows it was given. And whereas pandas makes `rows.p < 0.05` False where p
is missing, here that answer also remembers that it was none, so that `itcq.stats` can leave it out. Values
and dtypes are pandas' own, so all other code sees no difference.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_hashable, is_numeric_dtype

from itcq.stats.tracing import (
    COMPARISONS,
    LABEL,
    Mask,
    Traced,
    after_function,
    left_open,
    rows_of,
    unanswered,
)


@dataclass(frozen=True, eq=False)
class _Study:
    """Which rows failed, and which columns are factors. A factor that a cell lacks is absent, not unknown."""

    failed: Mask
    factors: Sequence[str]


@dataclass(frozen=True, eq=False)
class _OpenAnswers:
    """What pandas answered where an operand was missing: the `values` at the `places` of `index`."""

    index: pd.Index
    places: Mask
    values: np.ndarray

    @cached_property
    def _by_row(self) -> pd.Series:
        answers = pd.Series(self.values, self.index[self.places])
        return answers[~answers.index.duplicated()]

    def still_in(self, column: pd.Series) -> Mask | None:
        """Where a column that derives from those answers has them still. The author may have set others."""
        if not is_numeric_dtype(column):
            return None
        if column.index.is_(self.index):
            answers = np.full(len(column), np.nan)
            answers[self.places] = self.values
        elif self.index.dtype == LABEL and (rows := rows_of(column)) is not None:
            answers = self._by_row.reindex(rows.astype(LABEL)).to_numpy()
        else:
            return None
        return np.asarray(answers == column.to_numpy(float, na_value=np.nan))


class Column(pd.Series):
    """A column of `Results`."""

    _metadata = ["_name", "_study", "_open"]  # noqa: RUF012  pandas copies these to derived objects.
    _study: _Study | None = None
    _open: _OpenAnswers | None = None

    @property
    def _constructor(self) -> type[Column]:
        return Column

    @property
    def _constructor_expanddim(self) -> type[Results]:
        return Results

    def unanswered(self) -> Mask | None:
        return None if self._open is None else self._open.still_in(self)

    def _unknown(self) -> Mask:
        """Where a value is unknown. Text is often absent on purpose, so only a failure hides it."""
        unknown, study = np.zeros(len(self), bool), self._study
        if self.name == "error" or (study and self.name in study.factors):
            return unknown
        if is_numeric_dtype(self):
            return self.isna().to_numpy()
        if study and (rows := rows_of(self)) is not None:
            unknown[study.failed[rows]] = pd.isna(self.array[study.failed[rows]])
        return unknown

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        answer = np.empty(0).__array_function__(function, (np.ndarray,), arguments, options)
        return after_function(function, arguments, answer, self.shape)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:  # type: ignore[misc]
        answer = super().__array_ufunc__(ufunc, method, *inputs, **options)
        return _noted(answer, ufunc.__name__, inputs) if method == "__call__" else answer


class Results(pd.DataFrame):
    """A study's rows. A column that is assigned to it keeps its open answers."""

    _metadata = ["_study", "_open_by_column"]  # noqa: RUF012
    _study: _Study | None = None
    _open_by_column: Mapping[Hashable, _OpenAnswers | None] | None = None

    @classmethod
    def of(cls, results: pd.DataFrame, factors: Sequence[str] = ()) -> Results:
        """A stored study's rows, labelled by their positions."""
        frame = cls(results.set_axis(pd.Index(np.arange(len(results), dtype=LABEL))))
        frame._study = _Study(results["error"].notna().to_numpy(), factors)
        return frame

    @property
    def _constructor(self) -> type[Results]:
        return Results

    @property
    def _constructor_sliced(self) -> type[Column]:
        return Column

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        if self._open_by_column and isinstance(item, Column) and is_hashable(key):
            item._open = self._open_by_column.get(key)
        return item

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        if is_hashable(key) and not isinstance(key, slice):
            answers = value._open if isinstance(value, Column) else None
            if isinstance(value, Traced) and (places := value.unanswered()) is not None:
                answers = _OpenAnswers(self.index, places, np.asarray(value)[places])
            self._open_by_column = {**(self._open_by_column or {}), key: answers}


def _noted(answer: Any, operation: str, operands: tuple[Any, ...]) -> Any:
    """The answer of an operation, with a note of where an operand was missing."""
    if not isinstance(answer, Column):
        return answer
    answer._open = None
    if operation not in COMPARISONS and all(unanswered(each) is None for each in operands):
        return answer
    values, missing = zip(*(_aligned(each, answer.index) for each in operands), strict=True)
    places = left_open(operation, values, missing)
    if places.any() and is_numeric_dtype(answer):
        answer._open = _OpenAnswers(answer.index, places, answer.to_numpy(float, na_value=np.nan)[places])
    return answer


def _aligned(operand: Any, index: pd.Index) -> tuple[Any, Mask]:
    """An operand's values in the order of `index`, and where they are missing."""
    if isinstance(operand, pd.Series) and not operand.index.equals(index):
        if not operand.index.is_unique:
            return np.nan, np.zeros(len(index), bool)
        operand = operand.reindex(index)
    missing = operand._unknown() if isinstance(operand, Column) else np.asarray(pd.isna(operand))
    if (open_ := unanswered(operand)) is not None:
        missing = missing | open_
    return operand, np.broadcast_to(missing, len(index))


def _operator(name: str, operation: str) -> Callable[..., Any]:
    method = getattr(pd.Series, name)

    @wraps(method)
    def noting(self: Column, *others: Any, **options: Any) -> Any:
        answer = method(self, *others, **options)
        filled = options.get("fill_value") is not None
        return answer if filled else _noted(answer, operation, (self, *others[:1]))

    return noting


def _test(name: str) -> Callable[..., Any]:
    """A method that may put a question to each value, as `isin` does, or `map` with a comparison."""
    method = getattr(pd.Series, name)

    @wraps(method)
    def noting(self: Column, *arguments: Any, **options: Any) -> Any:
        answer = method(self, *arguments, **options)
        if not (isinstance(answer, Column) and is_bool_dtype(answer) and answer.index.equals(self.index)):
            return answer
        asks_if_missing = name != "isin" and (answer.equals(self.isna()) or answer.equals(self.notna()))
        return answer if asks_if_missing else _noted(answer, "equal", (self,))

    return noting


def _extend_column() -> None:
    operations = {"invert": "invert", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
    operations |= {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
    operations |= dict(zip(("lt", "le", "gt", "ge", "eq", "ne"), COMPARISONS, strict=True))
    for stem, operation in operations.items():
        for name in (stem, f"__{stem}__", f"__r{stem}__"):
            if name in dir(pd.Series):
                setattr(Column, name, _operator(name, operation))
    for name in ("isin", "map", "apply"):
        setattr(Column, name, _test(name))


_extend_column()
