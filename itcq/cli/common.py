"""What several commands share."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from itcq.errors import ItcqError

if TYPE_CHECKING:
    from itcq.store import Database

Db = Annotated[
    str,
    typer.Option("--db", envvar="ITCQ_DB", metavar="PATH_OR_URL", help="An SQLite file or a PostgreSQL URL."),
]
DEFAULT_DB = "itcq.db"

log = logging.getLogger("itcq")


@contextmanager
def opened(location: str, *, create: bool = False) -> Iterator[Database]:
    from itcq.daemon.signals import suspending_politely
    from itcq.store import Database

    with suspending_politely(), Database(location, create=create) as db:
        yield db


def study_names(db: Database, given: Sequence[str] | None) -> list[str]:
    """The stored studies that the user means, by their names or their files. None means all."""
    from itcq.store.studies import sources, study_id

    known = db.read(sources)
    names = []
    for name in given or known:
        if name not in known:
            # Sorted, so that a study comes before its pilot.
            matches = sorted(study for study, source in known.items() if source == str(Path(name).resolve()))
            name = matches[0] if matches else name
        db.read(lambda tx: study_id(tx, name))  # noqa: B023 (called at once)
        names.append(name)
    return list(dict.fromkeys(names))


def output_path(db: Database, path: Path) -> Path:
    """`path` made absolute, unless writing there would destroy the database or a study."""
    from itcq.store.studies import study_files

    target = path.expanduser().resolve()
    database = db.backend.folder and str(db.backend.locks).removesuffix("-locks")
    precious = [*(f"{database}{suffix}" for suffix in ("", "-wal", "-shm")), *db.read(study_files)]
    if str(target) in precious:
        raise ItcqError(f"{path} is the database or a study's file. Write to another path.")
    if not target.parent.is_dir():
        raise ItcqError(f"There is no folder {target.parent} to write {target.name} in.")
    return target
