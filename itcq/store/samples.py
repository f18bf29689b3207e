"""Finished tasks to run again, with the results that are stored for them."""

import json
import random
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select, true

from itcq.errors import ItcqError
from itcq.store import stages
from itcq.store.engine.transaction import Transaction
from itcq.store.queue import Job
from itcq.store.results import Results
from itcq.store.studies import Registration, registration
from itcq.store.tables import Condition, among, cell, cell_data, environment, study, task, version, worker
from itcq.store.wide import is_standing, results_table
from itcq.study.parts import Task
from itcq.study.rows import Result

_FEWEST, _MOST = 3, 20  # Tasks in a sample.
_SHARE = 0.02  # Of the study's time, which a sample may take.


class StoredTask(NamedTuple):
    id: int
    cell: str
    rep: int
    state: str
    seconds: float
    data_hash: int | None
    versions: dict[str, str]  # Of the libraries with which it last ran.
    results: list[Result]

    def job(self, stored: Registration, methods: Sequence[str]) -> Job:
        """A job that runs only those of the declared `methods` that this task has results of."""
        wanted = {result.method for result in self.results}
        return Job(
            self.id, 0, stored.key, Task(self.cell, self.rep, skipped=[m for m in methods if m not in wanted])
        )


def stored_task(tx: Transaction, task_id: int) -> tuple[Registration, StoredTask]:
    this = among(task.c.id, [min(task_id, 2**31 - 1)])
    name = tx.value(select(study.c.name).where(this, study.c.id == task.c.study_id))
    if name is None:
        raise ItcqError(f"There is no task {task_id}. The `tasks` view lists them.")
    stored = registration(tx, name)
    return stored, _stored_tasks(tx, stored, [task_id], true())[0]


def sample(
    tx: Transaction,
    stored: Registration,
    processor: str | None,
    *,
    methods: Collection[str] | None = None,
    cells: Collection[str] | None = None,
    only_unchecked: bool = False,
    with_outdated: bool = False,
    spare_seconds: float = 0,
) -> list[StoredTask]:
    """A seeded sample of the tasks that ran on this kind of `processor`, or on any, spread over the run.

    It has only successful results, of these `methods` and `cells` if they are given. `only_unchecked`
    leaves out those from before the last amendment, if that replayed a sample of them. It takes 2% of the
    study's time, or `spare_seconds` if that is more.
    """
    rows = results_table(stored.id)
    query = select(version.c.id, version.c.outdated, version.c.effects).where(version.c.study_id == stored.id)
    *earlier, current = tx.run(query.order_by(version.c.id)).all()
    if only_unchecked and current.effects and json.loads(current.effects)["replayed"]:
        earlier = []
    versions = [each.id for each in (*earlier, current) if with_outdated or not each.outdated]
    wanted = rows.c.error.is_(None) & among(rows.c.version_id, versions)
    if stored.description.about.has_per_cell:
        wanted &= rows.c.cell_id.in_(select(cell_data.c.cell_id).where(cell_data.c.error.is_(None)))
    if cells is not None:
        own_cells = tx.run(select(cell.c.id, cell.c.cell).where(cell.c.study_id == stored.id))
        left_out = [number for number, key in own_cells if key not in cells]
        wanted &= ~among(rows.c.cell_id, left_out)
    of_methods = true() if methods is None else rows.c.method.in_(list(methods))
    candidates = _spread(tx, stored, wanted & of_methods & _ran_on(tx, stored, processor))
    # The tasks that differed last time must not escape a second look.
    last = stages.last_replay(tx, stored.id)
    suspects = list(dict.fromkeys(difference.task_id for difference in last.differing)) if last else []
    found = []
    for each in _stored_tasks(tx, stored, [*suspects, *candidates], wanted):
        if results := [result for result in each.results if methods is None or result.method in methods]:
            found.append(each._replace(results=results))

    seconds = func.sum(cell.c.wall_seconds + cell.c.other_wall_seconds)
    total, ended = tx.run(select(seconds, func.sum(cell.c.tasks)).where(cell.c.study_id == stored.id)).one()
    if sum(each.seconds for each in found) > spare_seconds:
        found = found[: max(_FEWEST, len(suspects), round(_SHARE * int(ended)))]
        while (
            len(found) > max(_FEWEST, len(suspects)) and sum(each.seconds for each in found) > _SHARE * total
        ):
            found.remove(max(found[len(suspects) :], key=lambda each: each.seconds))
    return found[:_MOST]


def _ran_on(tx: Transaction, stored: Registration, processor: str | None) -> Condition:
    workers = select(worker.c.id).where(
        worker.c.id == environment.c.worker_id, environment.c.study_id == stored.id
    )
    if processor is None or not tx.run(workers.where(worker.c.processor != processor)).first():
        return true()
    alike = tx.values(workers.where(worker.c.processor == processor))
    return (
        select(task)
        .where(task.c.id == results_table(stored.id).c.task_id, among(task.c.worker_id, alike))
        .exists()
    )


def _spread(tx: Transaction, stored: Registration, wanted: Condition) -> list[int]:
    """A task from each twentieth of the run, in an order in which the first few are far apart too."""
    rows = results_table(stored.id)
    ids = select(rows.c.task_id).where(is_standing(rows), wanted).limit(1)
    first, last = tx.value(ids.order_by(rows.c.task_id)), tx.value(ids.order_by(rows.c.task_id.desc()))
    if first is None:
        return []
    rng = random.Random(stored.description.design.seed)
    # The last stretch comes first. An early task may have been the first in its process, as it will be
    # again now, and would then hide whatever it left there for the others.
    stretches = [(7 * turn - 1) % _MOST for turn in range(_MOST)]
    starts = [first + int((last + 1 - first) * (stretch + rng.random()) / _MOST) for stretch in stretches]
    return [tx.value(ids.where(rows.c.task_id >= start).order_by(rows.c.task_id)) for start in starts]


def _stored_tasks(
    tx: Transaction, stored: Registration, ids: Sequence[int], wanted: Condition
) -> list[StoredTask]:
    """In the order of `ids`, each with its `wanted` results."""
    results = Results(tx, stored.id)
    by_task: dict[int, list[dict[str, Any]]] = {}
    for values in results.rows(among(results.table.c.task_id, ids), wanted):
        row = dict(zip(results.kinds, values, strict=True))
        by_task.setdefault(row["task_id"], []).append(row)
    used = (environment.c.study_id == task.c.study_id) & (environment.c.worker_id == task.c.worker_id)
    joined = task.join(cell, cell.c.id == task.c.cell_id).outerjoin(environment, used)
    query = select(task, cell.c.cell, environment.c.versions).select_from(joined)
    found = {}
    for each in tx.run(query.where(among(task.c.id, ids))):
        rows = by_task.get(each.id, [])
        seconds = max([each.wall_seconds or 0, *(row["cpu_seconds"] or 0 for row in rows)])
        own = [
            Result(row["method"], row["error"], None, {m: row[m] for m in results.metrics}) for row in rows
        ]
        state = "pending" if each.state == "waiting" else each.state
        versions = json.loads(each.versions or "{}")
        found[each.id] = StoredTask(
            each.id, each.cell, each.rep, state, seconds, each.data_hash, versions, own
        )
    return [found[number] for number in dict.fromkeys(ids) if number in found]
