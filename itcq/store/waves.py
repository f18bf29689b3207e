"""Reading what a stopping rule needs, and storing what it decided."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import select

from itcq.store import amending, seeding, stages, task_states
from itcq.store.engine.transaction import Transaction
from itcq.store.frames import read_frame
from itcq.store.results import Results
from itcq.store.studies import Registration
from itcq.store.tables import cell


class OpenCell(NamedTuple):
    """A cell whose stopping rule is to be judged. Its `seconds` change whenever one of its tasks ends."""

    id: int
    key: str
    reps: int
    seconds: float


class Judgement(NamedTuple):
    reps: int
    stopping: str  # 'open', 'precise' or 'capped'.
    registered_reps: int
    expected_reps: int


def open_cells(tx: Transaction, stored: Registration) -> list[OpenCell]:
    """The cells to judge, which are none until the study's whole wave has ended."""
    backlog = stages.unfinished(tx).get(stored.key)
    if not backlog or backlog.stage != "working" or backlog.has_pending or backlog.has_running:
        return []
    query = select(cell.c.id, cell.c.cell, cell.c.tasks, cell.c.wall_seconds).order_by(cell.c.id)
    return list(
        map(OpenCell._make, tx.run(query.where(cell.c.study_id == stored.id, cell.c.stopping == "open")))
    )


def read_rows(
    tx: Transaction, study_id: int, names: Collection[str]
) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """The open cells' results with no factors or metrics but `names`, and the id of each row's cell."""
    results = Results(tx, study_id, only=names)
    in_open_cell = results.table.c.cell_id.in_(select(cell.c.id).where(cell.c.stopping == "open"))
    frame, cell_ids, _ = read_frame(results, in_open_cell)
    return frame, cell_ids


def add_wave(tx: Transaction, stored: Registration, judged: Mapping[OpenCell, Judgement]) -> None:
    """Give each cell the reps that it was judged to need. It needs an exclusive transaction."""
    if open_cells(tx, stored) != list(judged):
        return  # Another worker came first, or the study was changed meanwhile.
    reps = {each.id: judgement.reps for each, judgement in judged.items()}
    if amending.shrink(tx, stored.id, stored.version_id, reps):
        task_states.recount(tx, stored.id)
    seeding.add_tasks(tx, {stored.id: reps}, [stored.description.design.seed])
    rows = [(j.stopping, j.registered_reps, j.expected_reps, each.id) for each, j in judged.items()]
    tx.update_each(cell, ["stopping", "registered_reps", "expected_reps"], rows)
