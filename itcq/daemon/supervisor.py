"""`itcq work`: a thread for each worker, and a main loop that watches over them and the others."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from itcq.daemon.local_runner import LocalRunner
from itcq.daemon.monitor import PeerMonitor
from itcq.daemon.runner import Runner
from itcq.daemon.signals import stopping_politely, suspending_politely
from itcq.daemon.team import Team
from itcq.daemon.worker import Worker
from itcq.store import stages
from itcq.store.database import Database
from itcq.store.engine.presence import Presence
from itcq.store.engine.transaction import Transaction
from itcq.store.stages import Backlog
from itcq.store.studies import StudyKey
from itcq.store.workers import peers

_TICK = 0.5  # Seconds between looks at the queue and the other workers.
_STUDIES = 4  # The most that run at a time, since each worker keeps a process for each.
_RETRY_BLOCKED = 60.0  # Seconds after which `wait` tries a blocked study again.

# It is called on every tick, with the event that stops the workers, and gives the runners that are new.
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
    blocked: list[str]  # The studies that could not be finished.


def local_runners(count: int) -> RunnerSource:
    places = iter(range(count))
    return lambda stop: [LocalRunner(stop) for _ in places]


class Supervisor:
    """`judge_wave` is called for a study whose tasks have all ended, if a stopping rule may add more."""

    def __init__(
        self,
        db: Database,
        new_runners: RunnerSource,
        bounds: Bounds,
        on_tick: Callable[[], None],
        judge_wave: Callable[[StudyKey], None],
    ) -> None:
        self._db, self._new_runners, self._bounds = db, new_runners, bounds
        self._on_tick, self._judge_wave = on_tick, judge_wave
        self._team = Team(db, bounds.studies, bounds.max_tasks)
        self._threads: dict[Worker, threading.Thread] = {}
        self._errors: list[BaseException] = []
        self._lacks_work = False

    def run(self) -> Ending:
        """Work until nothing is left to do, a bound is reached, or a signal comes."""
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
        left = self._backlogs().items()
        return Ending(
            None, [key.name for key, own in left if key in self._team.blocked or own.stage == "halted"]
        )

    def _supervise(self, presence: Presence, signals: list[int]) -> None:
        team, bounds = self._team, self._bounds
        monitor = PeerMonitor(self._db, presence.token, bounds.lease)
        started = retried = time.monotonic()
        resumed = False
        while not (signals or self._errors) and time.monotonic() - started < bounds.max_time:
            presence.renew()
            self._threads = {worker: thread for worker, thread in self._threads.items() if thread.is_alive()}
            clock = max((worker.clock for worker in self._threads), default=0)
            monitor.look(clock, idle=self._lacks_work and any(worker.idle for worker in self._threads))
            if not resumed and (names := [study.name for study in self._backlogs()]):
                self._db.write(partial(_resume, names=names))
            resumed = True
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

    def _backlogs(self) -> dict[StudyKey, Backlog]:
        return {
            study: own for study, own in self._db.read(stages.unfinished).items() if self._team.wants(study)
        }

    def _is_over(self) -> bool:
        """Look at what is left, and wake idle workers if there is something that they can take."""
        team = self._team
        # This is asked before the look, which must see the last results if they call for a replay check.
        has_stored_all = team.is_spent and not team.is_busy
        left = self._backlogs()
        while ended := [
            study
            for study, own in left.items()
            if own.stage == "working" and not (own.has_pending or own.has_running)
        ]:
            for study in ended:
                self._move_on(study)
            left = self._backlogs()
        for study, own in left.items():
            if own.stage == "halted":
                team.say([f"No results are added to {study.name}. {own.blocked}"])
            elif self._bounds.wait and study in team.hopeless and not own.blocked:  # `itcq retry` was run.
                team.unblock(study)
        left = {
            study: own for study, own in left.items() if study not in team.blocked and own.stage != "halted"
        }
        claimable = [study for study, own in left.items() if own.stage == "working" and own.has_pending]
        # The oldest come first, and before those that have nothing to claim.
        team.active = frozenset(list(dict.fromkeys([*claimable, *left]))[:_STUDIES])
        team.checks = [
            study for study, own in left.items() if own.stage == "checking" and not own.has_checker
        ]
        has_room = team.has_room
        self._lacks_work = has_room and not claimable
        if team.checks or (has_room and claimable):
            team.work_waits.set()
        is_spent = has_stored_all and not any(own.stage == "checking" for own in left.values())
        return not team.is_busy and (is_spent or not (team.active or self._bounds.wait))

    def _move_on(self, study: StudyKey) -> None:
        if self._db.read(partial(stages.has_open_cells, study_id=study.id)):
            self._judge_wave(study)
        else:
            self._db.write(partial(stages.check_at_end, key=study))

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


def _resume(tx: Transaction, names: Collection[str]) -> None:
    stages.check_on_resuming(tx, names, [peer.id for peer in peers(tx) if peer.present is not False])
