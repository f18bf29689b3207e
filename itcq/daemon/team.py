"""What the workers of one process share: their bounds, and what they have learnt of each study."""

import logging
import math
import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from itcq.daemon.local_runner import without_numbers
from itcq.store.database import Database
from itcq.store.queue import UsualSeconds
from itcq.store.recording import Outcome
from itcq.store.stages import has_results, set_blocked
from itcq.store.studies import StudyKey

_HOPELESS = 25  # A study is stopped when this many of its first attempts all fail alike.

log = logging.getLogger("itcq")


@dataclass
class Tally:
    """This process's attempts at one study's tasks, or at the steps of its cells."""

    attempts: int = 0
    seconds: float = 0.0
    errors: set[str | None] = field(default_factory=set)  # Of the first attempts. None stands for a success.

    def add(self, outcomes: list[Outcome]) -> None:
        self.attempts += len(outcomes)
        self.seconds += sum([outcome.wall_seconds for outcome in outcomes])

    @property
    def mean_seconds(self) -> float:
        return self.seconds / self.attempts if self.attempts else math.inf


class Team:
    def __init__(self, db: Database, studies: Collection[str], max_tasks: int | None) -> None:
        self.db = db
        self.stop = threading.Event()
        self.work_waits = threading.Event()  # This wakes idle workers.
        self.someone_idles = threading.Event()  # This wakes the supervisor.
        self.active: frozenset[StudyKey] = frozenset()  # The studies to claim from.
        self.checks: list[StudyKey] = []  # The studies whose replay check waits for a worker.
        self.blocked: dict[StudyKey, str] = {}
        self.hopeless: set[StudyKey] = set()
        self._studies, self._max_tasks = studies, sys.maxsize if max_tasks is None else max_tasks
        self._lock = threading.Lock()
        self._tasks: dict[StudyKey, Tally] = defaultdict(Tally)
        self._steps: dict[StudyKey, Tally] = defaultdict(Tally)
        self._holding: dict[int, int] = {}
        self._saving: set[int] = set()  # The workers whose last tasks have ended, and are being stored.
        self._attempts = 0
        self._said: set[str] = set()

    def wants(self, study: StudyKey) -> bool:
        return not self._studies or study.name in self._studies

    def cost(self, study: StudyKey) -> UsualSeconds | None:
        """What the study's work has taken so far, or None if it is not to be run."""
        if study in self.blocked or study not in self.active:
            return None
        return UsualSeconds(self._tasks[study].mean_seconds, self._steps[study].mean_seconds)

    def take_check(self) -> StudyKey | None:
        with self._lock:
            checks = self.checks
            return checks.pop() if checks else None

    def reserve(self, worker: int, tasks: int) -> int:
        """How many of these tasks a worker, which holds none, may claim."""
        with self._lock:
            if self._holding.pop(worker, 0):
                self._saving.add(worker)
            self._holding[worker] = tasks = min(tasks, self._room())
            return tasks

    def hold(self, worker: int, tasks: int) -> None:
        with self._lock:
            self._holding[worker] = tasks
            self._saving.discard(worker)

    def _room(self) -> int:
        return max(0, self._max_tasks - self._attempts - sum(self._holding.values()))

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return bool(self._saving) or any(self._holding.values())

    @property
    def has_room(self) -> bool:
        with self._lock:
            return self._room() > 0

    @property
    def is_spent(self) -> bool:
        return self._attempts >= self._max_tasks

    def learn(self, study: StudyKey, outcomes: list[Outcome], *, may_stop: bool) -> None:
        """Count attempts, and stop a study whose first tasks all fail the same way."""
        tasks = [outcome for outcome in outcomes if outcome.task_id > 0]
        with self._lock:
            self._attempts += len(tasks)
            self._steps[study].add([outcome for outcome in outcomes if outcome.task_id < 0])
            tally = self._tasks[study]
            are_first = tally.attempts < _HOPELESS
            tally.add(tasks)
            if are_first:
                tally.errors |= set(map(_common_error, tasks)) if may_stop else {None}
            alike = (
                are_first
                and tally.attempts >= _HOPELESS
                and len(tally.errors) == 1
                and None not in tally.errors
            )
        if alike and not self.db.read(lambda tx: has_results(tx, study.id)):
            self.block(
                study,
                f"Stopped early: its first {tally.attempts} attempts all failed with\n"
                f"  {tasks[0].results[0].error}\n"
                f"`itcq replay {tasks[0].task_id}` shows the traceback. "
                "Edit the study, or mend the machine and run `itcq retry`.",
            )
            self.hopeless.add(study)

    def block(self, study: StudyKey, reason: str) -> None:
        self.blocked[study] = reason
        self.say([f"{study.name} is blocked, and its tasks stay pending. {reason}"])
        self.db.write(lambda tx: set_blocked(tx, study, reason), exclusive=False)

    def unblock(self, study: StudyKey) -> None:
        with self._lock:
            del self.blocked[study]
            self.hopeless.discard(study)
            self._tasks[study] = Tally()

    def say(self, notices: Iterable[str]) -> None:
        """Tell the user, once however many workers have the same to say."""
        for notice in notices:
            if notice not in self._said:
                self._said.add(notice)
                log.warning("%s", notice)


def _common_error(outcome: Outcome) -> str | None:
    """The first error of a task in which nothing succeeded, without its numbers."""
    errors = [result.error for result in outcome.results]
    has_ended = not (outcome.interruption and outcome.interruption.part.remaining)
    return without_numbers(errors[0] or "") if errors and all(errors) and has_ended else None
