"""The command that runs one task again."""

import math
import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, output_path
from itcq.cli.process import restart
from itcq.errors import ItcqError
from itcq.terminal import inert, one_line

if TYPE_CHECKING:
    from itcq.study.parts import Part


def replay(
    task_id: Annotated[int, typer.Argument(metavar="TASK_ID", min=0, help="An id from the view `tasks`.")],
    debug: Annotated[
        bool, typer.Option("--pdb", help="Open the debugger where it failed, or else at its start.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.rds", help="For a study in R: save the rep's data instead.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Run one task again here, and compare it with what is stored.

    Nothing is written to the database. The exit status is 1 if the results differ.

    \b
    Example:
      itcq replay 17 --pdb
    """
    from itcq.daemon.environment import task_environment

    if (environment := task_environment()) != dict(os.environ):
        restart(sys.argv[1:], environment)  # Some of it counts only when Python starts.
    from itcq.daemon import replay
    from itcq.registration.refreshing import adopt_released
    from itcq.store.results import read_cell_data
    from itcq.store.samples import stored_task

    with opened(db) as database:
        adopt_released(database, [database.read(partial(stored_task, task_id=task_id))[0].name])
        stored, task = database.read(partial(stored_task, task_id=task_id))
        cell_data = database.read(lambda tx: read_cell_data(tx, [task_id], math.inf))
        target = save and output_path(database, save)
    study = stored.description
    if target and not (study.source.lower().endswith(".r") and target.suffix.lower() == ".rds"):
        raise ItcqError("--save writes an .rds file, for a study in R. In Python, use --pdb.")
    print(one_line(f"Task {task_id}: {study.name}, cell {task.cell}, rep {task.rep}"), flush=True)
    if target:
        replay.save(study, task, cell_data, target)
        log.info("Wrote %s.", save)
        return
    if not debug:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Otherwise Ctrl-C would pass for the task's own error.
    parts = replay.replay(study, task, cell_data, debug=debug)
    for part in parts:
        _show(part)
    results = [result for part in parts for result in part.results]
    if not task.results:
        print(f"Nothing is stored to compare with: the task is {task.state}.")
    elif lines := list(replay.differences(task, results, study.about.timings)):
        print("It differs from the stored result:", *(f"  {one_line(line)}" for line in lines), sep="\n")
        raise typer.Exit(1)
    else:
        print("It matches the stored result.")


def _show(part: "Part") -> None:
    for warning in part.warnings:
        log.warning("%s", warning)
    for method, error, traceback, metrics in part.results:
        shown = traceback or error or ", ".join(f"{name} = {value!r}" for name, value in metrics.items())
        print(inert(f"{method}: {shown}" if method else shown).rstrip())
