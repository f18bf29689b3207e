"""Commands that make and change studies."""

from contextlib import suppress
from functools import partial
from typing import Annotated, NamedTuple

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, study_names
from itcq.cli.wording import count
from itcq.errors import NoDatabase

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[STUDY]...",
        help="Files (.py or .R) or built-in names. By default the registered studies, or sfw06 and mod11.",
    ),
]
PilotFlag = Annotated[bool, typer.Option("--pilot", help="A short trial, as the separate study NAME-pilot.")]
Name = Annotated[str, typer.Argument(metavar="STUDY", help="A study's name or file.")]

_PROGRAMME = ("sfw06", "mod11")


class _Source(NamedTuple):
    name: str  # A file's path, or a built-in name.
    pilot: bool
    is_own: bool  # Whether the user has named it, now or earlier.


def init(studies: Sources = None, pilot: PilotFlag = False, db: Db = DEFAULT_DB) -> None:
    """Register studies and queue all their tasks.

    Every cell and rep goes in one seeded random order. Repeating it changes nothing.

    \b
    Example:
      itcq init mystudy.py
    """
    initialise(db, studies or [], pilot=pilot)


def initialise(location: str, given: list[str], *, pilot: bool) -> list[str]:
    """Returns the studies' names."""
    from itcq.registration.ownership import mark_own
    from itcq.registration.refreshing import adopt_released
    from itcq.runtime.loading import describe
    from itcq.store.registry import register
    from itcq.store.studies import registration

    # All are loaded before the database is made, so that a mistake leaves nothing behind.
    sources = _sources(location, given, pilot)
    descriptions = [describe(source.name, pilot=source.pilot) for source in sources]
    with opened(location, create=True) as db:
        adopt_released(db, [description.name for description in descriptions])
        outcomes = db.write(partial(register, descriptions=descriptions))
        for source, description in zip(sources, descriptions, strict=True):
            if source.is_own:
                mark_own(db, db.read(partial(registration, name=description.name)))
    said = {
        "registered": "registered",
        "replaced": "edited, so registered anew",
        "unchanged": "already registered",
    }
    by_name = {description.name: description.design for description in descriptions}
    for name, design in by_name.items():
        size = f"{count(design.tasks, 'task')} in {count(len(design.cells), 'cell')}"
        if design.until:
            size += f" to begin with, and at most {design.most_tasks:,}"
        log.info("%s: %s, with %s.", name, said[outcomes[name]], size)
    return list(by_name)


def _sources(location: str, given: list[str], pilot: bool) -> list[_Source]:
    from itcq.registration.ownership import is_own, vet_unless_own
    from itcq.store.studies import registration, study_ids
    from itcq.study.description import is_file

    held = {}
    with suppress(NoDatabase), opened(location) as db:
        for name in db.read(study_ids):
            if given and (name not in given or is_file(name)):
                continue
            stored = db.read(partial(registration, name=name))
            study = stored.description
            if given or not study.pilot:
                as_pilot = pilot or study.pilot
                vet_unless_own(db, stored, "init --pilot" if as_pilot else "init")
                held[name] = _Source(study.source, as_pilot, is_own(db, stored))
    return [held.get(name) or _Source(name, pilot, True) for name in given or held or _PROGRAMME]


def drop(
    study: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Delete a study and all its results.

    \b
    Example:
      itcq drop mystudy-pilot
    """
    from itcq.store import registry
    from itcq.store.status import progress

    with opened(db) as database:
        [name] = study_names(database, [study])
        done = count(database.read(progress)[name]["done"], "finished task")
        if not yes:
            typer.confirm(f"Delete {name} and the results of its {done}?", abort=True, err=True)
        database.write(partial(registry.drop, name=name))
    log.info("%s: dropped.", name)
