"""One worker's loop: exchange results for tasks, and run those."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from itcq.daemon.replay_check import FreshRuns, inputs_of, replay_sample
from itcq.daemon.runner import HEARTBEAT, Batch, Runner, RunnerLost, Step
from itcq.daemon.team import Team
from itcq.errors import Blocked
from itcq.store import samples, stages, workers
from itcq.store.engine.transaction import Transaction
from itcq.store.queue import ClaimRequest, Job, exchange
from itcq.store.results import read_cell_data
from itcq.store.studies import Registration, StudyKey, extensions, is_current, registration
from itcq.study.description import Description
from itcq.study.parts import PER_CELL_REP, CellData
from itcq.study.replay import Replay

_CLAIM = 0.2  # Seconds of work in a claim, which is the most that a crash loses.
_LONGEST_CLAIM = 2.0
_WAIT_SHARE = 0.02  # Claims grow when waiting for the database would take more of the time than this.
_MOST = 5_000  # Tasks in a claim.
_CELL_BYTES = 2**27  # Of cells' data. When the runner holds more, it lets go of all and starts again.
# Seconds. A replay check that would hold up a study's tasks for longer waits for its end.
_LONGEST_HOLD = 600

_Counts = Callable[[str], bool]  # Whether a difference in a metric counts.


class _Stopped(Exception):
    """The worker was told to stop during a replay check."""


class Worker:
    def __init__(self, team: Team, runner: Runner, token: str) -> None:
        self._team, self._db, self.runner, self._token = team, team.db, runner, token
        self.id = 0
        self.idle = False
        self.clock = 0.0  # The database's time at the last heartbeat.
        self._processor = ""
        self._jobs: dict[int, Job] = {}
        self._descriptions: dict[StudyKey, Description] = {}  # Of the studies that the runner has met.
        self._cells_sent: dict[tuple[StudyKey, str], bool] = {}  # Whether each cell's step succeeded.
        self._cell_bytes = 0.0
        self._step = Step()  # The last one. If it is stored twice, the second time changes nothing.
        self._most = 1
        self._waited = 0.0

    def run(self) -> None:
        """Work until the team stops or the runner is lost. Then save, and hand back the rest."""
        try:
            host, self._processor = self.runner.machine()
            self.id = self._db.write(lambda tx: workers.join(tx, self._token, host, self._processor))
            with suppress(_Stopped):
                self._work()
            ending = "stopped"
        except RunnerLost:
            ending = "dead"
        finally:
            self.runner.close()
        if self.id:
            exchange(self._db, self.id, self._step.outcomes, load=self._step.load)
            self._db.write(lambda tx: workers.leave(tx, self.id, ending), exclusive=False)
            self._team.hold(self.id, 0)

    def _work(self) -> None:
        team = self._team
        while not team.stop.is_set():
            batch = self._exchange(self._step)
            team.hold(self.id, len(self._jobs))
            if not self._jobs and (study := team.take_check()):
                self.idle, self._step = False, Step()
                self._check(study)
                continue
            self.idle = not self._jobs
            if self.idle:
                team.work_waits.clear()
                team.someone_idles.set()
                team.work_waits.wait(0 if team.stop.is_set() else HEARTBEAT)
            self._step = step = self.runner.step(batch, team.active)
            if team.stop.is_set():  # The signal that stops this worker may have hit a task too.
                step.outcomes = [each for each in step.outcomes if not any(r.error for r in each.results)]
            self._learn(step)

    def _exchange(self, step: Step) -> Batch | None:
        """Store a step. Returns a new batch, if the last one is over and there is work."""
        seconds = min(max(_CLAIM, self._waited / _WAIT_SHARE), _LONGEST_CLAIM)
        most = 0 if step.held or self._team.checks else self._team.reserve(self.id, self._most)
        started, working = time.monotonic(), time.thread_time()
        request = ClaimRequest(most, seconds, self._team.cost) if most else None
        reply = exchange(self._db, self.id, step.outcomes, step.held, request, step.load)
        waited = time.monotonic() - started - (time.thread_time() - working)
        self._waited += (min(waited, _LONGEST_CLAIM * _WAIT_SHARE * 2) - self._waited) / 5
        self.clock = reply.now
        self._jobs = {number: self._jobs[number] for number in step.held if reply.kept}
        if not reply.kept:
            self.runner.abandon()
        if any(outcome.task_id < 0 for outcome in step.outcomes):
            self._team.work_waits.set()  # A cell's step has ended, so its tasks can start.
        if not reply.jobs:
            return None
        # Growing by steps keeps a wrong estimate, or a study that always fails, from taking many tasks.
        self._most = min(3 * len(reply.jobs) + 1, _MOST)
        return self._batch(reply.jobs, seconds)

    def _batch(self, jobs: list[Job], seconds: float) -> Batch | None:
        """The jobs with what the runner lacks for them. With None, the next exchange hands them back."""
        studies = {job.study for job in jobs}
        new = {}
        for study in studies - self._descriptions.keys():
            if not (stored := self._db.read(partial(_current, study=study))):
                return None
            new[study] = stored.description
        self._descriptions |= new
        # A failed step may be retried, so its failure is not remembered from one batch to the next.
        if forget := self._cell_bytes > _CELL_BYTES or not all(self._cells_sent.values()):
            self._cells_sent, self._cell_bytes = {}, 0
        cell_data = {}
        for study in studies:
            if self._descriptions[study].about.has_per_cell:
                cell_data[study] = self._new_cell_data(study, jobs)
                jobs = [job for job in jobs if job.study != study or self._can_start(job)]
        self._jobs = {job.id: job for job in jobs}
        return Batch(jobs, 2 * seconds, new, cell_data, forget)

    def _can_start(self, job: Job) -> bool:
        return job.task.rep == PER_CELL_REP or (job.study, job.task.cell) in self._cells_sent

    def _new_cell_data(self, study: StudyKey, jobs: list[Job]) -> dict[str, CellData]:
        ids = [job.id for job in jobs if job.study == study and not self._can_start(job)]
        found = self._db.read(lambda tx: read_cell_data(tx, ids, _CELL_BYTES)) if ids else {}
        self._cells_sent |= {(study, key): data.error is None for key, data in found.items()}
        self._cell_bytes += sum(len(data.text or "") for data in found.values())
        return found

    def _learn(self, step: Step) -> None:
        team = self._team
        team.say(step.notices)
        for study, versions in step.versions.items():
            if study not in team.blocked:
                note = partial(workers.note_ready, worker_id=self.id, study=study, versions=versions)
                self._db.write(note, exclusive=False)
        for study, reason in step.blocked.items():
            team.block(study, reason)
        by_study = defaultdict(list)
        for outcome in step.outcomes:
            by_study[self._jobs[outcome.task_id].study].append(outcome)
        for study, outcomes in by_study.items():
            has_failed_cell = not all(self._cells_sent.values())
            team.learn(study, outcomes, may_stop=not has_failed_cell)

    def _check(self, study: StudyKey) -> None:
        """Make the study's replay check, unless another worker is making it."""
        if not self._db.write(lambda tx: stages.claim_check(tx, study, self.id)):
            return
        try:
            replay = self._replay(study)
        except Blocked as error:
            self._team.block(study, str(error))
            self._db.write(lambda tx: stages.release_check(tx, study, self.id), exclusive=False)
        else:
            self._db.write(lambda tx: stages.end_check(tx, study, self.id, replay))
            self._team.say(f"{study.name}: {text}" for _, text in (replay.notices() if replay else ()))
        self._team.someone_idles.set()

    def _replay(self, study: StudyKey) -> Replay | None:
        def read(tx: Transaction) -> tuple[FreshRuns, list[samples.StoredTask], _Counts] | None:
            if not (stored := _current(tx, study)):
                return None
            resumes, last = stages.has_work(tx, study.id), stages.last_replay(tx, study.id)
            failed = bool(last and last.differing)
            sample = samples.sample(tx, stored, self._processor, only_unchecked=not (resumes or failed))
            if not sample or (
                resumes and not failed and sum(task.seconds for task in sample) > _LONGEST_HOLD
            ):
                return None
            cell_data = read_cell_data(tx, [task.id for task in sample], math.inf)
            runs = FreshRuns(self.runner, stored, stored.description, cell_data, self._while_checking)
            # This imports NumPy, so it is left until a metric differs.
            inputs = cache(partial(inputs_of, stored.description, extensions(tx, study.id)))
            return runs, sample, lambda metric: metric in inputs()

        if not (found := self._db.read(read)):
            return None
        self._cells_sent, self._cell_bytes = {}, math.inf  # The runner's cells are replaced by the sample's.
        return replay_sample(*found)

    def _while_checking(self, step: Step) -> None:
        if self._team.stop.is_set():
            raise _Stopped
        self._team.say(step.notices)
        self.clock = exchange(self._db, self.id, load=step.load).now


def _current(tx: Transaction, study: StudyKey) -> Registration | None:
    """The study, unless it has been amended or dropped since."""
    return registration(tx, study.name) if is_current(tx, study) else None
