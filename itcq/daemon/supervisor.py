"""`itcq work`: a thread for each worker, and a main loop that watches over them and the others."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from itcq.daemon.monitor import PeerMonitor
from itcq.daemon.runner import LocalRunner, Runner
from itcq.daemon.signals import stopping_politely, suspending_politely
from itcq.daemon.team import Team
from itcq.daemon.worker import Worker
from itcq.store.database import Database
from itcq.store.presence import Presence
from itcq.store.queue import unfinished

_TICK = 0.5  # seconds between looks at the queue and the other workers
_STUDIES = 4  # run at a time, since each worker keeps a process for each
_RETRY_BLOCKED = 60.0  # seconds, under `wait`

# Called on every tick, with the event that stops the workers. Gives the runners that are new.
RunnerSource = Callable[[threading.Event], Iterable[Runner]]


@dataclass(frozen=True, kw_only=True)
class Bounds:
    studies: Collection[str] = ()
    max_tasks: int | None = None
    max_time: float = math.inf
    wait: bool = False
    lease: float = 60.0


class Ending(NamedTuple):
    signal: int | None
    blocked: list[str]  # studies left pending


def local_runners(count: int) -> RunnerSource:
    places = iter(range(count))
    return lambda stop: [LocalRunner(stop) for _ in places]


class Supervisor:
    def __init__(
        self, db: Database, new_runners: RunnerSource, bounds: Bounds, on_tick: Callable[[], None]
    ) -> None:
        self._db, self._new_runners, self._bounds, self._on_tick = db, new_runners, bounds, on_tick
        self._team = Team(db, bounds.studies, bounds.max_tasks)
        self._threads: dict[Worker, threading.Thread] = {}
        self._errors: list[BaseException] = []
        self._lacks_work = False

    def run(self) -> Ending:
        """Work until nothing is pending or running, a bound is reached, or a signal comes."""
        with (
            closing(Presence(self._db.backend)) as presence,
            stopping_politely(self._team.stop) as signals,
            suspending_politely(self._relay),
        ):
            try:
                self._supervise(presence, signals)
            finally:
                self._team.stop.set()
                self._team.work_waits.set()
                for thread in self._threads.values():
                    thread.join()
        if self._errors:
            raise self._errors[0]
        if signals:
            return Ending(signals[0], [])
        return Ending(
            None, [study.name for study in self._db.read(unfinished) if study in self._team.blocked]
        )

    def _supervise(self, presence: Presence, signals: list[int]) -> None:
        team, bounds = self._team, self._bounds
        monitor = PeerMonitor(self._db, presence.token, bounds.lease)
        started = retried = time.monotonic()
        while not (signals or self._errors) and time.monotonic() - started < bounds.max_time:
            presence.renew()
            self._threads = {worker: thread for worker, thread in self._threads.items() if thread.is_alive()}
            clock = max((worker.clock for worker in self._threads), default=0)
            monitor.look(clock, idle=self._lacks_work and any(worker.idle for worker in self._threads))
            if self._is_over():
                return
            if bounds.wait and time.monotonic() - retried > _RETRY_BLOCKED:
                retried = time.monotonic()
                team.blocked = {study: why for study, why in team.blocked.items() if study in team.hopeless}
            for runner in self._new_runners(team.stop):
                self._start_worker(Worker(team, runner, presence.token))
            self._on_tick()
            if team.someone_idles.wait(_TICK):
                time.sleep(0.005)  # Workers tend to fall idle together.
                team.someone_idles.clear()

    def _is_over(self) -> bool:
        """Look at what is left, and wake idle workers if some of it is pending."""
        team = self._team
        left = {study: pending for study, pending in self._db.read(unfinished).items() if team.wants(study)}
        runnable = [study for study in left if study not in team.blocked]
        # The oldest first, and before those that have only running tasks.
        team.active = frozenset(sorted(runnable, key=lambda study: not left[study])[:_STUDIES])
        has_room, pending = team.has_room, any(left[study] for study in runnable)
        self._lacks_work = has_room and not pending
        if has_room and pending:
            team.work_waits.set()
        return not team.is_busy and (team.is_spent or not (team.active or self._bounds.wait))

    def _start_worker(self, worker: Worker) -> None:
        def work() -> None:
            try:
                worker.run()
            except BaseException as error:
                self._errors.append(error)
            self._team.someone_idles.set()

        self._threads[worker] = threading.Thread(target=work, daemon=True)
        self._threads[worker].start()

    def _relay(self, number: int) -> None:
        for worker in list(self._threads):
            worker.runner.signal(number)
