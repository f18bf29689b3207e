"""Noticing that an SQLite database has been moved, replaced or deleted, and saving what it held.

The latest commits are in the write-ahead log, which SQLite finds by the database's name. Left to itself it
would go on writing to a log that no longer belongs to any file.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import psutil

from itcq.errors import StorageError

_CHECKPOINT = 10  # The seconds that a checkpoint may wait for readers, or may take after a commit.


def log_of(database: Path) -> Path:
    return Path(f"{database}-wal")


def refuse_stray_log(database: Path) -> None:
    """SQLite would delete a log whose database is gone, or apply it to another file of that name."""
    log = log_of(database)
    if _size(log) and not _size(database):
        raise StorageError(
            f"{log} holds the latest results of a database that was moved or deleted. If that is now "
            f"NEW.db, rename the log to NEW.db-wal before you use it. Otherwise delete the log."
        )


class OpenFiles:
    """A database and its log. One connection keeps both open, so they can be read even if deleted."""

    def __init__(self, path: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        self._path, self._connect = path, connect
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._message: str | None = None

    def hold(self) -> None:
        """Call this while another connection is open. A new database has no log until its first write."""
        with self._lock:
            if not self._connection and log_of(self._path).exists():
                connection = self._connect()
                connection.execute("PRAGMA schema_version").fetchall()
                self._database = self._path.stat()
                self._log = log_of(self._path).open("rb")
                self._connection = connection

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._log.close()
                self._connection.close()
                self._connection = None

    def check(self, *, has_written: bool = False) -> None:
        """Raise `StorageError` unless both files are still in their places. Call it between transactions."""
        with self._lock:
            if not self._connection or (not self._message and self._are_at(self._path)):
                return
            if has_written or not self._message:
                self._message = self._save(self._connection)
            raise StorageError(f"{self._path} was moved, replaced or deleted while in use. {self._message}")

    def _are_at(self, path: Path) -> bool:
        return _is_file(path, self._database) and _is_file(log_of(path), os.fstat(self._log.fileno()))

    def _save(self, connection: sqlite3.Connection) -> str:
        """Returns a sentence on where the results are."""
        places = (Path(file.path) for file in psutil.Process().open_files())
        place = next((path for path in places if _is_file(path, self._database)), None)
        if place and self._are_at(place):
            return f"All that was stored is in {place}."
        if place and self._was_written_at(place):
            return f"It has since been written to as {place}, which lacks the last results stored here."
        try:
            place = place or self._copy(connection)
            is_emptied = _empty_log(connection)
        except (OSError, sqlite3.Error) as error:
            return f"Its last results could not be saved ({error})."
        if not is_emptied and _is_file(place, self._database):
            return f"Close what is reading it, then rename {log_of(self._path)} to {log_of(place)}."
        return f"All that was stored is in {place}."

    def _was_written_at(self, place: Path) -> bool:
        """If so, the log no longer fits the file, and a checkpoint would damage it."""
        last_commit = os.fstat(self._log.fileno()).st_mtime
        return bool(_size(log_of(place))) or place.stat().st_mtime > last_commit + _CHECKPOINT

    def _copy(self, connection: sqlite3.Connection) -> Path:
        # Every process that has the database open saves it, and they agree on this name.
        name = f"{self._path.stem}-saved-{time.strftime('%Y%m%d-%H%M')}-{self._database.st_ino}.db"
        target = self._path.with_name(name)
        partial = target.with_suffix(f".{os.getpid()}")
        try:
            with closing(sqlite3.connect(partial)) as copy:
                connection.backup(copy)
            return partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _empty_log(connection: sqlite3.Connection) -> bool:
    """Move the log's commits into the file, so that none can be applied to another that takes its name."""
    deadline = time.monotonic() + _CHECKPOINT
    # SQLite itself would not wait for another process that is doing the same.
    while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _is_file(path: Path, file: os.stat_result) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.path.samestat(path.stat(), file)
    return False


def _size(path: Path) -> int:
    with suppress(FileNotFoundError, NotADirectoryError):
        return path.stat().st_size
    return 0
