"""A worker's one transaction: record what it finished, hand back what it did not start, claim more."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from itcq.store.database import Database
from itcq.store.recording import REQUEUED, Claim, NewColumns, Outcome, record
from itcq.store.transaction import NOW, Transaction, among

# The range makes PostgreSQL use the index too. With `=` it may walk the primary key past every done task.
NEXT_PENDING = """
    SELECT t.id, t.attempts + 1, c.cell, t.rep, c.wall_seconds / nullif(c.done + c.failed, 0)
    FROM itcq_task t JOIN itcq_cell c ON c.id = t.cell_id
    WHERE t.state = 'pending' AND t.study_id BETWEEN :study AND :study
    ORDER BY t.study_id, t.id LIMIT :most"""


class StudyKey(NamedTuple):
    """One version of one study."""

    id: int
    name: str
    version_id: int


class Job(NamedTuple):
    id: int
    attempt: int
    cell: str
    rep: int
    study: StudyKey


@dataclass(frozen=True)
class ClaimRequest:
    """What to claim: at most `most` tasks, cut where their cost reaches `seconds`.

    `cost` gives a study's usual seconds a task, for cells not yet measured, or None to leave it alone.
    """

    most: int
    seconds: float
    cost: Callable[[StudyKey], float | None]


class Reply(NamedTuple):
    kept: bool  # whether the claims that the worker wanted to keep still hold
    jobs: list[Job]
    now: float  # by the database's clock


def exchange(
    db: Database,
    worker: int,
    outcomes: Sequence[Outcome] = (),
    keep: Collection[int] = (),
    request: ClaimRequest | None = None,
    load: float | None = None,
) -> Reply:
    """Beat the heart, store `outcomes`, hand back all other claims but `keep`, and claim by `request`.

    An outcome counts only if its claim still holds. Repeating a call is harmless, as it must be
    when a link is cut during the commit.
    """

    def work(tx: Transaction, *, exclusive: bool) -> Reply:
        # First, because this locks the worker's row against `workers.expire`.
        now = tx.value(
            f"""UPDATE itcq_worker SET state = 'alive', heartbeat_at = {NOW}, load_average = :load,
                task_id = :task WHERE id = :worker RETURNING heartbeat_at""",
            load=load,
            task=min(keep, default=None),
            worker=worker,
        )
        claims = _claims(tx, worker)
        valid = [o for o in outcomes if o.task_id in claims and claims[o.task_id].attempt == o.attempt]
        record(tx, worker, valid, claims, exclusive=exclusive)
        if unstarted := claims.keys() - {outcome.task_id for outcome in valid} - set(keep):
            tx.verbatim(
                f"UPDATE itcq_task SET {REQUEUED}, attempts = attempts - 1 WHERE id IN {among(unstarted)}"
            )
        return Reply(claims.keys() >= set(keep), _claim(tx, worker, request, now) if request else [], now)

    try:
        return db.write(partial(work, exclusive=False), exclusive=False)
    except NewColumns:
        return db.write(partial(work, exclusive=True))


def _claims(tx: Transaction, worker: int) -> dict[int, Claim]:
    rows = tx.run(
        """SELECT id, study_id, version_id, cell_id, rep, attempts, crashes
           FROM itcq_task WHERE state = 'running' AND worker_id = :worker""",
        worker=worker,
    ).all()
    return {row[0]: Claim._make(row) for row in rows}


def _claim(tx: Transaction, worker: int, request: ClaimRequest, now: float) -> list[Job]:
    """The next pending tasks by position, whatever their study or cell."""
    candidates = []
    query = f"{NEXT_PENDING} {tx.backend.skip_locked}"
    for study in study_keys(tx):
        if (usual := request.cost(study)) is not None:
            rows = tx.run(query, study=study.id, most=request.most).all()
            candidates += [(Job(i, n, cell, rep, study), cost or usual) for i, n, cell, rep, cost in rows]
    jobs: list[Job] = []
    seconds = 0.0
    for job, cost in sorted(candidates)[: request.most]:
        seconds += cost
        if jobs and seconds > request.seconds:
            break
        jobs.append(job)
    for study in {job.study for job in jobs}:
        tx.verbatim(
            f"""UPDATE itcq_task SET state = 'running', attempts = attempts + 1, worker_id = {worker},
                version_id = {study.version_id}, started_at = {now}
                WHERE id IN {among(job.id for job in jobs if job.study == study)}"""
        )
    if jobs:
        tx.run("UPDATE itcq_worker SET task_id = :task WHERE id = :worker", task=jobs[0].id, worker=worker)
    return jobs


def study_keys(tx: Transaction) -> list[StudyKey]:
    return list(map(StudyKey._make, tx.run("SELECT id, name, version_id FROM itcq_study ORDER BY id")))


def unfinished(tx: Transaction) -> dict[StudyKey, bool]:
    """The studies with pending or running tasks, and whether each has pending ones."""
    running = set(tx.run("SELECT DISTINCT study_id FROM itcq_task WHERE state = 'running'").scalars())
    pending = {study: bool(tx.run(NEXT_PENDING, study=study.id, most=1).all()) for study in study_keys(tx)}
    return {study: waiting for study, waiting in pending.items() if waiting or study.id in running}


def set_blocked(tx: Transaction, study: StudyKey, reason: str | None) -> None:
    tx.run(
        "UPDATE itcq_study SET blocked = :reason WHERE id = :id AND version_id = :version",
        reason=reason,
        id=study.id,
        version=study.version_id,
    )


def has_result(tx: Transaction, study: StudyKey) -> bool:
    """Whether any task has succeeded under this version."""
    return bool(
        tx.value(
            "SELECT EXISTS (SELECT 1 FROM itcq_task WHERE version_id = :version AND state = 'done')",
            version=study.version_id,
        )
    )
