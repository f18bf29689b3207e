"""A worker's one transaction: record what it finished, hand back what it did not start, and claim more."""

import heapq
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Integer, bindparam, func, select

from itcq.store import task_states
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.recording import Claimed, NeedsNewColumns, Outcome, record
from itcq.store.results import Earlier, earlier_results
from itcq.store.studies import StudyKey
from itcq.store.tables import NOW, cell, has_state, study, task, worker
from itcq.study.parts import PER_CELL_REP, Task

_STUDY = bindparam("study", type_=Integer)
# The range makes PostgreSQL use the index too. With `=` it may walk the primary key past every done task.
NEXT_PENDING = (
    select(task.c.id, task.c.attempts, cell.c.cell, task.c.rep, task.c.data_hash)
    .add_columns(cell.c.wall_seconds.op("/")(func.nullif(cell.c.done + cell.c.failed, 0)))
    .join_from(task, cell, cell.c.id == task.c.cell_id)
    .where(has_state(task, "pending"), task.c.study_id.between(_STUDY, _STUDY))
    .order_by(task.c.study_id, task.c.id)
    .limit(bindparam("most", type_=Integer))
    .with_for_update(of=task, skip_locked=True)
)
_CLAIMED = select(*(task.c[name] for name in Claimed._fields)).where(
    has_state(task, "running"), task.c.worker_id == bindparam("worker")
)
_THIS_WORKER = worker.c.id == bindparam("worker")
_HEARTBEAT = worker.update().where(_THIS_WORKER).values(state="alive", heartbeat_at=NOW)
_WORKING = select(study.c.id, study.c.name, study.c.version_id).where(study.c.stage == "working")


class Job(NamedTuple):
    """One attempt at a task."""

    id: int
    attempt: int
    study: StudyKey
    task: Task


class UsualSeconds(NamedTuple):
    """What a study's tasks and the steps of its cells have taken so far."""

    task: float
    step: float


@dataclass(frozen=True)
class ClaimRequest:
    """What to claim: at most `most` tasks, cut where their cost reaches `seconds`.

    `cost` gives the costs to assume where a cell has not been measured, or None to leave a study alone.
    """

    most: int
    seconds: float
    cost: Callable[[StudyKey], UsualSeconds | None]


class Reply(NamedTuple):
    kept: bool  # Whether the claims that the worker wanted to keep still hold.
    jobs: list[Job]
    now: float  # By the database's clock.


def exchange(
    db: Database,
    worker_id: int,
    outcomes: Sequence[Outcome] = (),
    keep: Collection[int] = (),
    request: ClaimRequest | None = None,
    load: float | None = None,
) -> Reply:
    """Write the heartbeat, store `outcomes`, hand back all other claims but `keep`, and claim by `request`.

    An outcome is stored only if its claim still holds. So a call can safely be repeated, as it is when
    the connection is lost during the commit.
    """

    def work(tx: Transaction, *, exclusive: bool) -> Reply:
        # The heartbeat comes first, because it locks the worker's row against `workers.expire`.
        tx.run(_HEARTBEAT, worker=worker_id, load_average=load, task_id=min(keep, default=None))
        now = tx.value(select(NOW))
        claims = {row[0]: Claimed._make(row) for row in tx.run(_CLAIMED, worker=worker_id).all()}
        valid = [o for o in outcomes if o.task_id in claims and claims[o.task_id].attempts == o.attempt]
        record(tx, worker_id, valid, claims, now, exclusive=exclusive)
        if unstarted := claims.keys() - {outcome.task_id for outcome in valid} - set(keep):
            task_states.hand_back(tx, unstarted)
        return Reply(claims.keys() >= set(keep), _claim(tx, worker_id, request, now) if request else [], now)

    try:
        return db.write(partial(work, exclusive=False), exclusive=False)
    except NeedsNewColumns:
        return db.write(partial(work, exclusive=True))


def _claim(tx: Transaction, worker_id: int, request: ClaimRequest, now: float) -> list[Job]:
    """The next pending tasks by position, whatever their study or cell."""
    working = map(StudyKey._make, tx.run(_WORKING).all())
    candidates = heapq.merge(*(_pending(tx, key, request) for key in working))
    jobs: list[Job] = []
    seconds = 0.0
    for job, cost in islice(candidates, request.most):
        seconds += cost
        if jobs and seconds > request.seconds:
            break
        jobs.append(job)
    earlier: dict[int, Earlier] = {}
    for key in {job.study for job in jobs}:
        own = [job for job in jobs if job.study == key]
        task_states.claim(tx, [job.id for job in own], worker_id, key.version_id, now)
        earlier |= earlier_results(tx, key.id, [job.id for job in own if job.attempt > 1])
    if jobs:
        tx.run(worker.update().where(worker.c.id == worker_id).values(task_id=jobs[0].id))
    return [job._replace(task=earlier[job.id].resume(job.task)) if job.id in earlier else job for job in jobs]


def _pending(tx: Transaction, key: StudyKey, request: ClaimRequest) -> Iterator[tuple[Job, float]]:
    """The study's next tasks, each with the seconds that it is likely to take."""
    if usual := request.cost(key):
        rows = tx.run(NEXT_PENDING, study=key.id, most=request.most).all()
        for number, attempts, cell_key, rep, data_hash, measured in rows:
            job = Job(number, attempts + 1, key, Task(cell_key, rep, (), (), data_hash))
            yield job, usual.step if rep == PER_CELL_REP else measured or usual.task
