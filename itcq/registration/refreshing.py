"""Bringing registrations up to date with their files, where that needs no amendment from the author."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import itcq
from itcq.errors import CodeUnavailable, ItcqError
from itcq.registration.ownership import how_to_name, is_own, mark_own
from itcq.runtime.loading import built_in_module, describe, folder_of, kept_locale, main_file
from itcq.runtime.vetting import vet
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
    vet(old)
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

    Only the user's own studies are loaded. The process that would run an edited study's tasks refuses it.
    """
    wanted = list(names or db.read(study_ids))
    adopt_released(db, wanted)
    waiting = [study.name for study in db.read(stages.unfinished) if study.name in wanted]
    # A finished study is looked at only when there is nothing else that the user could mean.
    for name in waiting or wanted:
        stored = db.read(partial(registration, name=name))
        study = stored.description
        try:
            if is_own(db, stored):
                if not study.code.is_in(folder_of(study)):
                    _replace(db, study, will_be_refused=bool(waiting))
            elif Path(study.source).exists() and not study.code.is_in(folder_of(study)):
                log.warning("%s: %s", name, how_to_name(stored, "init --pilot" if study.pilot else "init"))
                if not waiting:
                    vet(study)
        except ItcqError as error:
            log.warning("%s", error)


def _replace(db: Database, stored: Description, *, will_be_refused: bool) -> None:
    from itcq.store.registry import register

    if will_be_refused and not main_file(stored.source).exists():
        return
    edited = describe(stored.source, pilot=stored.pilot)
    if edited.name != stored.name:
        return
    try:
        outcome = db.write(partial(register, descriptions=[edited]))[edited.name]
    except CodeUnavailable:
        if not will_be_refused:
            raise
        # The refusal compares only files, since it does not load them.
        for change in edited.design.changes_from(stored.design):
            log.warning("%s: the edit changes its design. %s", stored.name, change)
        return
    if outcome == "replaced":
        mark_own(db, db.read(partial(registration, name=stored.name)))
        log.info("%s was edited, so it starts again with the new code.", stored.name)
