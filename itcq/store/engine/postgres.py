"""PostgreSQL: one server, for workers on many machines."""

import itertools
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import ColumnElement, Connection, Numeric, Text, cast, create_engine, func

from itcq.errors import StorageError
from itcq.machine import cache_folder
from itcq.store.engine import postgres_views
from itcq.store.engine.transaction import Busy, Rows

_OLDEST = 14  # Before it, NUMERIC has no infinity, which a metric of whole numbers and fractions may need.
_ROW_BYTES = 8160 - 280  # The largest row, less the most that its header and itcq's own columns take.
_LOCK = int.from_bytes(b"itcq")
_HOLD = 10.0  # The seconds for which a frozen worker may hold its locks.

# Without these, at both ends, a cut link would go unnoticed for up to two hours.
_LINK = {
    "application_name": "itcq",
    "client_encoding": "UTF8",
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_SESSION = """
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET lock_timeout = '2s'; SET synchronous_commit = on; SET extra_float_digits = 3; SET jit = off;
    SET default_transaction_isolation = 'read committed'; SET cursor_tuple_fraction = 1"""
# A queue's statistics are always stale, and after `init` there are none: left to them, the planner sorts
# every pending task for each claim. So these are a last resort, except in exports and users' queries.
_SCANS = ("enable_sort", "enable_seqscan", "enable_bitmapscan")

_LOCKED = ("55P03", "40P01", "40001")
# Starts of SQLSTATEs: a broken link, a server that stops or starts, a session ended for its silence.
_CUT_OFF = ("08", "57P01", "57P02", "57P03", "57P05", "25P03", "25P04")
_ADVICE = {
    "password|authentication": "Check the user and the password, in the URL, PGPASSWORD or ~/.pgpass.",
    'database ".*" does not exist': "Create it first, for example with `createdb`.",
    "refused|timeout expired|resolve host|No such file": "Is the server running, at that host and port?",
    'relation ".*" already exists': "itcq needs a database or schema of its own.",
    "permission denied for schema": "Make this user the owner of the database.",
    "other objects depend on it": "A view of yours uses this study's results. Drop that first.",
    "No space left": "The server's disk is full. What was stored is safe; free some space.",
}


class PostgreSQL:
    one_machine = False
    driver_error: type[Exception] = psycopg.Error
    float_type = "DOUBLE PRECISION"
    by_bytes = "C"

    folder: Path | None = None

    def __init__(self, url: str) -> None:
        self._settings: dict[str, Any] = _LINK | _parse(url)
        host, port, name = (self._settings.get(key, "") for key in ("host", "port", "dbname"))
        self.label = f"postgresql://{host}{port and ':'}{port}/{name}"
        self.locks = cache_folder() / "locks"
        self._version = 0  # The server's version, once it has been reached.
        self._hold = _HOLD
        self._exclusive = False  # Whether the write in hand is exclusive.
        # A process's threads take turns on one connection, since a server allows only 100 by default.
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_size=1,
            max_overflow=0,
            pool_timeout=None,
            isolation_level="AUTOCOMMIT",
            paramstyle="format",
            use_native_hstore=False,
        )

    def close(self) -> None:
        self.engine.dispose()

    def _connect(self) -> psycopg.Connection[Any]:
        try:
            connection = psycopg.connect(**self._settings, autocommit=True)
        except UnicodeError:
            raise StorageError(f"{self.label}: that is not a host's name.") from None
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise StorageError(f"{self.label} is in {encoding}, which cannot hold all text. Use one in UTF8.")
        if (major := connection.info.server_version // 10_000) < _OLDEST:
            connection.close()
            raise StorageError(f"{self.label} is on PostgreSQL {major}, and itcq needs {_OLDEST} or later.")
        self._version = connection.info.server_version
        connection.execute("; ".join([_SESSION, *(f"SET {scan} = off" for scan in _SCANS)]))
        return connection

    @contextmanager
    def reading(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield

    @contextmanager
    def writing(self, connection: Connection, *, exclusive: bool) -> Iterator[None]:
        # The server ends the session of a process that freezes while it holds locks. Only the newer
        # limit covers a freeze in the middle of a statement, but seeding may rightly take minutes.
        limit = "transaction" if self._version >= 170000 and not exclusive else "idle_in_transaction_session"
        # Workers share this lock; whoever changes a design or a table has it alone.
        lock = "pg_advisory_xact_lock" if exclusive else "pg_advisory_xact_lock_shared"
        self._exclusive, started = exclusive, time.monotonic()
        try:
            connection.exec_driver_sql(
                f"BEGIN; SET LOCAL {limit}_timeout = '{self._hold:.0f}s'; SELECT {lock}({_LOCK})"
            )
            yield
        finally:
            # A process that is only slow is given longer each time, so that it gets through in the end.
            self._hold = min(max(_HOLD, 2 * (time.monotonic() - started)), 3600)

    def copy(self, connection: Connection, table: str, columns: Sequence[str], rows: Rows) -> bool:
        if not self._exclusive:  # No time limit interrupts a COPY, so a worker frozen in one would stall all.
            return False
        cursor: Any = connection.connection.cursor()
        with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return True

    def fits(self, values: Iterable[object]) -> bool:
        size = 0
        for value in values:
            if isinstance(value, str):
                # Text of more than 23 bytes is moved out of the row, or else compressed to 24 and aligned.
                length = len(value[:24].encode())
                size += length + 1 if length <= 23 else 27
            else:
                width = 2 if isinstance(value, bool) else 8
                size += -size % width + width  # A number starts at a multiple of its width.
        return size <= _ROW_BYTES

    def replace_view(self, connection: Connection, name: str, columns: Sequence[str], query: str) -> None:
        cursor: Any = connection.connection.cursor()
        postgres_views.replace_view(cursor, name, columns, query)

    def drop_view(self, connection: Connection, name: str) -> None:
        cursor: Any = connection.connection.cursor()
        postgres_views.drop_view(cursor, name)

    def stream(self, connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        cursor: Any = connection.connection.cursor()
        cursor.execute("; ".join(f"SET LOCAL {scan} = on" for scan in _SCANS))
        # Preparing refuses a second statement, which could end the read-only transaction.
        if not re.match(r"\s*(select|with)\b", query, re.IGNORECASE):
            cursor.execute(query, prepare=True)
            names = [column.name for column in cursor.description or ()]
            return names, iter(cursor if names else ())
        cursor.execute(f"DECLARE itcq_rows CURSOR FOR {query}", prepare=True)

        def chunks() -> Iterator[list[tuple[Any, ...]]]:
            while chunk := cursor.fetchall():
                yield chunk
                cursor.execute("FETCH 10000 FROM itcq_rows", prepare=False)
            cursor.execute("CLOSE itcq_rows", prepare=False)

        cursor.execute("FETCH 10000 FROM itcq_rows", prepare=False)
        return [column.name for column in cursor.description], itertools.chain.from_iterable(chunks())

    def merge(self, columns: Sequence[ColumnElement[Any]], *, has_text: bool) -> ColumnElement[Any]:
        # Numbers go by way of text, since a direct cast to NUMERIC keeps only 15 digits of a double.
        merged = func.coalesce(*(cast(column, Text) for column in columns))
        return merged if has_text else cast(merged, Numeric)

    def explain(self, error: BaseException) -> Exception:
        assert isinstance(error, psycopg.Error)
        state = error.sqlstate or ""
        # Errors from connecting have no SQLSTATE, and repeat themselves for each address of the host.
        detail = " ".join((error.diag.message_primary or str(error).partition("\n")[0]).split()).rstrip(".")
        if state in _LOCKED:
            return Busy("another session holds a lock")
        if re.search("too many clients|connection slots|too many connections", detail):
            return Busy("the server has no free connection; raise max_connections, or use fewer processes")
        link_lost = state.startswith(_CUT_OFF) or (not state and isinstance(error, psycopg.OperationalError))
        if link_lost and self._version:
            return Busy(f"the server does not answer ({detail})")
        advice = [text for sign, text in _ADVICE.items() if re.search(sign, detail)]
        return StorageError(" ".join([f"{self.label}: {detail}.", *advice[:1]]))


def _parse(url: str) -> dict[str, Any]:
    """libpq's settings. Its own errors quote the URL, and it takes part of a password with @ for the host."""
    rest = url.partition("://")[2]
    with suppress(psycopg.ProgrammingError, UnicodeError):
        settings = conninfo_to_dict(f"postgresql://{rest}")
        # Messages show these, so a password must not have slipped into one, as in /trial&password=...
        shown = " ".join(str(settings.get(key, "")) for key in ("host", "dbname", "user"))
        has_port = re.fullmatch(r"[\d,]*", str(settings.get("port", "")))
        if re.fullmatch(r"([^@/?]*@)?[^@]*", rest) and has_port and "=" not in shown:
            return settings
    raise StorageError(
        "The database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
        "Percent-encode any @ / ? % or space in the password, or give it in PGPASSWORD. Settings follow a ?."
    )
