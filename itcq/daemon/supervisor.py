"""`itcq work`: a thread for each worker, and a main loop that watches over them and the others."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from itcq.daemon.crew import Crew
from itcq.daemon.lookout import Lookout
from itcq.daemon.runner import LocalRunner, Runner
from itcq.daemon.signals import stopping_politely, suspending_politely
from itcq.daemon.worker import Worker
from itcq.store.database import Database
from itcq.store.presence import Presence
from itcq.store.queue import unfinished

_TICK = 0.5  # seconds between looks at the queue and the other workers
_STUDIES = 4  # run at a time, since each worker keeps a process for each
_RETRY_BLOCKED = 60.0  # seconds, under `wait`

# Called on every tick, with the event that stops the workers. Gives the runners that are new.
Hiring = Callable[[threading.Event], Iterable[Runner]]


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


def local_runners(count: int) -> Hiring:
    places = iter(range(count))
    return lambda stop: [LocalRunner(stop) for _ in places]


class Supervisor:
    def __init__(self, db: Database, hire: Hiring, bounds: Bounds, on_tick: Callable[[], None]) -> None:
        self._db, self._hire, self._bounds, self._on_tick = db, hire, bounds, on_tick
        self._crew = Crew(db, bounds.studies, bounds.max_tasks)
        self._threads: dict[Worker, threading.Thread] = {}
        self._errors: list[BaseException] = []
        self._lacks_work = False

    def run(self) -> Ending:
        """Work until nothing is pending or running, a bound is reached, or a signal comes."""
        with (
            closing(Presence(self._db.backend)) as presence,
            stopping_politely(self._crew.stop) as signals,
            suspending_politely(self._relay),
        ):
            try:
                self._supervise(presence, signals)
            finally:
                self._crew.stop.set()
                self._crew.work_waits.set()
                for thread in self._threads.values():
                    thread.join()
        if self._errors:
            raise self._errors[0]
        if signals:
            return Ending(signals[0], [])
        return Ending(
            None, [study.name for study in self._db.read(unfinished) if study in self._crew.blocked]
        )

    def _supervise(self, presence: Presence, signals: list[int]) -> None:
        crew, bounds = self._crew, self._bounds
        lookout = Lookout(self._db, presence.token, bounds.lease)
        started = retried = time.monotonic()
        while not (signals or self._errors) and time.monotonic() - started < bounds.max_time:
            presence.renew()
            self._threads = {worker: thread for worker, thread in self._threads.items() if thread.is_alive()}
            clock = max((worker.clock for worker in self._threads), default=0)
            lookout.look(clock, idle=self._lacks_work and any(worker.idle for worker in self._threads))
            if self._is_over():
                return
            if bounds.wait and time.monotonic() - retried > _RETRY_BLOCKED:
                retried = time.monotonic()
                crew.blocked = {study: why for study, why in crew.blocked.items() if study in crew.hopeless}
            for runner in self._hire(crew.stop):
                self._employ(Worker(crew, runner, presence.token))
            self._on_tick()
            if crew.someone_idles.wait(_TICK):
                time.sleep(0.005)  # Workers tend to fall idle together.
                crew.someone_idles.clear()

    def _is_over(self) -> bool:
        """Look at what is left, and wake idle workers if some of it is pending."""
        crew = self._crew
        left = {study: pending for study, pending in self._db.read(unfinished).items() if crew.wants(study)}
        runnable = [study for study in left if study not in crew.blocked]
        # The oldest first, and before those that have only running tasks.
        crew.active = frozenset(sorted(runnable, key=lambda study: not left[study])[:_STUDIES])
        has_room, pending = crew.has_room, any(left[study] for study in runnable)
        self._lacks_work = has_room and not pending
        if has_room and pending:
            crew.work_waits.set()
        return not crew.is_busy and (crew.is_spent or not (crew.active or self._bounds.wait))

    def _employ(self, worker: Worker) -> None:
        def work() -> None:
            try:
                worker.run()
            except BaseException as error:
                self._errors.append(error)
            self._crew.someone_idles.set()

        self._threads[worker] = threading.Thread(target=work, daemon=True)
        self._threads[worker].start()

    def _relay(self, number: int) -> None:
        for worker in list(self._threads):
            worker.runner.signal(number)
