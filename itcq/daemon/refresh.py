"""Before work starts: taking up edits to studies that are not frozen yet."""

import logging
from collections.abc import Collection
from functools import partial

from itcq.errors import ItcqError
from itcq.runtime.loading import describe, folder_of
from itcq.store.database import Database
from itcq.store.queue import unfinished
from itcq.store.studies import registration, study_ids
from itcq.study.description import Description

log = logging.getLogger("itcq")


def refresh(db: Database, names: Collection[str]) -> None:
    """Register again each edited study that may be. A child refuses the others when it starts."""
    wanted = list(names or db.read(study_ids))
    waiting = [study.name for study in db.read(unfinished) if study.name in wanted]
    # A finished study is looked at only when there is nothing else that the user could mean.
    for name in waiting or wanted:
        stored = db.read(partial(registration, name=name)).description
        try:
            if not stored.code.is_in(folder_of(stored)):
                _replace(db, stored)
        except ItcqError as error:
            if not waiting:
                log.warning("%s", error)


def _replace(db: Database, stored: Description) -> None:
    from itcq.store.registry import register

    edited = describe(stored.source, pilot=stored.pilot)
    if (
        edited.name == stored.name
        and "replaced" in db.write(partial(register, descriptions=[edited])).values()
    ):
        log.info("%s was edited, so it starts again with the new code.", stored.name)
