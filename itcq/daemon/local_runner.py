"""Running batches on this machine, in a child process for each study, and enforcing their limits."""

import re
import signal
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import psutil

from itcq.daemon import tree
from itcq.daemon.process import ChildProcess
from itcq.daemon.runner import HEARTBEAT, Batch, Step
from itcq.daemon.stamps import Stamps, are_current
from itcq.machine import processor_model
from itcq.store.queue import Job
from itcq.store.recording import TRIES, Interruption, Outcome
from itcq.store.studies import StudyKey
from itcq.study.description import Description
from itcq.study.parts import PER_CELL_REP, CellData, Part
from itcq.study.rows import Result

_TICK = 0.1  # Seconds between looks at a running task.
_GAP = 0.5  # Seconds. A longer time between two looks is taken for a suspension.
_SLOW = 0.25  # Seconds without a part, after which the job in hand is taken to be a slow one.
_CONFIRMED = 10  # Once this many kinds of error have proved to be their tasks' own, others are believed.


def without_numbers(error: str) -> str:
    """An error's message as it is in every task that meets it."""
    return re.sub(r"0x[\da-f]+|-?[\d.]+(e[-+]?\d+)?", "#", error)


@dataclass
class _Child:
    process: ChildProcess
    ready: bool = False
    timeout: float | None = None
    memory_limit: int | None = None
    methods: list[str] = field(default_factory=list)
    stamps: Stamps = field(default_factory=dict)  # Of the study's files, when it became ready.
    has_run: bool = False  # Whether a task has ended in it, and so may have left something behind.
    cells: set[str] = field(default_factory=set)  # Those whose data it holds.
    must_forget: bool = False


