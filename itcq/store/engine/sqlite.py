"""SQLite: one file, on one machine."""

import fcntl
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import ColumnElement, Connection, QueuePool, create_engine, func

from itcq.errors import NoDatabase, StorageError
from itcq.store.engine.sqlite_files import OpenFiles, refuse_stray_log
from itcq.store.engine.transaction import Busy, Rows

_OLDEST = (3, 26)  # RHEL 8 has this one.
_PARAMETERS = 999  # The most that a statement can have in that one.
_PATIENCE = 0.25  # The seconds that one attempt waits for a lock.

# Locks or shared memory cannot be trusted on these, and SQLite's WAL needs both.
_SHARED_FILESYSTEMS = (
    *("nfs", "cifs", "smb", "afpfs", "afs", "webdav", "davfs", "sshfs", "rclone", "s3fs", "gcsfuse"),
    *("lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "wekafs", "pvfs2", "juicefs"),
    *("9p", "drvfs", "vboxsf", "virtiofs", "vmhgfs", "prl_fs", "osxfs", "grpcfuse", "fakeowner"),
)

# Text, comments and other quoting come first, so that a double quote inside them is passed over.
_QUOTED = re.compile(r"""'[^']*'|--[^\n]*|/\*.*?\*/|`[^`]*`|\[[^]]*]|"((?:[^"]|"")*)\"""", re.DOTALL)


def _as_name(match: re.Match[str]) -> str:
    """SQLite takes a misspelt "name" for text, whose average is 0. A misspelt `name` is an error."""
    return match[0] if match[1] is None else _quoted(match[1].replace('""', '"'))


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class SQLite:
    one_machine = True
    driver_error: type[Exception] = sqlite3.Error
    float_type = ""  # A column with REAL affinity would turn -0.0 into 0.0.
    by_bytes = "BINARY"

    def __init__(self, location: str, *, create: bool) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise StorageError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and itcq needs 3.{_OLDEST[1]} or later. "
                "Use a Python from conda-forge, which brings its own, or PostgreSQL (--db postgresql://...)."
            )
        self.path = Path(location).expanduser().resolve()
        self.label = location
        self.folder: Path | None = self.path.parent
        self.locks = Path(f"{self.path}-locks")
        self._check_place(create)
        uri = f"{self.path.as_uri()}?mode={'rwc' if create else 'rw'}"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(uri, uri=True, timeout=_PATIENCE, check_same_thread=False)
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone stops at the drive's cache.
            connection.execute(f"PRAGMA journal_size_limit = {2**26}")
            return connection

        def connect_if_in_place() -> sqlite3.Connection:
            self._files.check()
            return connect()

        self._files = OpenFiles(self.path, connect)
        self.engine = create_engine(
            "sqlite://",
            creator=connect_if_in_place,
            poolclass=QueuePool,
            max_overflow=-1,
            isolation_level="AUTOCOMMIT",
        )

    def close(self) -> None:
        self.engine.dispose()
        self._files.close()

    def _check_place(self, create: bool) -> None:
        folder = self.path.parent
        if self.path.is_dir():
            raise StorageError(f"{self.label} is a folder. Give --db the path of a file.")
        refuse_stray_log(self.path)
        if not create and not self.path.exists():
            raise NoDatabase(f"There is no database {self.path}. Run `itcq init` first, or give --db.")
        if not folder.is_dir():
            raise StorageError(f"There is no folder {folder} for the database.")
        mounts = [m for m in psutil.disk_partitions(all=True) if self.path.is_relative_to(m.mountpoint)]
        # Of several mounts on one point, the last hides the others.
        kind = sorted(mounts, key=lambda mount: len(mount.mountpoint))[-1].fstype if mounts else ""
        if kind.removeprefix("fuse.").startswith(_SHARED_FILESYSTEMS):
            raise StorageError(
                f"{self.path} is on a network or shared filesystem ({kind}), where SQLite can lose data. "
                "Use a local disk (--db /var/tmp/itcq.db), or PostgreSQL (--db postgresql://...)."
            )

    @contextmanager
    def reading(self, connection: Connection) -> Iterator[None]:
        self._files.check()
        connection.exec_driver_sql("PRAGMA query_only = ON")
        connection.exec_driver_sql("BEGIN")
        yield
        self._files.hold()

    @contextmanager
    def writing(self, connection: Connection, *, exclusive: bool) -> Iterator[None]:
        self._files.check()
        # A commit may checkpoint, and in SQLite up to 3.51.2 a checkpoint that races another
        # connection's write can corrupt the file. This lock keeps the two apart.
        self.locks.mkdir(exist_ok=True)
        lock = os.open(self.locks / "write", os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            self._acquire(lock)
            connection.exec_driver_sql("PRAGMA query_only = OFF")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            self._files.hold()
            yield
            self._files.check(has_written=True)
        finally:
            os.close(lock)

    def _acquire(self, lock: int) -> None:
        started = time.monotonic()
        while True:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                waited = time.monotonic() - started
                if waited > _PATIENCE:
                    raise Busy("another itcq process is writing to it") from None
                time.sleep(0.0005 + waited / 10)

    def copy(self, connection: Connection, table: str, columns: Sequence[str], rows: Rows) -> bool:
        """One statement for many rows is about twice as quick as one for each.

        OR FAIL spares SQLite the means to undo a statement, as any error ends the whole transaction.
        """
        insert = f"INSERT OR FAIL INTO {table} ({', '.join(columns)}) VALUES "
        places, together = f"({', '.join('?' * len(columns))})", max(_PARAMETERS // len(columns), 1)
        cursor: Any = connection.connection.cursor()
        left = iter(rows)
        while len(some := list(islice(left, together))) == together:
            cursor.execute(insert + ", ".join([places] * together), list(chain.from_iterable(some)))
        cursor.executemany(insert + places, some)
        return True

    def fits(self, values: Iterable[object]) -> bool:
        return True

    def replace_view(self, connection: Connection, name: str, columns: Sequence[str], query: str) -> None:
        self.drop_view(connection, name)
        names = ", ".join(map(_quoted, columns))
        connection.exec_driver_sql(f"CREATE VIEW {_quoted(name)} ({names}) AS {query}")

    def drop_view(self, connection: Connection, name: str) -> None:
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {_quoted(name)}")

    def stream(self, connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        cursor: Any = connection.connection.cursor()
        cursor.execute(_QUOTED.sub(_as_name, query))
        return [column[0] for column in cursor.description or ()], cursor

    def merge(self, columns: Sequence[ColumnElement[Any]], *, has_text: bool) -> ColumnElement[Any]:
        return func.coalesce(*columns)

    def explain(self, error: BaseException) -> Exception:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
            return Busy("another program, such as an SQL shell, holds its write lock")
        advice = {
            "SQLITE_NOTADB": "is not an itcq database. Give --db another path",
            "SQLITE_CORRUPT": "is damaged. Restore a copy made by `itcq backup`",
            "SQLITE_FULL": "cannot grow: the disk is full. What was stored is safe; free some space",
            "SQLITE_IOERR": "cannot be written or read: is the disk full? What was stored is safe",
            "SQLITE_CANTOPEN": "cannot be opened: is it, or its folder, read-only? Use a writable folder",
            "SQLITE_READONLY": "cannot be written: it, its folder or this command is read-only",
        }.get("_".join(name.split("_")[:2]))
        if advice:
            return StorageError(f"{self.label} {advice} ({error}).")
        misspelt = str(error).startswith("no such column")
        hint = ". If it is text, put it in 'single quotes'." if misspelt else ""
        return StorageError(f"{self.label}: {error}{hint}")
