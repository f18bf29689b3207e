"""`itcq amend` and `itcq extend`, from the author's request to the change in the database."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from itcq.daemon.local_runner import LocalRunner
from itcq.daemon.replay_check import FreshRuns, inputs_of, replay_sample
from itcq.daemon.runner import Step
from itcq.errors import Blocked, ItcqError, StudyError
from itcq.machine import processor_model
from itcq.registration.planning import Request, plan
from itcq.registration.refreshing import adopt_released
from itcq.runtime.loading import describe, kept_locale
from itcq.store import amending, costs, samples
from itcq.store.amending import Amendment, Effects, Redo
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.queue import Job
from itcq.store.results import read_cell_data, stored_methods
from itcq.store.samples import StoredTask
from itcq.store.studies import Registration, extensions, registration
from itcq.study.description import Description, is_file
from itcq.study.parts import PER_CELL_REP, UNHASHABLE, CellData, Task
from itcq.study.replay import Replay

_KEEP_SECONDS = 2.0  # A statement that nothing changes is tested on a larger sample, if that is this quick.

log = logging.getLogger("itcq")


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
    amendment = plan(stored.description, new, request, db.read(partial(stored_methods, study_id=stored.id)))
    new_costs = _replay_what_is_kept(db, stored, amendment, keep=request.keep, time_new_methods=dry_run)
    is_same = new.about == replace(stored.description.about, edition=new.about.edition)
    if is_same and not (
        amendment.changes or amendment.redo or new.about.edition > stored.description.about.edition
    ):
        raise ItcqError(f"{stored.name} has not changed, so there is nothing to amend.")
    if not dry_run:
        return Amended(
            stored.name, amendment, db.write(lambda tx: amending.amend(tx, stored, amendment)), None
        )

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
    if not new or new.about.locale not in ({}, old.about.locale):  # R keeps the locale that was registered.
        new = describe(new.source if new else old.source, pilot=old.pilot, locale=kept_locale(old))
    if new.name != name:
        raise StudyError(f"{new.source} now defines {new.name!r}, not {name!r}.")
    return stored, new


def _replay_what_is_kept(
    db: Database, stored: Registration, amendment: Amendment, *, keep: bool, time_new_methods: bool
) -> costs.Costs:
    """Run a sample under the new code, and add what differs to the amendment. Returns new methods' costs."""
    new, effects = amendment.description, amendment.effects
    sample = db.read(lambda tx: _sample(tx, stored, amendment, keep=keep))
    if not sample:
        return {}
    # For a study without estimates, the means of its metrics are the performance measures.
    inputs = inputs_of(new, db.read(partial(extensions, number=stored.id)))
    all_count = keep or not any("estimate" in result.metrics for task in sample for result in task.results)
    try:
        with _fresh_runs(db, stored, new, sample) as runs:
            if amendment.steps_may_differ and new.about.has_per_cell:
                _run_changed_steps(runs, sample, amendment)
            replay = replay_sample(runs, sample, None if all_count else inputs)
            if replay.differing and keep:
                raise ItcqError(
                    f"The edit changes results, so they cannot be kept:\n{replay.evidence}\n"
                    "Amend without --keep. If those are measurements, name them in `timings`."
                )
            effects.replayed = replay.tasks
            _redo_what_differs(amendment, replay)
            if time_new_methods and (effects.added or amendment.redo) and amendment.replay:
                return _try_new_methods(runs, sample, amendment)
    except Blocked as error:
        if keep:
            raise ItcqError(
                f"--keep needs a sample of tasks to be run here, and they cannot be. {error}"
            ) from None
        log.warning("No result could be replayed here, so only fingerprints say what is kept. %s", error)
    return {}


def _sample(tx: Transaction, stored: Registration, amendment: Amendment, *, keep: bool) -> list[StoredTask]:
    """Tasks with only those results that the amendment keeps."""
    new = amendment.description
    methods, cells = set(new.about.methods), set(new.design.cells)
    for redo in amendment.redo:
        if redo.methods is None:
            cells -= set(cells if redo.cells is None else redo.cells)
        elif redo.cells is None:
            methods -= set(redo.methods)
    if not cells or (new.about.methods and not methods):
        return []
    choose = partial(samples.sample, tx, stored, methods=methods or None, cells=cells)
    if keep:  # The statement must be tested, even if every task ran on another kind of machine.
        return choose(processor_model(), spare_seconds=_KEEP_SECONDS) or choose(
            None, spare_seconds=_KEEP_SECONDS
        )
    return choose(processor_model())


@contextmanager
def _fresh_runs(
    db: Database, stored: Registration, new: Description, sample: Sequence[StoredTask]
) -> Iterator[FreshRuns]:
    def tell(step: Step) -> None:
        for notice in step.notices:
            log.warning("%s", notice)

    cell_data = db.read(lambda tx: read_cell_data(tx, [task.id for task in sample], math.inf))
    with closing(LocalRunner(threading.Event())) as runner:
        yield FreshRuns(runner, stored, new, cell_data if new.about.has_per_cell else {}, tell)


def _run_changed_steps(runs: FreshRuns, sample: Sequence[StoredTask], amendment: Amendment) -> None:
    """Give the sample what the edited `per_cell` returns. If that is new, every cell's step is redone."""
    cells = dict(enumerate(dict.fromkeys(task.cell for task in sample)))
    ran = runs.run(
        [Job(number, 0, runs.stored.key, Task(key, PER_CELL_REP)) for number, key in cells.items()]
    )
    texts = {key: ran[number].parts[0].cell_data if number in ran else None for number, key in cells.items()}
    if texts != {key: data.text for key, data in runs.cell_data.items()}:
        amendment.redo.append(Redo(methods=(), per_cell=True))
    runs.cell_data = {key: CellData(text, None if text else "It failed.") for key, text in texts.items()}


def _redo_what_differs(amendment: Amendment, replay: Replay) -> None:
    methods = sorted({difference.method or "" for difference in replay.differing})
    if methods and amendment.description.about.methods:
        amendment.redo.append(Redo(methods))
        amendment.effects.redone.append(
            f"the results of {', '.join(methods)}, since a sample of them differs"
        )
    elif methods:
        amendment.redo.append(Redo())
        amendment.effects.redone.append("every result, since a sample of them differs")
    if methods:
        amendment.changes.append(f"results differ when run again:\n{replay.evidence}")
    amendment.replay = replace(
        replay, differences=[d for d in replay.differences if not d.counts], versions=[]
    )


def _try_new_methods(runs: FreshRuns, sample: Sequence[StoredTask], amendment: Amendment) -> costs.Costs:
    """Time each added method on the sample, and see whether a method can run without the others."""
    added, declared = amendment.effects.added, amendment.description.about.methods
    if not declared:
        return {}
    others = [name for name in declared if name not in added]
    outcomes = runs.run(
        [Job(task.id, 0, runs.stored.key, Task(task.cell, task.rep, failed=others)) for task in sample]
    )
    for task in sample:
        found = outcomes[task.id].parts[0].data_hash if task.id in outcomes else None
        if found == UNHASHABLE or (None not in (found, task.data_hash) and found != task.data_hash):
            if not amendment.data_may_differ:
                amendment.redo.append(Redo())
                amendment.effects.redone.append("every result, since `generate` does not reproduce its data")
            break
    parts = [part for outcome in outcomes.values() for part in outcome.parts if part.results]
    seconds = {
        name: [part.cpu_seconds or 0 for part in parts if part.results[0].method == name] for name in added
    }
    return {name: {0: fmean(each)} for name, each in seconds.items() if each}
