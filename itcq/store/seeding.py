"""Queueing a design's cells and tasks, in one seeded random order."""

import hashlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from itcq import limits
from itcq.errors import StudyError
from itcq.store.transaction import Transaction
from itcq.store.wide import Wide, create_views, fields_of
from itcq.study.design import Design

_CHUNK = 20_000  # rows held as Python objects at a time


def seed(tx: Transaction, designs: Mapping[int, Design]) -> int:
    """Queue each task of these designs, by study id, that does not exist yet. Returns how many."""
    studies: list[int] = []
    cell_ids: list[int] = []
    repeats: list[int] = []
    for study_id, design in designs.items():
        studies += [study_id] * len(design.repeats)
        cell_ids += _cell_ids(tx, study_id, design)
        repeats += design.repeats.values()
    sizes = {study_id: design.tasks for study_id, design in designs.items()}
    stored = tx.pairs("SELECT study_id, sum(tasks) FROM itcq_cell GROUP BY 1")
    if (total := sum((stored | sizes).values())) > limits.TASKS:
        raise StudyError(f"That makes {total:,} tasks; the limit for one database is {limits.TASKS:,}.")

    # Tasks are numbered cell by cell, and only those numbers are shuffled: four bytes a task.
    starts = np.cumsum([0, *repeats])
    order = _missing(tx, cell_ids, starts)
    seeds = repr([design.seed for design in designs.values()])
    np.random.default_rng(int.from_bytes(hashlib.sha256(seeds.encode()).digest())).shuffle(order)

    first = tx.value("SELECT max(last_task_id) + 1 FROM itcq_study")
    owners = np.array([studies, cell_ids])
    added = np.zeros(len(cell_ids), int)
    for done in range(0, len(order), _CHUNK):
        numbers = order[done : done + _CHUNK]
        cells = np.searchsorted(starts, numbers, side="right") - 1
        np.add.at(added, cells, 1)
        ids = range(first + done, first + done + len(numbers))
        rows = zip(ids, *owners[:, cells].tolist(), (numbers - starts[cells] + 1).tolist(), strict=True)
        tx.insert("itcq_task", ["id", "study_id", "cell_id", "rep"], rows)
    tx.many("UPDATE itcq_cell SET tasks = tasks + ? WHERE id = ?", zip(added.tolist(), cell_ids, strict=True))
    last = first + len(order) - 1
    tx.many("UPDATE itcq_study SET last_task_id = ? WHERE id = ?", [(last, study) for study in designs])
    return len(order)


def _cell_ids(tx: Transaction, study_id: int, design: Design) -> list[int]:
    """The id of each of the design's cells, after adding those that are new."""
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
    return [ids[key] for key in design.cells]


def _missing(tx: Transaction, cell_ids: list[int], starts: NDArray[np.int_]) -> NDArray[np.uint32]:
    """The numbers of the tasks that do not exist yet."""
    numbers = np.arange(starts[-1], dtype=np.uint32)
    spans = dict(zip(cell_ids, zip(starts.tolist(), starts[1:].tolist(), strict=False), strict=True))
    if spans.keys().isdisjoint(tx.run("SELECT id FROM itcq_cell WHERE tasks > 0").scalars()):
        return numbers
    missing = np.ones(len(numbers), bool)
    for cell_id, rep in tx.stream("SELECT cell_id, rep FROM itcq_task")[1]:
        start, end = spans.get(cell_id, (0, 0))
        if start + rep <= end:
            missing[start + rep - 1] = False
    return numbers[missing]
