"""What the store's functions run their SQL through, and what they need from a kind of database."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import Connection, CursorResult, Engine, text

NOW = "(SELECT now FROM itcq_clock)"

Rows = Iterable[tuple[Any, ...]]

_statement = lru_cache(256)(text)


class Busy(Exception):
    """The database cannot be had just now. The message says why."""


class Backend(Protocol):
    """All that differs between SQLite and PostgreSQL."""

    engine: Engine
    label: str  # for messages, without any password
    folder: Path | None  # what studies' paths are relative to
    locks: Path  # the folder of the workers' lock files
    one_machine: bool
    driver_error: type[Exception]
    placeholder: str
    float_type: str
    by_bytes: str  # a collation
    skip_locked: str  # the end of a SELECT that claims rows of `t`

    def reading(self, connection: Connection) -> AbstractContextManager[object]:
        """Begin a read-only transaction on one snapshot."""

    def writing(self, connection: Connection, *, exclusive: bool) -> AbstractContextManager[object]:
        """Begin a write transaction. With `exclusive`, no other writer runs beside it."""

    def insert(self, tx: "Transaction", table: str, columns: Sequence[str], rows: Rows) -> None:
        """Add many rows."""

    def stream(self, connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The column names and rows of one statement, without holding them all."""

    def merge(self, columns: Sequence[tuple[str, str]]) -> str:
        """SQL for the one value that is not NULL among (column, kind) pairs."""

    def explain(self, error: BaseException) -> Exception:
        """A driver's error as `Busy` if waiting can help, and otherwise as an `ItcqError`."""


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    backend: Backend

    def run(self, sql: str, **values: object) -> "CursorResult[*tuple[Any, ...]]":
        """One statement, with `:name` parameters."""
        return self.connection.execute(_statement(sql), values)

    def value(self, sql: str, **values: object) -> Any:
        return self.run(sql, **values).scalar()

    def pairs(self, sql: str, **values: object) -> dict[Any, Any]:
        """The second column by the first."""
        return dict(map(tuple, self.run(sql, **values)))

    def verbatim(self, sql: str) -> None:
        """One statement in which nothing is a parameter, since it may hold users' names."""
        self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def many(self, sql: str, rows: Rows) -> None:
        """One statement with `?` parameters, for each row."""
        if rows := list(rows):
            self.connection.exec_driver_sql(sql.replace("?", self.backend.placeholder), rows)

    def insert(self, table: str, columns: Sequence[str], rows: Rows) -> None:
        self.backend.insert(self, table, columns, rows)

    def stream(self, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        return self.backend.stream(self.connection, query)


def among(ids: Iterable[int]) -> str:
    """A list for `IN`. Written out, since both databases limit the number of parameters."""
    return f"({','.join([str(int(number)) for number in ids]) or 'NULL'})"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
