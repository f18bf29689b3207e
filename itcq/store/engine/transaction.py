"""What the store's functions run their statements through, and what they need from a kind of database."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Connection,
    CursorResult,
    Dialect,
    Engine,
    Executable,
    TableClause,
    bindparam,
    null,
)

from itcq.store.tables import table

Rows = Iterable[tuple[Any, ...]]


class Busy(Exception):
    """The database cannot be had just now. The message says why."""


class Backend(Protocol):
    """All that differs between SQLite and PostgreSQL."""

    engine: Engine
    label: str  # For messages. It holds no password.
    folder: Path | None  # Studies' paths are relative to this.
    locks: Path  # The folder of the workers' lock files.
    one_machine: bool
    driver_error: type[Exception]
    float_type: str
    by_bytes: str  # The collation that sorts text by its bytes.

    def close(self) -> None: ...

    def reading(self, connection: Connection) -> AbstractContextManager[object]:
        """Begin a read-only transaction on one snapshot."""

    def writing(self, connection: Connection, *, exclusive: bool) -> AbstractContextManager[object]:
        """Begin a write transaction. If it is `exclusive`, no other writer runs beside it."""

    def copy(self, connection: Connection, table: str, columns: Sequence[str], rows: Rows) -> bool:
        """Add the rows in bulk and return True, if this database has a faster way than INSERT just now."""

    def fits(self, values: Iterable[object]) -> bool:
        """Whether one row of results can hold these metrics, which come in the order of their columns."""

    def replace_view(self, connection: Connection, name: str, columns: Sequence[str], query: str) -> None:
        """Create or change a view. Users' grants on it, and their views of it, stay."""

    def drop_view(self, connection: Connection, name: str) -> None: ...

    def stream(self, connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The column names and rows of one statement, without holding them all."""

    def merge(self, columns: Sequence[ColumnElement[Any]], *, has_text: bool) -> ColumnElement[Any]:
        """The one value that is not NULL among columns of different types."""

    def explain(self, error: BaseException) -> Exception:
        """A driver's error as `Busy` if waiting can help, and otherwise as an `ItcqError`."""


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    backend: Backend

    def run(self, statement: Executable, **parameters: object) -> "CursorResult[*tuple[Any, ...]]":
        return self.connection.execute(statement, parameters)

    def value(self, statement: Executable, **parameters: object) -> Any:
        return self.run(statement, **parameters).scalar()

    def values(self, statement: Executable) -> list[Any]:
        """The first column."""
        return list(self.run(statement).scalars())

    def pairs(self, statement: Executable) -> dict[Any, Any]:
        """The second column by the first."""
        return dict(map(tuple, self.run(statement)))

    def insert(self, into: TableClause, columns: Sequence[str], rows: Rows) -> None:
        """Add many rows, each with a value for each of `columns`."""
        if (rows := list(rows)) and not self.backend.copy(self.connection, into.name, columns, rows):
            self.connection.exec_driver_sql(_insert(self.connection.dialect, into.name, tuple(columns)), rows)

    def update_each(
        self, target: TableClause, columns: Sequence[str], rows: Rows, *, add: bool = False
    ) -> None:
        """Set `columns` in many rows, or with `add` increase them. Each of `rows` ends with its id."""
        if rows := list(rows):
            given = without_nulls([*columns, "id"], rows)
            nulls = tuple(name for name in columns if name not in given)
            statement = _update(self.connection.dialect, target.name, tuple(columns), nulls, add)
            self.connection.exec_driver_sql(statement, list(zip(*given.values(), strict=True)))

    def define(self, statement: str) -> None:
        """Run a statement that defines tables or views. Nothing in it is a parameter."""
        self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def sql(self, query: ClauseElement) -> str:
        """The text of a query that holds none of the user's text, for `stream` or for a view."""
        return str(query.compile(self.connection, compile_kwargs={"literal_binds": True}))

    def stream(self, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        return self.backend.stream(self.connection, query)


def without_nulls(names: Sequence[str], rows: Rows) -> dict[str, Sequence[Any]]:
    """The columns of these rows, but for those that are all NULL. Drivers are slow to pass a None."""
    columns = zip(names, zip(*rows, strict=True), strict=False)
    return {name: values for name, values in columns if values.count(None) < len(values)}


# Statements for many rows are compiled once and given tuples. SQLAlchemy's own handling of each row's
# parameters would cost more than the database's work.


@lru_cache(64)
def _insert(dialect: Dialect, name: str, columns: tuple[str, ...]) -> str:
    return str(table(name, columns).insert().compile(dialect=dialect))


@lru_cache(64)
def _update(dialect: Dialect, name: str, columns: tuple[str, ...], nulls: tuple[str, ...], add: bool) -> str:
    target = table(name, [*columns, "id"])
    values = {c: target.c[c] + bindparam(f"new_{c}") if add else bindparam(f"new_{c}") for c in columns}
    values |= dict.fromkeys(nulls, null())
    return str(target.update().values(values).where(target.c.id == bindparam("key")).compile(dialect=dialect))
