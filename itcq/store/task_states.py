"""Every change of a task's state, and the counts of its cell, which change in the same transaction.

    waiting -> pending    when the step of its cell ends
    pending -> running    when a worker claims it
    running -> pending    when it is handed back, its worker is lost, or it is to be tried again
    running -> done       when it ends with a result, and otherwise -> failed
    any     -> pending    when an amendment or `retry` leaves it without some of its results

A cell's step passes through the same states, but is not counted among the cell's tasks.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import case, func, select

from itcq.store.engine.transaction import Transaction
from itcq.store.tables import Condition, among, cell, cell_data, has_state, task
from itcq.study.parts import PER_CELL_REP

IS_STEP = task.c.rep == PER_CELL_REP
HAS_ENDED = task.c.state.in_(["done", "failed"])

_OF_AN_ATTEMPT = ("worker_id", "version_id", "started_at", "wall_seconds", "cpu_seconds", "load_average")
_TO_PENDING = task.update().values(state="pending", **dict.fromkeys((*_OF_AN_ATTEMPT, "error", "warnings")))


class Attempt(NamedTuple):
    """What an attempt leaves in its task's row. The `state` is 'pending' if there is more to do."""

    state: str
    error: str | None
    warnings: str | None
    started_at: float
    wall_seconds: float
    cpu_seconds: float | None
    load_average: float
    crashes: int
    data_hash: int | None
    generate_seconds: float | None
    task_id: int
    cell_id: int


def add(tx: Transaction, tasks: Iterable[tuple[int, int, int, int, str]]) -> None:
    """Queue new tasks, each given by its id, study's id, cell's id, rep and state."""
    tx.insert(task, ["id", "study_id", "cell_id", "rep", "state"], tasks)


def claim(tx: Transaction, ids: Collection[int], worker_id: int, version_id: int, now: float) -> None:
    claimed = task.update().where(among(task.c.id, ids)).values(state="running", attempts=task.c.attempts + 1)
    tx.run(claimed.values(worker_id=worker_id, version_id=version_id, started_at=now))


def hand_back(tx: Transaction, ids: Collection[int]) -> None:
    """Undo the claims of tasks that were never started."""
    tx.run(_TO_PENDING.where(among(task.c.id, ids)).values(attempts=task.c.attempts - 1))


def release(tx: Transaction, worker_id: int) -> int:
    """End the claims of a lost worker, without blaming its tasks. Returns how many there were."""
    return tx.run(_TO_PENDING.where(has_state(task, "running"), task.c.worker_id == worker_id)).rowcount


def end_attempts(tx: Transaction, attempts: Sequence[Attempt]) -> None:
    tx.update_each(task, Attempt._fields[:-2], [attempt[:-1] for attempt in attempts])
    if unfinished := [attempt.task_id for attempt in attempts if attempt.state == "pending"]:
        tx.run(_TO_PENDING.where(among(task.c.id, unfinished)))
    if ready := [a.cell_id for a in attempts if a.task_id < 0 and a.state != "pending"]:
        tx.run(
            task.update()
            .where(has_state(task, "waiting"), among(task.c.cell_id, ready))
            .values(state="pending")
        )
    _count(tx, attempts)


def _count(tx: Transaction, attempts: Sequence[Attempt]) -> None:
    names = ("done", "failed", "cpu_seconds", "wall_seconds", "other_cpu_seconds", "other_wall_seconds")
    totals: dict[int, dict[str, float]] = defaultdict(lambda: dict.fromkeys(names, 0))
    for attempt in attempts:
        total = totals[attempt.cell_id]
        if attempt.state == "pending" or attempt.task_id < 0:
            total["other_cpu_seconds"] += attempt.cpu_seconds or 0
            total["other_wall_seconds"] += attempt.wall_seconds
        else:
            total[attempt.state] += 1
            total["cpu_seconds"] += attempt.cpu_seconds or 0
            total["wall_seconds"] += attempt.wall_seconds
    # The cells are locked in order of id, so that two workers cannot deadlock over them.
    tx.update_each(cell, names, [(*totals[number].values(), number) for number in sorted(totals)], add=True)


# The functions below need an exclusive transaction, and are followed by `recount`.


def requeue(tx: Transaction, study_id: int, chosen: Condition) -> int:
    """Make the chosen tasks or steps pending, with all their tries. Returns how many there are."""
    own = (task.c.study_id == study_id) & chosen
    _forget_cell_data(tx, own)
    return tx.run(_TO_PENDING.where(own).values(crashes=0)).rowcount


def withdraw(tx: Transaction, study_id: int, chosen: Condition) -> int:
    """Delete the chosen tasks or steps. Returns how many there were."""
    own = (task.c.study_id == study_id) & chosen
    _forget_cell_data(tx, own)
    return tx.run(task.delete().where(own)).rowcount


def _forget_cell_data(tx: Transaction, tasks: Condition) -> None:
    # A step's id is negative, which lets the primary key find the steps.
    of_steps = select(task.c.cell_id).where(tasks, task.c.id < 0)
    tx.run(cell_data.delete().where(cell_data.c.cell_id.in_(of_steps)))


def fail(tx: Transaction, study_id: int, chosen: Condition, error: object) -> None:
    """Mark the chosen tasks as failed, if they are done. `error` may be a query."""
    done = (task.c.study_id == study_id) & has_state(task, "done")
    tx.run(task.update().where(done, chosen).values(state="failed", error=error))


def wait_for_steps(tx: Transaction, study_id: int) -> None:
    """Let the queued tasks wait in those cells, and only in those, whose step has yet to end."""
    own = task.update().where(task.c.study_id == study_id, ~IS_STEP)
    step = task.alias()
    must_wait = select(step.c.id).where(
        step.c.id == -task.c.cell_id, step.c.state.in_(["pending", "running"])
    )
    tx.run(own.where(has_state(task, "pending"), must_wait.exists()).values(state="waiting"))
    tx.run(own.where(has_state(task, "waiting"), ~must_wait.exists()).values(state="pending"))


def recount(tx: Transaction, study_id: int) -> None:
    """Count each cell's tasks again. The time of attempts that no longer count becomes its other time."""
    counted = {
        "tasks": func.count(),
        "done": func.count(case((has_state(task, "done"), 1))),
        "failed": func.count(case((has_state(task, "failed"), 1))),
        "cpu_seconds": func.coalesce(func.sum(task.c.cpu_seconds), 0),
        "wall_seconds": func.coalesce(func.sum(task.c.wall_seconds), 0),
    }
    cells = cell.update().where(cell.c.study_id == study_id)
    other = {"other_cpu_seconds": cell.c.cpu_seconds, "other_wall_seconds": cell.c.wall_seconds}
    tx.run(cells.values({name: cell.c[name] + seconds for name, seconds in other.items()}))
    tx.run(cells.values(dict.fromkeys(counted, 0)))
    query = select(*counted.values(), task.c.cell_id).where(task.c.study_id == study_id, ~IS_STEP)
    tx.update_each(cell, list(counted), map(tuple, tx.run(query.group_by(task.c.cell_id)).all()))
    tx.run(cells.values({name: cell.c[name] - seconds for name, seconds in other.items()}))
