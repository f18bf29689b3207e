"""From what a task returned to rows that can be stored."""

import traceback
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from itcq import limits
from itcq.errors import StudyError
from itcq.study.values import Value, check_names, plain, storable

Row = dict[str, Value]
Result = tuple[str | None, str | None, str | None, Row]  # method, error, traceback, metrics

_CALLERS = tuple(str(Path(__file__).parents[1] / layer) for layer in ("daemon", "study"))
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


def as_result(row: dict[str, Any]) -> Result:
    """Split a clean row, which is used up, into its parts."""
    method, error = row.pop("method", None), row.pop("error", None)
    if not error:
        return method, None, None, row
    # Kept beside the error and not as metrics, so that no summary can count a failed method's numbers.
    given = {name: value for name, value in row.items() if value is not None}
    return method, str(error), getattr(error, "traceback", f"It returned {given}" if given else None), {}


def clean_rows(returned: Any, factors: tuple[str, ...]) -> list[Row]:
    """The rows in a mapping, a list of mappings or a DataFrame."""
    if isinstance(returned, dict):
        return [_clean_row(returned, factors)]
    if hasattr(returned, "to_dict"):
        is_frame = hasattr(returned, "columns")
        returned = returned.head(limits.ROWS + 1).to_dict("records") if is_frame else returned.to_dict()
    if isinstance(returned, Mapping | str) or not isinstance(returned, Iterable):
        returned = [returned]
    rows: dict[Value, Row] = {}
    for item in returned:
        row = _clean_row(item, factors)
        method = row.get("method")
        if method in rows:
            problem = "have no `method`" if method is None else f"have the method {method!r}"
            raise StudyError(f"Two rows of one task {problem}. Give each row a `method` of its own.")
        rows[method] = row
        if len(rows) > limits.ROWS:
            raise StudyError(f"A task may return at most {limits.ROWS:,} rows.")
    if not rows:
        raise StudyError("The task returned no rows.")
    return list(rows.values())


def _clean_row(given: object, factors: tuple[str, ...]) -> Row:
    """One row with built-in values. `method` names it, and text under `error` marks it as failed."""
    if not isinstance(given, dict | Mapping):
        raise StudyError(f"A row must be a dict such as {{'estimate': 0.3}}, not {type(given).__name__}.")
    if len(given) > limits.METRICS + 2:
        raise StudyError(f"A row has {len(given):,} values; the limit is {limits.METRICS} metrics.")
    _check_metrics(tuple(given), factors)
    row = {str(name): plain(value, name) for name, value in given.items()}
    if sum([len(value) for value in row.values() if type(value) is str]) > limits.TEXT:
        raise StudyError(f"A row holds more than the limit of {limits.TEXT:,} characters of text.")
    if not isinstance(row.get("method"), str | None):
        raise StudyError(f"`method` names a row, so it must be text, not {row['method']!r}.")
    if not isinstance(row.get("error"), str | None):
        raise StudyError("The metric 'error' collides with the reserved column 'error'. Rename it.")
    if isinstance(given.get("error"), Failure):
        row["error"] = given["error"]
    elif row.get("error") == "":
        row["error"] = None
    return row


@lru_cache(256)
def _check_metrics(names: tuple[object, ...], factors: tuple[str, ...]) -> None:
    check_names([name for name in names if name not in ("method", "error")], "metric", factors)
