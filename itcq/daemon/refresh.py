"""Before work starts: taking up edits to studies that are not frozen yet."""

import logging
from collections.abc import Collection
from functools import partial

from itcq.errors import ItcqError
from itcq.store.database import Database
from itcq.store.queue import unfinished
from itcq.store.studies import registration, study_ids
from itcq.study.snapshot import Snapshot

log = logging.getLogger("itcq")


def refresh(db: Database, names: Collection[str]) -> None:
    """Register again each edited study that may be. A child refuses the others when it starts."""
    wanted = list(names or db.read(study_ids))
    waiting = [study.name for study in db.read(unfinished) if study.name in wanted]
    # A finished study is looked at only when there is nothing else that the user could mean.
    for name in waiting or wanted:
        stored = db.read(partial(registration, name=name)).snapshot
        try:
            if not stored.code.is_in(stored.folder):
                _replace(db, stored)
        except ItcqError as error:
            if not waiting:
                log.warning("%s", error)


def _replace(db: Database, stored: Snapshot) -> None:
    from itcq.store.registry import register

    edited = Snapshot.take(stored.source, pilot=stored.pilot)
    if edited.name == stored.name and "replaced" in db.write(partial(register, snapshots=[edited])).values():
        log.info("%s was edited, so it starts again with the new code.", stored.name)
