"""PostgreSQL: one server, for workers on many machines."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine

from itcq.errors import StorageError
from itcq.store.transaction import Busy, Rows, Transaction
from itcq.study.machine import cache_folder

_LOCK = int.from_bytes(b"itcq")

# Without these, a cut link would go unnoticed for a quarter of an hour.
_LINK = {
    "application_name": "itcq",
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_SESSION = "SET lock_timeout = '2s'; SET extra_float_digits = 3; SET jit = off; SET client_encoding = 'UTF8'"
# A worker that freezes or loses its link inside a transaction must not hold its locks for ever.
_WORKER_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = '20s'"


class PostgreSQL:
    one_machine = False
    driver_error: type[Exception] = psycopg.Error
    placeholder = "%s"
    float_type = "DOUBLE PRECISION"
    by_bytes = '"C"'
    skip_locked = "FOR UPDATE OF t SKIP LOCKED"
    folder: Path | None = None

    def __init__(self, url: str) -> None:
        url = re.sub(r"^\w+(\+\w+)?://", "postgresql://", url)
        # libpq takes what follows a stray @ or / for the host or database, and repeats it in errors.
        try:
            if not re.fullmatch(r"postgresql://([^@/?]*@)?[^@]*", url):
                raise psycopg.ProgrammingError
            settings: dict[str, Any] = _LINK | conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            raise StorageError(
                "The database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
                "Percent-encode any @ / ? or % in the password, or give it in PGPASSWORD."
            ) from None
        self.label = f"postgresql://{settings.get('host', '')}/{settings.get('dbname', '')}"
        self.locks = cache_folder() / "locks"
        self._connected = False

        def connect() -> psycopg.Connection[Any]:
            connection = psycopg.connect(**settings, autocommit=True)
            connection.execute(_SESSION)
            self._connected = True
            return connection

        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=connect,
            pool_size=1,
            max_overflow=-1,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
        )

    @contextmanager
    def reading(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield

    @contextmanager
    def writing(self, connection: Connection, *, alone: bool) -> Iterator[None]:
        # Workers share this lock; whoever changes a design or a table has it alone.
        exclusive, shared = (f"SELECT pg_advisory_xact_lock{mode}({_LOCK})" for mode in ("", "_shared"))
        connection.exec_driver_sql(f"BEGIN; {exclusive}" if alone else f"BEGIN; {_WORKER_LIMIT}; {shared}")
        yield

    def insert(self, tx: Transaction, table: str, columns: Sequence[str], rows: Rows) -> None:
        cursor: Any = tx.connection.connection.cursor()
        with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def stream(self, connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        # Preparing refuses a second statement, which could end the read-only transaction.
        cursor: Any = connection.connection.cursor()
        if not re.match(r"\s*(select|with)\b", query, re.IGNORECASE):
            cursor.execute(query, prepare=True)
            return [column.name for column in cursor.description or ()], iter(cursor)
        cursor.execute(f"DECLARE itcq_rows CURSOR FOR {query}", prepare=True)

        def chunks() -> Iterator[list[tuple[Any, ...]]]:
            while chunk := cursor.fetchall():
                yield chunk
                cursor.execute("FETCH 10000 FROM itcq_rows", prepare=False)
            cursor.execute("CLOSE itcq_rows", prepare=False)

        cursor.execute("FETCH 10000 FROM itcq_rows", prepare=False)
        return [column.name for column in cursor.description], itertools.chain.from_iterable(chunks())

    def merge(self, columns: Sequence[tuple[str, str]]) -> str:
        # By way of text, since a direct cast to NUMERIC keeps only 15 digits of a double.
        merged = f"coalesce({', '.join(f'CAST({column} AS TEXT)' for column, _ in columns)})"
        return merged if any(kind == "str" for _, kind in columns) else f"CAST({merged} AS NUMERIC)"

    def explain(self, error: BaseException) -> Exception:
        state = getattr(error, "sqlstate", None) or ""
        detail = " ".join(str(error).split())
        if state in ("55P03", "40P01", "40001"):
            return Busy("another session holds a lock")
        link_lost = isinstance(error, psycopg.OperationalError) and state[:2] in ("", "08", "57")
        if self._connected and (link_lost or state == "25P03"):
            return Busy(f"the server does not answer ({detail})")
        return StorageError(f"{self.label}: {detail}")
