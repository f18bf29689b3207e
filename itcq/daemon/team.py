"""What the workers of one process share: their bounds, and what they have learnt of each study."""

import logging
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from itcq.store.database import Database
from itcq.store.queue import StudyKey, has_result, set_blocked
from itcq.store.recording import Outcome

_HOPELESS = 25  # first tasks that fail alike before a study is stopped

log = logging.getLogger("itcq")


@dataclass
class Tally:
    """This process's attempts at one study."""

    attempts: int = 0
    seconds: float = 0.0
    errors: set[str | None] = field(default_factory=set)  # collected only while all are alike


class Team:
    def __init__(self, db: Database, studies: Collection[str], max_tasks: int | None) -> None:
        self.db = db
        self.stop = threading.Event()
        self.work_waits = threading.Event()  # for idle workers
        self.someone_idles = threading.Event()  # for the supervisor
        self.active: frozenset[StudyKey] = frozenset()  # the studies to claim from
        self.blocked: dict[StudyKey, str] = {}
        self.hopeless: set[StudyKey] = set()
        self._studies, self._max_tasks = studies, sys.maxsize if max_tasks is None else max_tasks
        self._lock = threading.Lock()
        self._tallies: dict[StudyKey, Tally] = defaultdict(Tally)
        self._holding: dict[int, int] = {}
        self._attempts = 0
        self._said: set[str] = set()

    def wants(self, study: StudyKey) -> bool:
        return not self._studies or study.name in self._studies

    def cost(self, study: StudyKey) -> float | None:
        """The usual seconds a task, or None if the study is not to be run."""
        if study in self.blocked or study not in self.active:
            return None
        tally = self._tallies[study]
        return tally.seconds / tally.attempts if tally.attempts else float("inf")

    def reserve(self, worker: int, tasks: int) -> int:
        """How many of these tasks a worker, which holds none, may claim."""
        with self._lock:
            self._holding[worker] = 0
            self._holding[worker] = tasks = min(tasks, self._room())
            return tasks

    def hold(self, worker: int, tasks: int) -> None:
        with self._lock:
            self._holding[worker] = tasks

    def _room(self) -> int:
        return max(0, self._max_tasks - self._attempts - sum(self._holding.values()))

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return any(self._holding.values())

    @property
    def has_room(self) -> bool:
        with self._lock:
            return self._room() > 0

    @property
    def is_spent(self) -> bool:
        return self._attempts >= self._max_tasks

    def learn(self, study: StudyKey, outcomes: list[Outcome]) -> None:
        """Count attempts, and stop a study whose first tasks all fail the same way."""
        with self._lock:
            self._attempts += len(outcomes)
            tally = self._tallies[study]
            earlier = tally.attempts
            tally.attempts += len(outcomes)
            tally.seconds += sum([outcome.wall_seconds for outcome in outcomes])
            if earlier < _HOPELESS:
                tally.errors |= {o.error and re.sub(r"-?[\d.]+(e-?\d+)?", "#", o.error) for o in outcomes}
            alike = (
                earlier < _HOPELESS <= tally.attempts and len(tally.errors) == 1 and None not in tally.errors
            )
        if alike and not self.db.read(lambda tx: has_result(tx, study)):
            self.hopeless.add(study)
            self.block(
                study,
                f"Stopped early: its first {tally.attempts} attempts all failed with\n  {outcomes[0].error}\n"
                f"`itcq replay {outcomes[0].task_id}` shows the traceback. "
                "Edit the study, or mend the machine and run `itcq retry`.",
            )

    def block(self, study: StudyKey, reason: str) -> None:
        self.blocked[study] = reason
        self.say([f"{study.name} is blocked, and its tasks stay pending. {reason}"])
        self.db.write(lambda tx: set_blocked(tx, study, reason), exclusive=False)

    def say(self, notices: Iterable[str]) -> None:
        """Tell the user, once however many workers have the same to say."""
        for notice in notices:
            if notice not in self._said:
                self._said.add(notice)
                log.warning("%s", notice)
