"""Opening a database, and running transactions that wait for it rather than fail."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from itcq.errors import StorageError
from itcq.store import migrations
from itcq.store.engine.sqlite import SQLite
from itcq.store.engine.transaction import Backend, Busy, Transaction

T = TypeVar("T")

# Held during every write in this process. Whoever holds it may suspend the process without
# freezing the other workers.
WRITING = threading.Lock()

log = logging.getLogger("itcq")


class Database:
    """An itcq database at a path or a PostgreSQL URL. Threads may share it."""

    def __init__(self, location: str, *, create: bool = False) -> None:
        self.backend = _backend(location, create)
        self._waiting = False
        try:
            if self.read(lambda tx: migrations.is_behind(tx, create=create)):
                self.write(migrations.upgrade)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.close()

    def read(self, work: Callable[[Transaction], T]) -> T:
        """Call `work` on one snapshot. It never waits for writers, nor they for it."""
        return self._retry(lambda: self._attempt(work, self.backend.reading, nullcontext()), math.inf)

    def read_once(self, work: Callable[[Transaction], T]) -> T:
        """As `read`, for work with effects that must not be repeated."""
        return self._retry(lambda: self._attempt(work, self.backend.reading, nullcontext()), 0)

    def write(
        self, work: Callable[[Transaction], T], *, exclusive: bool = True, patience: float = math.inf
    ) -> T:
        """Call `work` in a durable transaction, again from its start for as long as the database is busy.

        Work that is not `exclusive` must lock the rows that it relies on.
        """

        def begin(connection: Connection) -> AbstractContextManager[object]:
            return self.backend.writing(connection, exclusive=exclusive)

        return self._retry(lambda: self._attempt(work, begin, WRITING), patience)

    def _attempt(
        self,
        work: Callable[[Transaction], T],
        begin: Callable[[Connection], AbstractContextManager[object]],
        turn: AbstractContextManager[Any],
    ) -> T:
        try:
            with turn, self.backend.engine.connect() as connection:
                try:
                    with begin(connection):
                        result = work(Transaction(connection, self.backend))
                        connection.exec_driver_sql("COMMIT")
                except BaseException:
                    connection.invalidate()  # Closing rolls back, whatever state the link is in.
                    raise
                return result
        except (DBAPIError, self.backend.driver_error) as error:
            raise self.backend.explain(getattr(error, "orig", error)) from None

    def _retry(self, attempt: Callable[[], T], patience: float) -> T:
        started = time.monotonic()
        while True:
            try:
                result = attempt()
            except Busy as busy:
                waited = time.monotonic() - started
                if waited >= patience:
                    raise StorageError(f"{self.backend.label} is busy: {busy}.") from None
                if waited > 1 and not self._waiting:
                    self._waiting = True
                    log.warning("Waiting for %s: %s. Nothing is lost.", self.backend.label, busy)
                time.sleep(min(0.01 + waited / 10, 0.25))
            else:
                if self._waiting and time.monotonic() - started > 1:
                    self._waiting = False
                    log.info("The database is free again.")
                return result


def _backend(location: str, create: bool) -> Backend:
    scheme, is_url, rest = location.partition("://")
    is_mistyped = re.search(r"^postgres(ql)?:|password\s*=|:.*@", scheme, re.IGNORECASE)
    if is_mistyped or (is_url and not re.fullmatch(r"[\w+]+", scheme)):
        raise StorageError("Write a PostgreSQL database as postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    if not is_url:
        return SQLite(location, create=create)
    if scheme == "sqlite":
        return SQLite(rest.removeprefix("/"), create=create)
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise StorageError(f"--db takes a file's path or a postgresql:// URL, not a {scheme}:// URL.")
    try:
        from itcq.store.engine.postgres import PostgreSQL
    except ImportError:
        raise StorageError("PostgreSQL needs an extra. In itcq's folder: pip install '.[postgres]'") from None
    return PostgreSQL(location)
