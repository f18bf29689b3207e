"""Which registrations are this user's own: those whose file the user has named to itcq.

Only their files may be loaded after an edit without being named again. The record is kept in the user's
cache, since whatever a database says of itself could have been written by its sender.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from itcq.errors import CodeUnavailable
from itcq.machine import cache_folder
from itcq.runtime.vetting import vet
from itcq.store.database import Database
from itcq.store.registered_at import registered_at
from itcq.store.studies import Registration
from itcq.study.description import is_file


def mark_own(db: Database, stored: Registration) -> None:
    if is_file(stored.description.source):
        with suppress(OSError):  # Without the record, the user only has to name the file again.
            record = _record(db, stored)
            record.parent.mkdir(exist_ok=True)
            record.touch()


def is_own(db: Database, stored: Registration) -> bool:
    with suppress(OSError):
        return not is_file(stored.description.source) or _record(db, stored).exists()
    return False


def vet_unless_own(db: Database, stored: Registration, command: str) -> None:
    """Call this before loading a file that only the database names. `command` would take the file's name."""
    source = stored.description.source
    if Path(source).exists() and not is_own(db, stored):
        try:
            vet(stored.description)
        except CodeUnavailable as error:
            raise CodeUnavailable(f"{error}\n{how_to_name(stored, command)}") from None


def how_to_name(stored: Registration, command: str) -> str:
    return (
        f"itcq runs a file that differs from the database's record only if you name it. "
        f"If you trust this one: itcq {command} {stored.description.source}"
    )


def _record(db: Database, stored: Registration) -> Path:
    # The moment of registration tells this study from a colleague's of the same name and path.
    identity = [stored.description.source, stored.name, db.read(lambda tx: registered_at(tx, stored.id))]
    return cache_folder() / "own" / hashlib.sha256(json.dumps(identity).encode()).hexdigest()
