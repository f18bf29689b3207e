"""How a run stands."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import case, func, select

from itcq.store import tables
from itcq.store.engine.transaction import Transaction
from itcq.store.tables import NOW, among, cell, failure, has_state, study, task, worker
from itcq.store.workers import peers
from itcq.study.replay import Replay

_SILENT = 10  # Seconds, as in the `workers` view.
_RECENT = 5  # The most dead workers, and the most failures, that are shown.


@dataclass(frozen=True)
class StudyStatus:
    name: str
    pending: int
    running: int
    done: int
    failed: int
    blocked: str | None
    seconds_left: float | None  # Of one worker's time, by each cell's measured cost.
    more_may_come: bool  # Whether a stopping rule may still add reps.
    expected_tasks: int  # With those that the stopping rule is likely to add.
    irreproducible: bool

    @property
    def ended(self) -> int:
        return self.done + self.failed

    @property
    def total(self) -> int:
        return self.pending + self.running + self.ended

    @property
    def status(self) -> str:
        if self.irreproducible:
            return "irreproducible"
        return "finished" if self.is_over else "unfinished"

    @property
    def is_over(self) -> bool:
        return self.ended == self.total and not self.more_may_come


@dataclass(frozen=True)
class WorkerStatus:
    id: int
    host: str
    pid: int
    state: str  # alive, silent or dead
    seconds_since_heartbeat: float
    load_average: float | None
    task_id: int | None
    study: str | None
    cell: str | None
    rep: int | None


@dataclass(frozen=True)
class RecentFailure:
    task_id: int
    study: str
    method: str | None
    error: str


@dataclass(frozen=True)
class Status:
    studies: list[StudyStatus]
    workers: list[WorkerStatus]
    failures: list[RecentFailure]

    def of(self, names: Collection[str]) -> Self:
        """With only these studies, or with all if there are no names."""
        return replace(self, studies=[each for each in self.studies if each.name in names or not names])

    @property
    def live_workers(self) -> int:
        return sum(each.state == "alive" for each in self.workers)

    @property
    def eta_seconds(self) -> float | None:
        """The time that the live workers need for the studies that are not blocked, if it can be told."""
        left = [each.seconds_left for each in self.studies if not each.blocked]
        if None in left or not self.live_workers:
            return None
        return sum(filter(None, left)) / self.live_workers


def read_status(tx: Transaction) -> Status:
    return Status(_studies(tx), _workers(tx), _failures(tx))


def progress(tx: Transaction) -> dict[str, dict[str, int]]:
    """The `progress` view by study, but with the tasks of dead workers counted as pending."""
    dead = [peer.id for peer in peers(tx) if peer.present is False]
    orphaned = has_state(task, "running") & among(task.c.worker_id, dead) & (task.c.id > 0)
    orphans = Counter(tx.values(select(study.c.name).where(study.c.id == task.c.study_id, orphaned)))
    return {
        name: {
            "pending": int(pending) + orphans[name],
            "running": running - orphans[name],
            "done": done,
            "failed": failed,
        }
        for name, pending, running, done, failed in tx.run(
            select(tables.progress).order_by(tables.progress.c.study)
        )
    }


def _studies(tx: Transaction) -> list[StudyStatus]:
    ended = cell.c.done + cell.c.failed
    expected = case((cell.c.expected_reps > cell.c.tasks, cell.c.expected_reps), else_=cell.c.tasks)
    totals = (
        select(
            cell.c.study_id,
            func.sum(((expected - ended) * cell.c.wall_seconds).op("/")(func.nullif(ended, 0))).label(
                "measured_seconds"
            ),
            func.sum(case((ended == 0, expected), else_=0)).label("unmeasured_tasks"),
            func.sum(cell.c.wall_seconds).op("/")(func.nullif(func.sum(ended), 0)).label("mean_seconds"),
            func.sum(expected).label("expected_tasks"),
            func.count(case((cell.c.stopping == "open", 1))).label("open_cells"),
        )
        .group_by(cell.c.study_id)
        .subquery()
    )
    query = select(study.c.name, study.c.stage, study.c.blocked, study.c.replay, totals)
    counts = progress(tx)
    return [
        StudyStatus(
            row.name,
            **counts[row.name],
            blocked=row.blocked if row.stage != "finished" else None,
            seconds_left=None
            if row.mean_seconds is None
            else row.measured_seconds + row.unmeasured_tasks * row.mean_seconds,
            more_may_come=row.open_cells > 0,
            expected_tasks=row.expected_tasks,
            irreproducible=bool(row.replay) and Replay.from_json(row.replay).is_irreproducible,
        )
        for row in tx.run(query.where(totals.c.study_id == study.c.id).order_by(study.c.id))
    ]


def _workers(tx: Transaction) -> list[WorkerStatus]:
    present = {peer.id: peer.present for peer in peers(tx)}
    lately_dead = (
        select(worker.c.id).where(has_state(worker, "dead")).order_by(worker.c.id.desc()).limit(_RECENT)
    )
    present |= dict.fromkeys(tx.values(lately_dead), False)
    joined = (
        worker.outerjoin(task, (task.c.id == worker.c.task_id) & has_state(task, "running"))
        .outerjoin(study, study.c.id == task.c.study_id)
        .outerjoin(cell, cell.c.id == task.c.cell_id)
    )
    query = (
        select(worker.c.id, worker.c.host, worker.c.pid, NOW - worker.c.heartbeat_at, worker.c.load_average)
        .add_columns(task.c.id, study.c.name, cell.c.cell, task.c.rep)
        .select_from(joined)
    )
    workers = []
    for number, host, pid, silence, load, *doing in tx.run(
        query.where(among(worker.c.id, present)).order_by(worker.c.id)
    ):
        state = "silent" if silence > _SILENT else "alive"
        if present[number] is False:
            state, doing = "dead", [None] * len(doing)
        workers.append(WorkerStatus(number, host, pid, state, silence, load, *doing))
    return workers


def _failures(tx: Transaction) -> list[RecentFailure]:
    latest = select(failure).order_by(failure.c.failed_at.desc()).limit(_RECENT).subquery()
    query = select(latest.c.task_id, study.c.name, latest.c.method, latest.c.error).where(
        study.c.id == latest.c.study_id
    )
    return [RecentFailure(*row) for row in tx.run(query.order_by(latest.c.failed_at.desc()))]
