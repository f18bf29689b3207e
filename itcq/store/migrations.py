"""Bringing a database to the current schema, by the numbered files in itcq.schema."""

import re
from importlib.resources import files

from sqlalchemy import inspect

from itcq.errors import NoDatabase, StorageError
from itcq.store.transaction import Transaction

CURRENT = 1


def is_behind(tx: Transaction, *, create: bool) -> bool:
    """Whether `upgrade` has work to do. Refuses a database that this itcq must not touch."""
    label = tx.backend.label
    tables = inspect(tx.connection).get_table_names()
    if "itcq_meta" not in tables:
        if tables and tx.backend.one_machine:
            raise StorageError(f"{label} is not an itcq database. Give --db another path.")
        if not create:
            raise NoDatabase(f"{label} holds no itcq database yet. Run `itcq init` first.")
    version = _version(tx)
    if version > CURRENT:
        raise StorageError(
            f"{label} was written by a newer itcq (schema {version}; this one knows {CURRENT}). Upgrade itcq."
        )
    return version < CURRENT


def upgrade(tx: Transaction) -> None:
    """Run what is missing: of each number the shared file, the dialect's own, then the views, if any."""
    for number in range(_version(tx) + 1, CURRENT + 1):
        for suffix in (".sql", f".{tx.connection.dialect.name}.sql", ".views.sql"):
            script = files("itcq.schema") / f"{number:04}{suffix}"
            if script.is_file():
                for statement in re.split(r";\n", script.read_text())[:-1]:
                    tx.verbatim(statement)
        tx.run("UPDATE itcq_meta SET schema_version = :number", number=number)


def _version(tx: Transaction) -> int:
    exists = inspect(tx.connection).has_table("itcq_meta")
    return int(tx.value("SELECT schema_version FROM itcq_meta")) if exists else 0
