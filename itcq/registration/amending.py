"""`itcq amend`, from the author's request to the change in the database."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from itcq.errors import ItcqError, StudyError
from itcq.registration.ownership import mark_own, vet_unless_own
from itcq.registration.planning import Request, plan
from itcq.registration.refreshing import adopt_released
from itcq.registration.sampling import replay_what_is_kept
from itcq.runtime.loading import describe, kept_locale
from itcq.runtime.vetting import may_define_study
from itcq.store import amending, costs
from itcq.store.amending import Amendment, Effects, History
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.studies import Registration, registration
from itcq.study.description import Description, is_file


class Amended(NamedTuple):
    name: str
    amendment: Amendment
    effects: Effects
    cost: costs.QueuedCost | None  # Of all that is queued afterwards. Only a dry run works it out.


class _DryRun(Exception):
    """Raised inside the transaction, to roll it back."""


def amend(db: Database, study: str, request: Request, *, dry_run: bool) -> Amended:
    """`study` is a stored study's name, or its file."""
    stored, new = _old_and_new(db, study)
    amendment = plan(stored.description, new, request, db.read(partial(History.read, number=stored.id)))
    new_costs = replay_what_is_kept(db, stored, amendment, keep=request.keep, time_new_methods=dry_run)
    if new.about == stored.description.about and not (amendment.changes or amendment.redo):
        raise ItcqError(f"{stored.name} has not changed, so there is nothing to amend.")
    if not dry_run:
        effects = db.write(lambda tx: amending.amend(tx, stored, amendment))
        if is_file(study):
            mark_own(db, replace(stored, description=new))
        return Amended(stored.name, amendment, effects, None)

    def try_out(tx: Transaction) -> None:
        known = costs.measured_costs(tx, stored.id, stored.description.about.methods or new.about.methods)
        effects = amending.amend(tx, stored, amendment)
        cost = costs.queued_cost(tx, stored.id, new.about.methods, known | new_costs)
        raise _DryRun(Amended(stored.name, amendment, effects, cost))

    try:
        db.write(try_out)
    except _DryRun as tried:
        outcome: Amended = tried.args[0]
    return outcome


def _old_and_new(db: Database, study: str) -> tuple[Registration, Description]:
    new = describe(study, pilot=False) if is_file(study) else None
    name = new.name if new else study
    adopt_released(db, [name])
    stored = db.read(partial(registration, name=name))
    old = stored.description
    if not new and is_file(old.source) and not Path(old.source).exists():
        raise ItcqError(f"{old.source} is not there. Give the study's file in place of its name.")
    if not new and not _is_named(Path(old.source), name):
        vet_unless_own(db, stored, "amend")
    if not new or new.about.locale not in ({}, old.about.locale):  # R keeps the locale that was registered.
        new = describe(new.source if new else old.source, pilot=old.pilot, locale=kept_locale(old))
    if new.name != name:
        raise StudyError(f"{new.source} now defines {new.name!r}, not {name!r}.")
    return stored, new


def _is_named(source: Path, name: str) -> bool:
    """`amend toy` names ./toy.py too, if that is a study."""
    return source.with_suffix("") == Path.cwd() / name and source.is_file() and may_define_study(source)
