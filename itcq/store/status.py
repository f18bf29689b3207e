"""How a run stands."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from itcq.store.transaction import NOW, Transaction, among
from itcq.store.workers import peers, progress

_SILENT = 10  # seconds, as in the `workers` view
_RECENT = 5  # deaths and failures shown


@dataclass(frozen=True)
class StudyStatus:
    name: str
    pending: int
    running: int
    done: int
    failed: int
    blocked: str | None
    seconds_left: float | None  # of one worker's time, by each cell's measured cost

    @property
    def ended(self) -> int:
        return self.done + self.failed

    @property
    def total(self) -> int:
        return self.pending + self.running + self.ended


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
        return replace(self, studies=[study for study in self.studies if study.name in names or not names])

    @property
    def live_workers(self) -> int:
        return sum(worker.state == "alive" for worker in self.workers)

    @property
    def eta_seconds(self) -> float | None:
        """The time that the live workers need for the studies that are not blocked, if it can be told."""
        left = [study.seconds_left for study in self.studies if not study.blocked]
        if None in left or not self.live_workers:
            return None
        return sum(filter(None, left)) / self.live_workers


def read_status(tx: Transaction) -> Status:
    return Status(_studies(tx), _workers(tx), _failures(tx))


def _studies(tx: Transaction) -> list[StudyStatus]:
    costs = tx.run(
        """SELECT name, blocked, coalesce(known, 0), coalesce(unknown, 0), mean FROM itcq_study JOIN (
               SELECT study_id,
                      sum((tasks - done - failed) * wall_seconds / nullif(done + failed, 0)) AS known,
                      sum(tasks) FILTER (WHERE done + failed = 0) AS unknown,
                      sum(wall_seconds) / nullif(sum(done + failed), 0) AS mean
               FROM itcq_cell GROUP BY study_id) costs ON study_id = id ORDER BY id"""
    ).all()
    counts = progress(tx)
    return [
        StudyStatus(
            name,
            **counts[name],
            blocked=blocked if counts[name]["pending"] else None,
            seconds_left=None if mean is None else known + unknown * mean,
        )
        for name, blocked, known, unknown, mean in costs
    ]


def _workers(tx: Transaction) -> list[WorkerStatus]:
    present = {peer.id: peer.present for peer in peers(tx)}
    dead = tx.run(
        f"SELECT id FROM itcq_worker WHERE state = 'dead' ORDER BY id DESC LIMIT {_RECENT}"
    ).scalars()
    present |= dict.fromkeys(dead, False)
    rows = tx.run(
        f"""SELECT w.id, host, pid, {NOW} - heartbeat_at, w.load_average, t.id, name, cell, rep
            FROM itcq_worker w LEFT JOIN itcq_task t ON t.id = task_id AND t.state = 'running'
            LEFT JOIN itcq_study s ON s.id = t.study_id LEFT JOIN itcq_cell c ON c.id = cell_id
            WHERE w.id IN {among(present)} ORDER BY w.id"""
    )
    workers = []
    for number, host, pid, silence, load, *task in rows:
        state = "dead" if present[number] is False else "silent" if silence > _SILENT else "alive"
        doing = [None] * len(task) if state == "dead" else task
        workers.append(WorkerStatus(number, host, pid, state, silence, load, *doing))
    return workers


def _failures(tx: Transaction) -> list[RecentFailure]:
    rows = tx.run(
        f"""SELECT task_id, name, method, error FROM itcq_study s JOIN
            (SELECT * FROM itcq_failure ORDER BY failed_at DESC LIMIT {_RECENT}) f ON s.id = study_id
            ORDER BY failed_at DESC"""
    )
    return [RecentFailure(*row) for row in rows]
