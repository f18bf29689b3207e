"""A consistent copy of a database, as one SQLite file, while workers run."""

import itertools
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import inspect

from itcq.errors import StorageError
from itcq.store import tables, views, wide
from itcq.store.database import Database
from itcq.store.engine.sqlite_files import refuse_stray_log
from itcq.store.engine.transaction import Transaction
from itcq.store.studies import study_ids


def backup(db: Database, target: Path) -> None:
    if target.exists():
        raise StorageError(f"{target} already exists. Choose another name, or remove it first.")
    refuse_stray_log(target)
    with _temporary_folder(target.parent) as folder:  # The copy appears under its name only when whole.
        copy = folder / "copy.db"
        if db.backend.one_machine:
            db.read(lambda tx: _copy_pages(tx, copy))
        else:
            with _temporary_folder(None) as local:  # itcq opens SQLite only on a local disk.
                with Database(str(local / copy.name), create=True) as new:
                    db.read_once(lambda source: new.write(lambda tx: _copy_rows(source, tx)))
                shutil.move(local / copy.name, copy)
        copy.rename(target)


@contextmanager
def _temporary_folder(parent: Path | None) -> Iterator[Path]:
    """A folder that goes even if this process is killed, since a shell waits for that to remove it."""
    with TemporaryDirectory(dir=parent, prefix=".itcq-") as folder:
        command = ["/bin/sh", "-c", 'read line; rm -rf -- "$0"', folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(folder)


def _copy_pages(tx: Transaction, target: Path) -> None:
    source: Any = tx.connection.connection.driver_connection
    with closing(sqlite3.connect(target)) as copy:
        source.backup(copy)


def _copy_rows(source: Transaction, tx: Transaction) -> None:
    studies = study_ids(source).values()
    for study in studies:
        wide.create_tables(tx, study)
        for role in ("factors", "metrics"):
            fields = wide.Wide.load(source, study, role).with_retired().numbers
            wide.Wide(study, role, {}, {}).add_columns(tx, fields)
    tx.run(tables.meta.delete())
    for name in inspect(tx.connection).get_table_names():
        table = tables.table(name, [column["name"] for column in inspect(tx.connection).get_columns(name)])
        columns, rows = source.stream(source.sql(table.select()))
        while chunk := list(itertools.islice(rows, 10_000)):
            tx.insert(table, columns, chunk)
    for study in studies:
        views.create_views(tx, study)
