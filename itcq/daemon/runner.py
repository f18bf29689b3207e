"""Running batches in child processes, a process a study, and turning what befalls those into outcomes."""

import signal
import socket
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, NamedTuple, Protocol

import psutil

from itcq.daemon import tree
from itcq.daemon.process import ChildProcess
from itcq.machine import processor_model
from itcq.store.queue import Job, StudyKey
from itcq.store.recording import TRIES, Outcome
from itcq.study.description import Description

HEARTBEAT = 1.0  # seconds: the longest step
_TICK = 0.1  # seconds between looks at a running task
_GAP = 0.5  # seconds; any more between two looks is taken for suspension


class Batch(NamedTuple):
    """Jobs of which none starts after `seconds`, and the studies that the runner has not met before."""

    jobs: Sequence[Job]
    seconds: float
    descriptions: Mapping[StudyKey, Description]


@dataclass
class Step:
    """What happened. A job that is neither among the outcomes nor `held` was not run, and never will be."""

    outcomes: list[Outcome] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    versions: dict[StudyKey, dict[str, str]] = field(default_factory=dict)
    blocked: dict[StudyKey, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    load: float = field(default_factory=lambda: psutil.getloadavg()[0])


class RunnerLost(Exception):
    """The machine that ran the batch is gone. That is not the tasks' fault."""


class Runner(Protocol):
    """Where a worker's tasks run."""

    def machine(self) -> tuple[str, str]:
        """The host's name and its processor's."""

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        """Start a batch or go on with the last, until it ends, overruns or a heartbeat is due.

        The processes of studies that are not `active` are ended.
        """

    def abandon(self) -> None:
        """Kill the task in hand."""

    def signal(self, number: int) -> None:
        """Pass on a stop or continue signal."""

    def close(self) -> None: ...


@dataclass
class _Child:
    process: ChildProcess
    ready: bool = False
    timeout: float | None = None
    memory_limit: int | None = None


class LocalRunner:
    def __init__(self, stop: Event) -> None:
        self._stop = stop
        self._descriptions: dict[StudyKey, Description] = {}
        self._children: dict[StudyKey, _Child] = {}
        self._false_starts: Counter[StudyKey] = Counter()
        self._jobs: list[Job] = []  # the next one last
        self._busy: StudyKey | None = None  # whose child has been sent jobs, and has not said 'end'
        self._deadline = self._looked_at = self._elapsed = 0.0
        self._signalled_at = self._suspended = 0.0

    def machine(self) -> tuple[str, str]:
        return socket.gethostname(), processor_model()

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        until = time.monotonic() + HEARTBEAT
        if batch:
            self._descriptions |= batch.descriptions
            first = {job.study: job.id for job in reversed(batch.jobs)}
            self._jobs = sorted(batch.jobs, key=lambda job: first[job.study])[::-1]
            self._deadline = time.monotonic() + batch.seconds
            self._suspended = 0.0
            until = min(until, self._deadline)
        for study in self._children.keys() - {*active, self._busy, *(job.study for job in self._jobs)}:
            self._children.pop(study).process.close(grace=0.3)
        step = Step()
        while (self._jobs or self._busy) and not self._stop.is_set():
            # The clock is read before the pipe. If it is past the deadline, then whatever the child
            # may still start is the first job without a result.
            now = time.monotonic()
            self._advance(step, max(0, min(_TICK, until - now)))
            if now > self._deadline:
                del self._jobs[:-1]
            if now > until and self._jobs:
                break
        step.held = [job.id for job in self._jobs]
        return step

    def _advance(self, step: Step, timeout: float) -> None:
        study = self._busy or self._jobs[-1].study
        if not self._busy:
            self._start(study)
        child = self._children[study]
        messages = child.process.receive(timeout)
        step.load = psutil.getloadavg()[0]
        for kind, *content in messages:
            if study in self._children:
                self._handle(step, study, kind, content)
        if self._busy and self._jobs:
            self._enforce_limits(step, child)
        if step.outcomes and self._busy and child.process.room:
            # Waking for each of many short tasks would cost about as much as they do.
            ahead = min((len(self._jobs) - 1) / 2, child.process.room) * step.outcomes[-1].wall_seconds
            time.sleep(max(0, min(ahead, _TICK / 2)))

    def _start(self, study: StudyKey) -> None:
        child = self._children.get(study)
        if child and child.ready and child.process.has_ended:  # between batches, so no task is to blame
            self._discard(study)
        if study not in self._children:
            child = self._children[study] = _Child(ChildProcess())
            child.process.send(self._descriptions[study])
        if child and child.ready:
            tasks = [(job.cell, job.rep) for job in reversed(self._jobs) if job.study == study]
            child.process.send(tasks, self._deadline)
            self._busy, self._looked_at, self._elapsed = study, time.monotonic(), 0.0

    def _handle(self, step: Step, study: StudyKey, kind: str, content: list[Any]) -> None:
        child = self._children[study]
        match kind:
            case "result" if content[0] == "memory":
                self._fail(step, "memory", _over_memory(child))
            case "result":
                job = self._jobs.pop()
                outcome = Outcome._make((job.id, job.attempt, *content, step.load))
                if 0 < self._suspended < outcome.wall_seconds:  # or its cell would seem slow ever after
                    outcome = outcome._replace(wall_seconds=outcome.wall_seconds - self._suspended)
                    self._suspended = 0.0
                step.outcomes.append(outcome)
                self._looked_at, self._elapsed = time.monotonic(), 0.0
                if content[0] == "crash":  # of a process such as R, which a new child prepares again, untimed
                    self._discard(study, with_jobs=True)
            case "end":
                self._busy = None
                if time.monotonic() > self._deadline:
                    self._jobs.clear()
            case "ready":
                child.ready, (child.timeout, child.memory_limit) = True, content
                del self._false_starts[study]
            case "versions":
                step.versions[study] = content[0]
            case "notice":
                step.notices.append(content[0])
            case "blocked":
                step.blocked[study] = content[0]
                self._discard(study, with_jobs=True)
            case "died":
                self._stop.wait(_TICK)  # If this worker is being killed too, let that come first.
                self._handle_exit(step, study, content[0])

    def _handle_exit(self, step: Step, study: StudyKey, cause: str) -> None:
        if self._busy and self._jobs and self._jobs[-1].study == study:
            self._fail(step, "crash", f"Crash: the task's process {cause}.")
            return
        self._false_starts[study] += 1
        if self._false_starts[study] >= TRIES["crash"]:
            output = self._children[study].process.output or ""
            step.blocked[study] = f"Its process {cause} while loading or preparing.\n{output}".strip()
        self._discard(study, with_jobs=True)

    def _enforce_limits(self, step: Step, child: _Child) -> None:
        gap = time.monotonic() - self._looked_at
        if gap < _TICK / 2 or self._jobs[-1].study != self._busy:
            return
        self._looked_at += gap
        if not (child.timeout and tree.is_stopped(child.process.pid)):
            self._elapsed += min(gap, _GAP)
        if child.timeout and self._elapsed > child.timeout:
            self._fail(step, "timeout", f"Timeout: the task ran past its timeout of {child.timeout:g} s.")
        elif child.memory_limit and child.process.memory() > child.memory_limit:
            self._fail(step, "memory", _over_memory(child))

    def _fail(self, step: Step, kind: str, error: str) -> None:
        """Blame the task in hand, end its process, and give up the rest of the batch unblamed."""
        job = self._jobs[-1]
        results = [(None, error, self._children[job.study].process.output, {})]  # type: ignore[var-annotated]
        timing = (time.time() - self._elapsed, self._elapsed, None, step.load)
        step.outcomes.append(Outcome(job.id, job.attempt, kind, results, None, *timing))
        self._discard(job.study, with_jobs=True)

    def _discard(self, study: StudyKey, *, with_jobs: bool = False) -> None:
        self._children.pop(study).process.close()
        self._busy = None
        if with_jobs:
            self._jobs.clear()

    def abandon(self) -> None:
        if self._busy:
            self._discard(self._busy)
        self._jobs.clear()

    def signal(self, number: int) -> None:
        if number == signal.SIGCONT:
            self._suspended += time.monotonic() - self._signalled_at
        for child in list(self._children.values()):
            tree.signal_group(child.process.pid, number)
        self._signalled_at = time.monotonic()

    def close(self) -> None:
        self.abandon()
        while self._children:
            child = self._children.popitem()[1]
            child.process.close(grace=0.3 if child.ready else 0)


def _over_memory(child: _Child) -> str:
    return (
        f"Memory: the task's processes grew past max_memory of {(child.memory_limit or 0) / 2**20:,.0f} MB."
    )