class LocalRunner:
    def __init__(self, stop: Event) -> None:
        self._stop = stop
        self._descriptions: dict[StudyKey, Description] = {}
        self._cell_data: dict[StudyKey, dict[str, CellData]] = defaultdict(dict)
        self._children: dict[StudyKey, _Child] = {}
        self._false_starts: Counter[StudyKey] = Counter()
        self._rewrites: Counter[StudyKey] = Counter()  # Of the study's files, since a task last ended.
        self._own_errors: dict[StudyKey, set[str]] = defaultdict(set)
        self._jobs: list[Job] = []  # The one in hand is last.
        self._parts: list[Part] = []  # Those of the job in hand that have ended.
        self._busy: StudyKey | None = None  # The study whose child has jobs, and has not said 'end'.
        self._deadline = self._looked_at = self._elapsed = 0.0
        self._signalled_at = self._suspended = 0.0

    def machine(self) -> tuple[str, str]:
        return socket.gethostname(), processor_model()

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        until = time.monotonic() + HEARTBEAT
        if batch:
            self._accept(batch)
            until = min(until, self._deadline)
        for study in self._children.keys() - {*active, self._busy, *(job.study for job in self._jobs)}:
            self._children.pop(study).process.close(grace=0.3)
        step = Step()
        while (self._jobs or self._busy) and not self._stop.is_set():
            now = time.monotonic()
            self._advance(step, max(0, min(_TICK, until - now)))
            # No job starts after the deadline, so those behind a slow one can go back to the queue. While
            # parts keep coming they stay, since R may have finished some whose answers are on their way.
            if now > self._deadline and (not self._busy or self._elapsed > _SLOW):
                del self._jobs[:-1]
            if now > until and self._jobs:
                break
        step.held = [job.id for job in self._jobs]
        return step

    def _accept(self, batch: Batch) -> None:
        self._descriptions |= batch.descriptions
        if batch.forget_cells:
            self._cell_data.clear()
            for child in self._children.values():
                child.cells, child.must_forget = set(), True
        for study, by_cell in batch.cell_data.items():
            self._cell_data[study] |= by_cell
        # Each study's jobs run together, and the studies take turns in the order of their first jobs.
        first = {job.study: job.id for job in reversed(batch.jobs)}
        self._jobs = sorted(batch.jobs, key=lambda job: first[job.study])[::-1]
        self._deadline, self._suspended = time.monotonic() + batch.seconds, 0.0
        for study in first.keys() & self._children.keys() if batch.fresh else ():
            self._discard(study, grace=0.3)

    def _advance(self, step: Step, timeout: float) -> None:
        study = self._busy or self._jobs[-1].study
        if not self._busy:
            self._start(study)
        child = self._children[study]
        messages = child.process.receive(timeout)
        step.load = psutil.getloadavg()[0]
        # A task may read a file at any time. The files are looked at after the messages have come, so a part
        # counts only if none was written before it ended.
        if messages and not are_current(child.stamps):
            self._handle_rewrite(step, study)
            return
        for kind, *content in messages:
            if study in self._children:
                self._handle(step, study, kind, content)
        if self._busy and self._jobs:
            self._enforce_limits(step, child)
        if step.outcomes and self._busy and child.process.room:
            # Waking for each of many short tasks would cost about as much as they do.
            last = step.outcomes[-1]
            ahead = min((len(self._jobs) - 1) / 2, child.process.room / len(last.parts)) * last.wall_seconds
            time.sleep(max(0, min(ahead, _TICK / 2)))

    def _start(self, study: StudyKey) -> None:
        child = self._children.get(study)
        if child and child.ready and child.process.has_ended:
            # It died between batches, so no task is to blame.
            self._discard(study)
        if study not in self._children:
            child = self._children[study] = _Child(ChildProcess())
            child.process.send(self._descriptions[study])
        if child and child.ready:
            tasks = [job.task for job in reversed(self._jobs) if job.study == study]
            known = self._cell_data[study]
            new = {key: known[key] for key in ({task.cell for task in tasks} & known.keys()) - child.cells}
            child.process.send(list(map(tuple, tasks)), self._deadline, new, child.must_forget)
            child.cells, child.must_forget = child.cells | new.keys(), False
            self._busy, self._looked_at, self._elapsed = study, time.monotonic(), 0.0

    def _handle(self, step: Step, study: StudyKey, kind: str, content: list[Any]) -> None:
        child = self._children[study]
        match kind:
            case "part" | "memory" | "crashed" if not self._jobs:  # It is about a job that was handed back.
                self._discard(study)
            case "part":
                ended_at, results, *rest = content
                self._end_part(step, child, Part(list(map(Result._make, results)), *rest), ended_at)
            case "end":
                self._busy = None
                if time.monotonic() > self._deadline:
                    self._jobs.clear()
            case "memory":
                self._interrupt(step, "memory", _over_memory(child))
            case "crashed":  # A process such as R died. A new child prepares it again, untimed.
                self._interrupt(step, "crash", *content)
            case "ready":
                child.timeout, child.memory_limit, child.methods, child.stamps = content
                child.ready = True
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

    def _end_part(self, step: Step, child: _Child, part: Part, ended_at: float) -> None:
        job = self._jobs[-1]
        self._looked_at, self._elapsed = time.monotonic(), 0.0
        if 0 < self._suspended < part.wall_seconds:  # Otherwise its cell would seem slow ever after.
            part, self._suspended = part._replace(wall_seconds=part.wall_seconds - self._suspended), 0.0
        if errors := [result.error for result in part.results if result.error]:
            if self._may_be_inherited(job, child, errors):
                self._discard(job.study)
                return
            if not self._parts:
                part = part._replace(results=_blame_each_method(job, child, part.results))
        self._parts.append(part)
        if not part.remaining:
            started_at = ended_at - sum([each.wall_seconds for each in self._parts])
            step.outcomes.append(Outcome(job.id, job.attempt, self._parts, started_at, step.load))
            self._jobs.pop()
            self._parts, child.has_run = [], True
            self._rewrites.pop(job.study, None)

    def _may_be_inherited(self, job: Job, child: _Child, errors: Iterable[str]) -> bool:
        """Whether an earlier task may have caused an error, so that this one must try a fresh process."""
        data = self._cell_data[job.study].get(job.task.cell)
        if job.task.rep == PER_CELL_REP or (data and data.error):
            return False
        own = self._own_errors[job.study]
        new = set(map(without_numbers, errors)) - own
        if new and len(own) < _CONFIRMED:
            if child.has_run:
                return True
            own |= new
        return False

    def _handle_rewrite(self, step: Step, study: StudyKey) -> None:
        """The next child loads the files again, and refuses them if they differ from those registered."""
        self._rewrites[study] += 1
        if self._rewrites[study] >= TRIES["crash"]:
            step.blocked[study] = "One of its registered files is written again and again while tasks run."
        self._discard(study, with_jobs=True)

    def _handle_exit(self, step: Step, study: StudyKey, cause: str) -> None:
        if self._busy and self._jobs and self._jobs[-1].study == study:
            self._interrupt(step, "crash", f"Crash: the task's process {cause}.")
            return
        self._false_starts[study] += 1
        if self._false_starts[study] >= TRIES["crash"]:
            output = self._children[study].process.output or ""
            step.blocked[study] = f"Its process {cause} while loading or preparing.\n{output}".strip()
        self._discard(study, with_jobs=True)

    def _enforce_limits(self, step: Step, child: _Child) -> None:
        gap, job = time.monotonic() - self._looked_at, self._jobs[-1]
        if gap < _TICK / 2 or job.study != self._busy:
            return
        self._looked_at += gap
        if not (child.timeout and tree.is_stopped(child.process.pid)):
            self._elapsed += min(gap, _GAP)
        if child.timeout and self._elapsed > child.timeout and job.task.rep != PER_CELL_REP:
            self._interrupt(
                step, "timeout", f"Timeout: the task ran past its timeout of {child.timeout:g} s."
            )
        elif child.memory_limit and child.process.memory() > child.memory_limit:
            self._interrupt(step, "memory", _over_memory(child))

    def _interrupt(self, step: Step, kind: str, error: str, details: str | None = None) -> None:
        """Blame the part in hand, end its process, and give up the rest of the batch unblamed."""
        job = self._jobs[-1]
        child = self._children[job.study]
        method, *remaining = self._parts[-1].remaining if self._parts else [None]
        results = _blame_each_method(job, child, [Result(method, error, details or child.process.output, {})])
        interruption = Interruption(kind, Part(results, remaining, self._elapsed))  # type: ignore[arg-type]
        started_at = time.time() - self._elapsed - sum(part.wall_seconds for part in self._parts)
        step.outcomes.append(Outcome(job.id, job.attempt, self._parts, started_at, step.load, interruption))
        self._discard(job.study, with_jobs=True)

    def _discard(self, study: StudyKey, *, with_jobs: bool = False, grace: float = 0) -> None:
        self._children.pop(study).process.close(grace)
        self._busy, self._parts = None, []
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


def _blame_each_method(job: Job, child: _Child, results: Sequence[Result]) -> Sequence[Result]:
    """If `generate` fails in a task that already has some results, only the methods still to run fail."""
    if results[0].method is None and job.task.is_resumed:
        return [results[0]._replace(method=name) for name in job.task.methods_to_run(child.methods)]
    return results


def _over_memory(child: _Child) -> str:
    return (
        f"Memory: the task's processes grew past max_memory of {(child.memory_limit or 0) / 2**20:,.0f} MB."
    )
