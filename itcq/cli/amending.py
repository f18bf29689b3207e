"""Commands that change a study that has results."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, study_names
from itcq.cli.studies import Name
from itcq.cli.wording import count, duration
from itcq.errors import ItcqError
from itcq.terminal import inert

if TYPE_CHECKING:
    from itcq.registration.amending import Amended

Where = Annotated[
    list[str] | None, typer.Option(metavar="FACTOR=LEVEL", help="Only these cells. May be repeated.")
]


def amend(
    study: Name,
    reason: Annotated[str, typer.Option(help="Why. Every report shows it.")] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also redo results whose code is unchanged.")
    ] = False,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --rerun: only this method. May be repeated."),
    ] = None,
    where: Where = None,
    keep: Annotated[bool, typer.Option("--keep", help="State that the edit changes no result.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Record an edit, and queue what it could change.

    Results whose code has changed move to the view superseded_STUDY, and are redone. New methods, cells
    and reps are queued. All else is kept.

    \b
    Example:
      itcq amend mystudy --reason "Add a third method"
    """
    if not dry_run:
        _require(reason)
    if (method or where) and not rerun:
        raise typer.BadParameter("--method and --where choose what --rerun redoes, so add --rerun.")
    if keep and rerun and not (method or where):
        raise typer.BadParameter("--rerun redoes every result, which leaves nothing for --keep.")
    from itcq.registration import amending
    from itcq.registration.planning import Request

    request = Request(reason, rerun, method or [], where or [], keep)
    with opened(db) as database:
        amended = amending.amend(database, study, request, dry_run=dry_run)
    text = "\n".join([*(f"  {line}" for line in amended.amendment.changes), *_account(amended)])
    if dry_run:
        print(inert(text))
    else:
        log.info("%s", text)


def _account(amended: "Amended") -> Iterator[str]:
    from itcq.store.views import view_suffix

    name, amendment, effects, cost = amended
    queued = f"with {count(effects.queued_tasks, 'task')} newly queued"
    yield (
        f"{name}: a dry run, so nothing has changed. It would be amended, {queued}."
        if cost
        else f"{name}: amended, {queued}."
    )
    for each in effects.redone:
        yield f"  Redo: {each}."
    if effects.added:
        yield f"  Add: {', '.join(effects.added)}."
    withdrawn = (
        [*effects.removed, count(effects.withdrawn_tasks, "task")]
        if effects.withdrawn_tasks
        else effects.removed
    )
    if withdrawn:
        yield f"  Withdraw: {', '.join(withdrawn)}."
    replayed = (
        f", of which those of {count(effects.replayed, 'task')} were replayed" if effects.replayed else ""
    )
    yield f"  Keep: {count(effects.kept_rows, 'row')}{replayed if effects.kept_rows else ''}."
    if effects.superseded_rows:
        yield f"  Move to the view superseded_{view_suffix(name)}: {count(effects.superseded_rows, 'row')}."
    if cost:
        unknown = (
            f", not counting {', '.join(cost.unknown)}, whose cost is not known yet" if cost.unknown else ""
        )
        yield f"  CPU time of all that would be queued: about {duration(cost.cpu_seconds)}{unknown}."
    for _, notice in amendment.replay.notices() if amendment.replay else ():
        yield notice
    if amendment.rules_changed:
        yield "The decision rules changed. Reports will say so."


def extend(
    study: Name,
    reason: Annotated[str, typer.Option(help="Why. Every report shows it.")],
    repeats: Annotated[
        int | None, typer.Option(min=1, help="The reps that each cell should have in all.")
    ] = None,
    until_mcse: Annotated[
        float | None, typer.Option(help="Or add reps until the MCSE is this small.")
    ] = None,
    of: Annotated[
        str | None, typer.Option(metavar="MEASURE", help="For --until-mcse: a measure or metric.")
    ] = None,
    most: Annotated[
        int | None, typer.Option(min=1, help="For --until-mcse: the most reps for a cell.")
    ] = None,
    where: Where = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Add reps, with no edit to the study.

    It counts as an amendment, and the report gives the verdict as registered beside that with all reps.

    \b
    Example:
      itcq extend mystudy --repeats 5000 --where n=10 --reason "Settle a near miss"
    """
    from itcq.study.until import Until

    _require(reason)
    wanted: int | Until
    if repeats is not None and (until_mcse, of, most) == (None, None, None):
        wanted = repeats
    elif repeats is None and until_mcse is not None and of is not None and most is not None:
        wanted = Until(until_mcse, of, 1, most)
    else:
        raise typer.BadParameter("give either --repeats, or all of --until-mcse, --of and --most.")
    from itcq.registration import extending

    with opened(db) as database:
        [name] = study_names(database, [study])
        extension, effects = extending.extend(database, name, reason, wanted, where or [])
    queued = f", with {count(effects.queued_tasks, 'task')} newly queued" if effects.queued_tasks else ""
    log.info("%s: extended to %s%s. Next: itcq work", name, extension, queued)


def _require(reason: str) -> None:
    if not reason.strip():
        raise ItcqError("An amendment needs a reason: give --reason some text.")


def retry(
    studies: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY]...", help="By default, all.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Queue failed tasks and methods again.

    They keep their seeds, and their history stays in the view `failures`.

    \b
    Example:
      itcq retry && itcq work
    """
    from itcq.registration.refreshing import adopt_released
    from itcq.store import amending

    with opened(db) as database:
        names = study_names(database, studies)
        adopt_released(database, names)
        for name in names:
            queued = database.write(partial(amending.retry, name=name))
            log.info("%s: %s queued again.", name, count(queued, "failed task"))
