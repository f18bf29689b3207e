"""Bringing registrations up to date with their files, where that needs no amendment from the author."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

import itcq
from itcq.errors import ItcqError
from itcq.runtime.loading import built_in_module, describe, folder_of, kept_locale
from itcq.store import stages
from itcq.store.database import Database
from itcq.store.studies import Registration, is_current, registration, study_ids, without_fingerprints
from itcq.study.description import Description, is_file

log = logging.getLogger("itcq")


def adopt_released(db: Database, names: Collection[str]) -> None:
    """Give these studies, if itcq 0.1.0 stored them, what it did not record. No result is redone or lost.

    A study whose files are gone or edited is left as it is, and none of them is run.
    """
    for name in db.read(without_fingerprints):
        if name in names:
            with suppress(ItcqError):
                _adopt(db, db.read(partial(registration, name=name)))


def _adopt(db: Database, stored: Registration) -> None:
    from itcq.store import amending, registry

    old = stored.description
    is_unchanged = old.code.is_in(folder_of(old))
    comes_with_itcq = not is_file(old.source) and built_in_module(old.source).startswith("itcq.")
    if not (is_unchanged or comes_with_itcq):
        return
    now = describe(old.source, pilot=old.pilot, locale=kept_locale(old))
    if (now.name, now.design_hash) != (old.name, old.design_hash):
        return
    now = replace(now, about=replace(now.about, edition=old.about.edition))
    if is_unchanged:
        db.write(lambda tx: registry.adopt(tx, stored, now))
        return
    reason = f"itcq {itcq.__version__} has edited this built-in study, and no result changes"
    changes = [line for line in now.changes_from(old) if not line.startswith(" ")]
    effects = amending.Effects(kept=["its code"], automatic=True)
    amendment = amending.Amendment(now, reason, changes, effects=effects)
    db.write(lambda tx: is_current(tx, stored.key) and amending.amend(tx, stored, amendment))


def take_up_edits(db: Database, names: Collection[str]) -> None:
    """Before work starts, register again each edited study that has no results, or is a pilot.

    The other edited studies are refused by the process that loads them to run their tasks.
    """
    wanted = list(names or db.read(study_ids))
    adopt_released(db, wanted)
    waiting = [study.name for study in db.read(stages.unfinished) if study.name in wanted]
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
        and db.write(partial(register, descriptions=[edited]))[edited.name] == "replaced"
    ):
        log.info("%s was edited, so it starts again with the new code.", stored.name)
