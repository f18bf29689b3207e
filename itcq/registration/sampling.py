"""Replaying a sample of the results that an amendment keeps, under its code."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from statistics import fmean

from itcq.daemon.local_runner import LocalRunner
from itcq.daemon.replay_check import FreshRuns, inputs_of, replay_sample
from itcq.daemon.runner import Step
from itcq.errors import Blocked, ItcqError
from itcq.machine import processor_model
from itcq.store import costs, samples
from itcq.store.amending import Amendment, Redo
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.queue import Job
from itcq.store.results import read_cell_data
from itcq.store.samples import StoredTask
from itcq.store.stages import has_results
from itcq.store.studies import Registration, extensions
from itcq.study.description import Description
from itcq.study.parts import PER_CELL_REP, UNHASHABLE, CellData, Task
from itcq.study.replay import Replay

_KEEP_SECONDS = 2.0  # A statement that nothing changes is tested on a larger sample, if that is this quick.

_UNTESTED = (
    "None of the results can be replayed under the new code, so they cannot be kept. Amend without --keep."
)

log = logging.getLogger("itcq")


def replay_what_is_kept(
    db: Database, stored: Registration, amendment: Amendment, *, keep: bool, time_new_methods: bool
) -> costs.Costs:
    """Run a sample under the new code, and add what differs to the amendment. Returns new methods' costs."""
    new, effects = amendment.description, amendment.effects
    sample = db.read(lambda tx: _sample(tx, stored, amendment, keep=keep))
    if not sample:
        if db.read(partial(has_results, study_id=stored.id)) and effects.kept:
            raise ItcqError(_UNTESTED)
        if amendment.steps_may_differ:
            amendment.redo.append(Redo(methods=(), per_cell=True))
        return {}
    inputs = inputs_of(new, db.read(partial(extensions, number=stored.id)))
    rows = [result.metrics for task in sample for result in task.results]
    if not any("estimate" in row for row in rows):  # Then the means of its numbers are all that it reports.
        inputs |= {name for row in rows for name, value in row.items() if not isinstance(value, str | None)}
    try:
        with _fresh_runs(db, stored, new, sample) as runs:
            if amendment.steps_may_differ and new.about.has_per_cell:
                _run_changed_steps(runs, sample, amendment)
            replay = replay_sample(runs, sample, lambda metric: keep or metric in inputs, new_rows=keep)
            if effects.kept and not replay.tasks:
                raise ItcqError(_UNTESTED)
            if replay.differing and keep:
                raise ItcqError(
                    f"The edit changes results, so they cannot be kept:\n{replay.evidence}\n"
                    "Amend without --keep. If those are measurements, name them in `timings`."
                )
            if any(difference.error for difference in replay.differing):
                raise ItcqError(
                    f"Results that the edit does not reach fail when they are run here:\n{replay.evidence}\n"
                    "Mend that first, or redo them all the same with --rerun."
                )
            effects.replayed = replay.tasks
            _redo_what_differs(amendment, replay)
            runs_alone = effects.added or any(redo.methods for redo in amendment.redo)
            if runs_alone and not _reproduces_data(
                runs, sample, compare_stored=not amendment.data_may_differ
            ):
                amendment.redo.append(Redo())
                effects.redone.append("every result, since `generate` does not reproduce its data")
            if time_new_methods and effects.added:
                return _time_new_methods(runs, sample, effects.added)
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
        if redo.version_id:
            continue  # A sample has no results from earlier code, unless they are said to stand.
        if redo.methods is None:
            cells -= set(cells if redo.cells is None else redo.cells)
        elif redo.cells is None:
            methods -= set(redo.methods)
    if not cells or (new.about.methods and not methods):
        return []
    choose = partial(samples.sample, tx, stored, methods=methods or None, cells=cells, with_outdated=keep)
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


def _reproduces_data(runs: FreshRuns, sample: Sequence[StoredTask], *, compare_stored: bool) -> bool:
    """Whether a method that runs alone gets the data that the others got, as far as the sample shows."""
    for task in sample:
        hashes = set(runs.data_hashes.get(task.id, ()))
        if compare_stored and task.data_hash is not None:
            hashes.add(task.data_hash)
        if UNHASHABLE in hashes or len(hashes) > 1:
            return False
    return True


def _time_new_methods(runs: FreshRuns, sample: Sequence[StoredTask], added: Sequence[str]) -> costs.Costs:
    others = [name for name in runs.description.about.methods if name not in added]
    jobs = [Job(task.id, 0, runs.stored.key, Task(task.cell, task.rep, skipped=others)) for task in sample]
    parts = [part for outcome in runs.run(jobs).values() for part in outcome.parts if part.results]
    seconds = {
        name: [part.cpu_seconds or 0 for part in parts if part.results[0].method == name] for name in added
    }
    return {name: {0: fmean(each)} for name, each in seconds.items() if each}
