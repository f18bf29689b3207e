"""Bringing a database to the current schema, by the numbered files in itcq.schema.

All of an upgrade is one exclusive transaction, so it happens once and whole, or not at all.
"""

import re
from importlib.resources import files

from sqlalchemy import inspect, select

from itcq.errors import NoDatabase, StorageError
from itcq.store import views, wide
from itcq.store.engine.transaction import Transaction
from itcq.store.tables import meta, study, task

CURRENT = 2


def is_behind(tx: Transaction, *, create: bool) -> bool:
    """Whether `upgrade` has work to do. Refuses a database that this itcq must not touch."""
    label = tx.backend.label
    tables = inspect(tx.connection).get_table_names()
    if meta.name not in tables:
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
                    _run(tx, statement)
        if number == 2:
            for study_id in tx.values(select(study.c.id)):
                _key_results_by_method(tx, study_id)
        tx.run(meta.update().values(schema_version=number))


def _run(tx: Transaction, statement: str) -> None:
    # PostgreSQL replaces a view in place, which keeps what users have built on it. SQLite cannot.
    replaced = re.search(r"CREATE OR REPLACE VIEW (\w+)", statement)
    if replaced and tx.connection.dialect.name == "sqlite":
        tx.define(f"DROP VIEW {replaced[1]}")
        statement = statement.replace(" OR REPLACE", "")
    tx.define(statement)


def _key_results_by_method(tx: Transaction, study_id: int) -> None:
    rows = wide.results_table(study_id)
    for definition in ("method_seconds DOUBLE PRECISION", "warnings TEXT", "reseeded SMALLINT"):
        tx.define(f"ALTER TABLE {rows.name} ADD COLUMN {definition}")
    tx.define(f"DROP INDEX {rows.name}_task")
    wide.create_key(tx, study_id)
    # Schema 1 kept warnings for a whole task, and told of a constant seed only in their text.
    warned = select(task.c.id).where(task.c.study_id == study_id, task.c.warnings.is_not(None))
    texts = select(task.c.warnings).where(task.c.id == rows.c.task_id).scalar_subquery()
    standing = rows.update().where(wide.is_standing(rows))
    tx.run(standing.where(rows.c.task_id.in_(warned)).values(warnings=texts))
    tx.run(standing.where(rows.c.warnings.contains("SeedWarning: ")).values(reseeded=1))
    views.create_provenance(tx, study_id)


def _version(tx: Transaction) -> int:
    exists = inspect(tx.connection).has_table(meta.name)
    return int(tx.value(select(meta.c.schema_version))) if exists else 0
