"""The CPU time of the work that is queued, estimated from what each part has cost before."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from sqlalchemy import func, select

from itcq.store.engine.transaction import Transaction
from itcq.store.tables import task
from itcq.store.task_states import HAS_ENDED, IS_STEP
from itcq.store.wide import is_standing, results_table

PER_CELL, GENERATE = ("per_cell",), ("generate",)  # These are tuples, so that no method's name equals them.

PartName = tuple[str] | str | None  # None is a `run` that declares no methods.
Costs = dict[PartName, dict[int, float]]  # The mean CPU seconds of a call, by part and cell's id.


class QueuedCost(NamedTuple):
    cpu_seconds: float
    unknown: list[str]  # The parts that have never run, and so are not in that time.


def measured_costs(tx: Transaction, study_id: int, methods: Sequence[str]) -> Costs:
    rows = results_table(study_id)
    costs: Costs = defaultdict(dict)
    if methods:
        # Schema 1 did not time each method, so there they share their task's time equally.
        seconds = func.avg(func.coalesce(rows.c.method_seconds, rows.c.cpu_seconds.op("/")(len(methods))))
        query = select(rows.c.method, rows.c.cell_id, seconds).where(
            is_standing(rows), rows.c.method.is_not(None)
        )
        for method, cell_id, mean in tx.run(query.group_by(rows.c.method, rows.c.cell_id)):
            costs[method][cell_id] = mean or 0
    own = select(task.c.cell_id).where(task.c.study_id == study_id, HAS_ENDED).group_by(task.c.cell_id)
    timed = {PER_CELL: (IS_STEP, task.c.cpu_seconds)}
    whole = (
        {GENERATE: (~IS_STEP, task.c.generate_seconds)} if methods else {None: (~IS_STEP, task.c.cpu_seconds)}
    )
    for part, (chosen, column) in (*timed.items(), *whole.items()):
        costs[part] = tx.pairs(own.where(chosen).add_columns(func.coalesce(func.avg(column), 0)))
    return costs


def queued_cost(tx: Transaction, study_id: int, methods: Sequence[str], costs: Costs) -> QueuedCost:
    rows = results_table(study_id)
    queued = select(task.c.cell_id, func.count()).where(task.c.study_id == study_id, ~HAS_ENDED)
    tasks, steps = (tx.pairs(queued.where(kind).group_by(task.c.cell_id)) for kind in (~IS_STEP, IS_STEP))
    calls: dict[PartName, dict[int, int]] = {PER_CELL: steps, GENERATE if methods else None: tasks}
    calls |= {method: dict(tasks) for method in methods}
    kept = select(rows.c.method, rows.c.cell_id, func.count(rows.c.task_id.distinct()))
    kept = kept.where(is_standing(rows), task.c.id == rows.c.task_id, ~HAS_ENDED)
    for method, cell_id, count in tx.run(kept.group_by(rows.c.method, rows.c.cell_id)):
        calls[method][cell_id] -= count
    needed = {part: by_cell for part, by_cell in calls.items() if any(by_cell.values())}
    unknown = [
        part[0] if isinstance(part, tuple) else part or "run" for part in needed if not costs.get(part)
    ]
    return QueuedCost(sum(_total(needed[part], costs[part]) for part in needed if costs.get(part)), unknown)


def _total(calls: Mapping[int, int], cost: Mapping[int, float]) -> float:
    usual = fmean(cost.values())
    return sum(count * cost.get(cell_id, usual) for cell_id, count in calls.items())
