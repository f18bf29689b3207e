"""Queueing a design's cells and tasks, in one seeded random order."""

import hashlib
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from sqlalchemy import func, select

from itcq import limits
from itcq.errors import StudyError
from itcq.store import task_states
from itcq.store.engine.transaction import Transaction
from itcq.store.tables import among, cell, study, task
from itcq.store.wide import Wide, fields_of
from itcq.study.cells import level_json
from itcq.study.design import Design
from itcq.study.parts import PER_CELL_REP

_CHUNK = 20_000  # Rows that are held as Python objects at a time.


def cell_ids(tx: Transaction, study_id: int) -> dict[str, int]:
    """The id of every cell that the study has or once had, by its key."""
    return tx.pairs(select(cell.c.cell, cell.c.id).where(cell.c.study_id == study_id))


def reps_by_cell(tx: Transaction, study_id: int) -> dict[str, int]:
    """How many tasks each cell has, by its key."""
    return tx.pairs(select(cell.c.cell, cell.c.tasks).where(cell.c.study_id == study_id))


def add_cells(
    tx: Transaction, study_id: int, design: Design, retyped: Collection[str] = ()
) -> dict[str, int]:
    """Store the cells that are new, and the values of those that are `retyped`. Returns every id by key."""
    ids = cell_ids(tx, study_id)
    new = [key for key in design.cells if key not in ids]
    first = tx.value(select(func.coalesce(func.max(cell.c.id), 0))) + 1
    ids |= {key: first + place for place, key in enumerate(new)}
    tx.insert(cell, ["id", "study_id", "cell"], [(ids[key], study_id, key) for key in new])

    Wide.load(tx, study_id, "metrics").check([], design.factors)
    factors, keys = Wide.load(tx, study_id, "factors"), list(dict.fromkeys([*new, *retyped]))
    tx.run(factors.table.delete().where(among(factors.table.c.cell_id, [ids[key] for key in retyped])))
    values = [
        {
            name: level_json(level) if isinstance(level, tuple) else level
            for name, level in design.cells[key].items()
        }
        for key in keys
    ]
    factors.add(tx, fields_of(values))
    factors.insert(tx, ["cell_id"], [(ids[key],) for key in keys], values)
    return ids


def add_steps(tx: Transaction, study_id: int, cells: Collection[int]) -> int:
    """Queue `per_cell` for each of these cells that does not have it yet. Returns how many."""
    have = set(tx.values(select(task.c.cell_id).where(task.c.study_id == study_id, task.c.id < 0)))
    new = [(-number, study_id, number, PER_CELL_REP, "pending") for number in cells if number not in have]
    task_states.add(tx, new)
    return len(new)


def add_tasks(tx: Transaction, reps: Mapping[int, Mapping[int, int]], seeds: Sequence[int]) -> int:
    """Queue tasks until each cell has its `reps`, given by study's and cell's id. Returns how many."""
    queued = tx.pairs(select(cell.c.id, cell.c.tasks).where(among(cell.c.study_id, reps)))
    unready = set(tx.values(select(task.c.cell_id).where(task.c.id < 0, ~task_states.HAS_ENDED)))
    growing = [
        (study_id, cell_id, queued[cell_id], wanted - queued[cell_id], cell_id in unready)
        for study_id, cells in reps.items()
        for cell_id, wanted in cells.items()
        if wanted > queued[cell_id]
    ]
    if not growing:
        return 0
    studies, cells, had, added, waits = np.array(growing).T
    if (total := int(tx.value(select(func.sum(cell.c.tasks))) + added.sum())) > limits.TASKS:
        raise StudyError(f"That makes {total:,} tasks; the limit for one database is {limits.TASKS:,}.")

    # Tasks are numbered cell by cell, and only those numbers are shuffled: four bytes a task.
    starts = np.cumsum(added) - added
    order = np.arange(added.sum(), dtype=np.uint32)
    np.random.default_rng(int.from_bytes(hashlib.sha256(repr(list(seeds)).encode()).digest())).shuffle(order)

    states = np.array(["pending", "waiting"], object)[waits]
    first = tx.value(select(func.max(study.c.last_task_id))) + 1
    for done in range(0, len(order), _CHUNK):
        numbers = order[done : done + _CHUNK]
        at = np.searchsorted(starts, numbers, side="right") - 1
        ids, rep = first + done + np.arange(len(numbers)), had[at] + numbers - starts[at] + 1
        columns = (ids, studies[at], cells[at], rep, states[at])
        task_states.add(tx, zip(*(column.tolist() for column in columns), strict=True))
    tx.update_each(cell, ["tasks"], zip(added.tolist(), cells.tolist(), strict=True), add=True)
    tx.run(study.update().where(among(study.c.id, reps)).values(last_task_id=first + len(order) - 1))
    return len(order)
