"""A copy of one study, as an SQLite file that can be given to someone else."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import TableClause, func, inspect, select

from itcq.store import registry, tables, task_states, views, wide
from itcq.store.backup import backup
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.studies import study_id, study_ids
from itcq.store.tables import environment, failure, file, study, task, version, worker

_CODE = (".py", ".r", ".stan")
# A list of changes quotes a file in the indented lines beneath its name.
_QUOTED = re.compile(r"(?m)^(?P<heading>( *)file changed: (?P<name>.*))(\n\2  .*)+")


def extract(
    db: Database, name: str, target: Path, blanked: Callable[[str], str], shared: Collection[str]
) -> None:
    """Copy the study to a new file, in which no task is claimed.

    Only the hash remains of a file that is not named in `shared`, and of a data file as it was in an earlier
    version. Code and messages pass through `blanked`. What is deleted can still be read from the file
    until `compact` has been called.
    """
    backup(db, target)
    with TemporaryDirectory() as folder, Database(f"{folder}/empty.db", create=True) as empty:
        usual_views = empty.read(lambda tx: inspect(tx.connection).get_view_names())

    def prune(tx: Transaction) -> None:
        _drop_users_objects(tx, usual_views)
        for other in study_ids(tx).keys() - {name}:
            registry.drop(tx, other)
        views.create_views(tx, study_id(tx, name))
        _dismiss_workers(tx)
        _forget_texts(tx, shared)
        _blank(tx, study_id(tx, name), blanked)

    with Database(str(target)) as copy:
        copy.write(prune)


def point_at(db: Database, source: str) -> None:
    """Say where the only study's file is: by an absolute path, or relative to the database."""
    db.write(lambda tx: tx.run(study.update().values(source=source)))


def compact(path: Path) -> None:
    """Rewrite a closed database from its live rows alone, as a single file."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("VACUUM")


def stored_texts(path: Path) -> Iterator[str]:
    """Every text in a closed database. In the file itself they run together, and are split across pages."""
    with closing(sqlite3.connect(path)) as connection:
        for [name] in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in connection.execute(f'SELECT * FROM "{name}"'):
                yield from (value for value in row if isinstance(value, str))


def first_task(tx: Transaction) -> int:
    """The id of the only study's first finished task, or else of its first."""
    ids = select(task.c.id).where(task.c.id > 0).order_by(task.c.state != "done", task.c.id)
    return int(tx.values(ids.limit(1))[0])


def _drop_users_objects(tx: Transaction, usual_views: list[str]) -> None:
    """A user's own tables and views may hold anything, including other studies."""
    found, quote = inspect(tx.connection), tx.connection.dialect.identifier_preparer.quote_identifier
    for view in set(found.get_view_names()) - set(usual_views):
        tx.define(f"DROP VIEW {quote(view)}")
    for name in found.get_table_names():
        if not name.startswith("itcq_"):
            tx.define(f"DROP TABLE IF EXISTS {quote(name)}")


def _dismiss_workers(tx: Transaction) -> None:
    """No worker works on the copy. Those that never ran this study are forgotten."""
    for number in tx.values(select(worker.c.id)):
        task_states.release(tx, number)
    tx.run(study.update().values(checker_id=None))
    tx.run(worker.update().where(worker.c.state == "alive").values(state="stopped"))
    tx.run(worker.update().values(task_id=None))
    having = [select(t.c.worker_id).where(t.c.worker_id.is_not(None)) for t in (environment, task, failure)]
    tx.run(worker.delete().where(*(worker.c.id.not_in(each) for each in having)))


def _forget_texts(tx: Transaction, shared: Collection[str]) -> None:
    """A data file's earlier versions may hold what was since taken out of it, such as patients' names."""
    code = {name for name in shared if name.lower().endswith(_CODE)}
    is_current = file.c.version_id.in_(select(study.c.version_id))
    is_kept = file.c.name.in_(code) | (is_current & file.c.name.in_(shared))
    tx.run(file.update().where(~is_kept).values(content=None))

    def unquoted(found: re.Match[str]) -> str:
        return found[0] if found["name"] in code else found["heading"]

    for table, column in ((version, "changes"), (study, "blocked")):
        texts = tx.pairs(select(table.c.id, table.c[column]).where(table.c[column].is_not(None)))
        tx.update_each(table, [column], [(_QUOTED.sub(unquoted, text), row) for row, text in texts.items()])


def _blank(tx: Transaction, number: int, blanked: Callable[[str], str]) -> None:
    driver = tx.connection.connection.driver_connection
    assert driver
    driver.create_function("blanked", 1, blanked)
    texts: list[tuple[TableClause, str]] = [
        (file, "content"),
        (study, "blocked findings"),
        (version, "changes reason about"),
        (task, "error warnings"),
        (failure, "error traceback"),
        (tables.cell_data, "error traceback"),
        (wide.results_table(number), "error warnings"),
    ]
    for table, names in texts:
        for name in names.split():
            column = table.c[name]
            tx.run(table.update().where(column.is_not(None)).values({name: func.blanked(column)}))
