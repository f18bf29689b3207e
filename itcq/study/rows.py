"""From what a task returned to rows that can be stored."""

import itertools
import traceback
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from itcq import limits
from itcq.errors import StudyError
from itcq.study.values import Value, check_names, plain, storable

Row = dict[str, Value]

# Text under the first of these names that a row has a value for says which estimand the row is about.
ESTIMAND_NAMES = ("estimand", "term")

_CALLERS = tuple(str(Path(__file__).parents[1] / layer) for layer in ("daemon", "runtime", "study"))
_MESSAGE, _TRACEBACK = 2_000, 20_000  # characters kept


class Failure(str):
    """An exception in one line, which keeps its traceback."""

    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Self:
        summary = traceback.TracebackException.from_exception(error)
        failure = cls(storable(f"{type(error).__name__}: {summary}"[:_MESSAGE].removesuffix(": ")))
        while summary.stack and summary.stack[0].filename.startswith(_CALLERS):
            del summary.stack[0]
        failure.traceback = storable("".join(summary.format())[-_TRACEBACK:])
        return failure


class Result(NamedTuple):
    """One row as it is stored. Its estimand is among its `metrics`, and is all that a failed row has."""

    method: str | None
    error: str | None
    traceback: str | None
    metrics: Row

    @classmethod
    def of(cls, row: dict[str, Any]) -> Self:
        """Split a clean row into its parts. The row is used up."""
        method, error = row.pop("method", None), row.pop("error", None)
        if not error:
            return cls(method, None, None, row)
        # A failed row's numbers are kept as text beside its error, so that no summary can count them.
        estimand = {name: row.pop(name) for name in ESTIMAND_NAMES if isinstance(row.get(name), str)}
        given = {name: value for name, value in row.items() if value is not None}
        details = getattr(error, "traceback", f"It returned {given}" if given else None)
        return cls(method, str(error), details, estimand)

    @classmethod
    def raised(cls, error: BaseException, method: str | None = None) -> Self:
        failure = Failure.of(error)
        return cls(method, str(failure), failure.traceback, {})


def estimand_of(row: Mapping[str, Value]) -> str | None:
    """The name of the estimand that a row is about, if it gives one."""
    for name in ESTIMAND_NAMES:
        if (value := row.get(name)) is not None:
            return value if isinstance(value, str) else None
    return None


def clean_rows(returned: Any, factors: tuple[str, ...], method: str | None = None) -> list[Row]:
    """The rows in a mapping, a list of mappings or a DataFrame. With `method`, they are all that one's."""
    if isinstance(returned, dict):
        return [_clean_row(returned, factors, method)]
    rows: dict[tuple[Value, str | None], Row] = {}
    for item in itertools.islice(_items(returned), limits.ROWS + 1):
        row = _clean_row(item, factors, method)
        key = (row.get("method"), estimand_of(row))
        if key in rows:
            raise StudyError(_repeated_key(*key, row))
        rows[key] = row
    if len(rows) > limits.ROWS:
        raise StudyError(f"A task may return at most {limits.ROWS:,} rows.")
    if not rows:
        raise StudyError(f"The {'task' if method is None else 'method'} returned no rows.")
    return list(rows.values())


@lru_cache(256)
def check_label(method: str) -> None:
    """Refuse a method's name that could not be part of a row's key."""
    if len(method) > limits.METHOD_NAME:
        raise StudyError(f"The method name {method[:40]!r}... is over {limits.METHOD_NAME} characters long.")
    plain(method, "method")


def _items(returned: Any) -> Iterable[object]:
    if hasattr(returned, "to_dict"):
        is_frame = hasattr(returned, "columns")
        names: Any = returned.columns if is_frame else getattr(returned, "index", None)
        if getattr(names, "has_duplicates", False):
            raise StudyError(f"A row has two values named {names[names.duplicated()][0]!r}.")
        returned = returned.head(limits.ROWS + 1).to_dict("records") if is_frame else returned.to_dict()
    is_one_row = isinstance(returned, Mapping | str) or not isinstance(returned, Iterable)
    return [returned] if is_one_row else returned


def _repeated_key(method: Value, estimand: str | None, row: Row) -> str:
    shared = "have no `method`" if method is None else f"have the method {method!r}"
    if estimand is not None:
        return f"Two rows of one task {shared} and the estimand {estimand!r}."
    if row.get("estimand") is not None:
        return f"Two rows of one task {shared}. To tell them apart, `estimand` must be text."
    return f"Two rows of one task {shared}. Give each row a `method` or an `estimand` of its own."


def _clean_row(given: object, factors: tuple[str, ...], method: str | None) -> Row:
    """One row with built-in values. `method` names it, and text under `error` marks it as failed."""
    if not isinstance(given, (dict, Mapping)):
        raise StudyError(f"A row must be a dict such as {{'estimate': 0.3}}, not {type(given).__name__}.")
    if len(given) > limits.METRICS + 2:
        raise StudyError(f"A row has {len(given):,} values; the limit is {limits.METRICS} metrics.")
    _check_metrics(tuple(given), factors)
    row: Row = {}
    characters = 0
    for name, value in given.items():
        if isinstance(value, float):  # As `plain` has it. Nearly every value is one.
            row[str(name)] = float(value) if value == value else None
        else:
            row[str(name)] = value = plain(value, name)
            characters += len(value) if type(value) is str else 0
    if characters > limits.TEXT:
        raise StudyError(f"A row holds more than the limit of {limits.TEXT:,} characters of text.")
    if method is not None:
        row["method"] = method
    elif isinstance(name := row.get("method"), str):
        check_label(name)
    elif name is not None:
        raise StudyError(f"`method` names a row, so it must be text, not {name!r}.")
    if (error := row.get("error")) is not None:
        if not isinstance(error, str):
            raise StudyError("The metric 'error' collides with the reserved column 'error'. Rename it.")
        row["error"] = given["error"] if isinstance(given["error"], Failure) else error or None
    return row


@lru_cache(256)
def _check_metrics(names: tuple[object, ...], factors: tuple[str, ...]) -> None:
    check_names([name for name in names if name not in ("method", "error")], "metric", factors)
