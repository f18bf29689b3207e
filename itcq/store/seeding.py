"""Queueing a design's cells and tasks, in one seeded random order."""

import hashlib
from collections.abc import Mapping

import numpy as np

from itcq import limits
from itcq.errors import StudyError
from itcq.store.transaction import Transaction
from itcq.store.wide import Wide, create_views, fields_of
from itcq.study.design import Design

_CHUNK = 20_000  # rows held as Python objects at a time


def seed(tx: Transaction, designs: Mapping[int, Design]) -> int:
    """Queue each task of these designs, by study id, that does not exist yet. Returns how many."""
    runs = [
        (study_id, cell_id, queued, repeats - queued)
        for study_id, design in designs.items()
        for (cell_id, queued), repeats in zip(
            _cells(tx, study_id, design), design.repeats.values(), strict=True
        )
    ]
    sizes = {study_id: design.tasks for study_id, design in designs.items()}
    stored = tx.pairs("SELECT study_id, sum(tasks) FROM itcq_cell GROUP BY 1")
    if (total := sum((stored | sizes).values())) > limits.TASKS:
        raise StudyError(f"That makes {total:,} tasks; the limit for one database is {limits.TASKS:,}.")

    # Tasks are numbered cell by cell, and only those numbers are shuffled: four bytes a task.
    studies, cell_ids, queued, added = np.array(runs).T
    starts = np.cumsum(added) - added
    order = np.arange(added.sum(), dtype=np.uint32)
    seeds = repr([design.seed for design in designs.values()])
    np.random.default_rng(int.from_bytes(hashlib.sha256(seeds.encode()).digest())).shuffle(order)

    first = tx.value("SELECT max(last_task_id) + 1 FROM itcq_study")
    for done in range(0, len(order), _CHUNK):
        numbers = order[done : done + _CHUNK]
        cells = np.searchsorted(starts, numbers, side="right") - 1
        reps = queued[cells] + numbers - starts[cells] + 1
        columns = (first + done + np.arange(len(numbers)), studies[cells], cell_ids[cells], reps)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        tx.insert("itcq_task", ["id", "study_id", "cell_id", "rep"], rows)
    tx.many("UPDATE itcq_cell SET tasks = tasks + ? WHERE id = ?", [(run[3], run[1]) for run in runs])
    last = first + len(order) - 1
    tx.many("UPDATE itcq_study SET last_task_id = ? WHERE id = ?", [(last, study) for study in designs])
    return len(order)


def _cells(tx: Transaction, study_id: int, design: Design) -> list[tuple[int, int]]:
    """The id of each of the design's cells and its reps so far, after adding the cells that are new."""
    queued = tx.pairs("SELECT cell, tasks FROM itcq_cell WHERE study_id = :id", id=study_id)
    ids = tx.pairs("SELECT cell, id FROM itcq_cell WHERE study_id = :id", id=study_id)
    new = [key for key in design.cells if key not in ids]
    first = tx.value("SELECT coalesce(max(id), 0) + 1 FROM itcq_cell")
    ids |= {key: first + place for place, key in enumerate(new)}
    tx.insert("itcq_cell", ["id", "study_id", "cell"], [(ids[key], study_id, key) for key in new])

    metrics, factors = Wide.load(tx, study_id, "metrics"), Wide.load(tx, study_id, "factors")
    metrics.check([], design.factors)
    cells = [design.cells[key] for key in new]
    factors.add(tx, fields_of(cells))
    factors.insert(tx, ["cell_id"], [(ids[key],) for key in new], cells)
    create_views(tx, study_id)
    return [(ids[key], queued.get(key, 0)) for key in design.cells]
