"""Commands that make and change studies."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, study_names
from itcq.cli.wording import count
from itcq.errors import ItcqError, NoDatabase

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[STUDY]...",
        help="Built-in names or .py files. By default the database's registered studies, or sfw06 and mod11.",
    ),
]
PilotFlag = Annotated[bool, typer.Option("--pilot", help="A short trial, as the separate study NAME-pilot.")]
Name = Annotated[str, typer.Argument(metavar="STUDY", help="A study's name or file.")]

_PROGRAMME = ("sfw06", "mod11")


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
    from itcq.runtime.loading import describe
    from itcq.store.registry import register

    # All are loaded before the database is made, so that a mistake leaves nothing behind.
    descriptions = [describe(source, pilot=as_pilot) for source, as_pilot in _sources(location, given, pilot)]
    with opened(location, create=True) as db:
        outcomes = db.write(partial(register, descriptions=descriptions))
    said = {
        "registered": "registered",
        "replaced": "edited, so registered anew",
        "unchanged": "already registered",
    }
    by_name = {description.name: description.design for description in descriptions}
    for name, design in by_name.items():
        size = f"{count(design.tasks, 'task')} in {count(len(design.cells), 'cell')}"
        log.info("%s: %s, with %s.", name, said[outcomes[name]], size)
    return list(by_name)


def _sources(location: str, given: list[str], pilot: bool) -> list[tuple[str, bool]]:
    from itcq.store.studies import registration, study_ids

    try:
        with opened(location) as db:
            names = [name for name in db.read(study_ids) if name in given or not given]
            held = {name: db.read(partial(registration, name=name)).description for name in names}
    except NoDatabase:
        held = {}
    chosen = given or [name for name, description in held.items() if not description.pilot] or _PROGRAMME
    return [
        (held[name].source, pilot or held[name].pilot) if name in held else (name, pilot) for name in chosen
    ]


def amend(
    study: Name,
    reason: Annotated[str, typer.Option(help="Why. Every report shows it.")],
    rerun: Annotated[bool, typer.Option("--rerun", help="Also redo the tasks that have ended.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Record a change to a study's design or code.

    New cells and reps are queued. All results are kept; those of removed cells and reps, and with
    --rerun all, move to the view superseded_STUDY.

    \b
    Example:
      itcq amend mystudy --reason "Add n = 500"
    """
    from itcq.runtime.loading import describe
    from itcq.store import registry
    from itcq.store.studies import registration
    from itcq.store.wide import view_suffix
    from itcq.study.description import is_file

    if not reason.strip():
        raise ItcqError("An amendment needs a reason: give --reason some text.")
    with opened(db) as database:
        if is_file(study):
            description = describe(study, pilot=False)
        else:
            stored = database.read(partial(registration, name=study)).description
            if is_file(stored.source) and not Path(stored.source).exists():
                raise ItcqError(f"{stored.source} is not there. Give the study's file in place of its name.")
            description = describe(stored.source, pilot=stored.pilot)
        name = description.name if is_file(study) else study
        done = database.write(lambda tx: registry.amend(tx, name, description, reason, rerun=rerun))
    for line in done.changes:
        log.info("  %s", line)
    log.info("%s: amended, with %s newly queued.", name, count(done.queued, "task"))
    if done.superseded:
        rows = count(done.superseded, "row")
        log.info("%s of results moved to the view superseded_%s.", rows, view_suffix(name))
    if done.rules_changed:
        log.info("The decision rules changed. Reports will say so.")


def retry(
    studies: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY]...", help="By default, all.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Queue failed tasks again.

    They keep their seeds, and their history stays in the view `failures`.

    \b
    Example:
      itcq retry && itcq work
    """
    from itcq.store import registry

    with opened(db) as database:
        for name in study_names(database, studies):
            queued = database.write(partial(registry.retry, name=name))
            log.info("%s: %s queued again.", name, count(queued, "failed task"))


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
    from itcq.store.workers import progress

    with opened(db) as database:
        [name] = study_names(database, [study])
        done = count(database.read(progress)[name]["done"], "finished task")
        if not yes:
            typer.confirm(f"Delete {name} and the results of its {done}?", abort=True, err=True)
        database.write(partial(registry.drop, name=name))
    log.info("%s: dropped.", name)
