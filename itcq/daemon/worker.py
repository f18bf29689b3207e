"""One worker's loop: exchange results for tasks, and run those."""

import time
from collections import defaultdict
from functools import partial

from itcq.daemon.runner import HEARTBEAT, Batch, Runner, RunnerLost, Step
from itcq.daemon.team import Team
from itcq.errors import ItcqError
from itcq.store import workers
from itcq.store.queue import ClaimRequest, Job, StudyKey, exchange
from itcq.store.studies import registration

_CLAIM = 0.2  # seconds of work: the most that a crash loses
_LONGEST_CLAIM = 2.0
_WAIT_SHARE = 0.02  # Claims grow when waiting for the database would take more of the time than this.
_MOST = 5_000  # tasks in a claim


class Worker:
    def __init__(self, team: Team, runner: Runner, token: str) -> None:
        self._team, self._db, self.runner, self._token = team, team.db, runner, token
        self.id = 0
        self.idle = False
        self.clock = 0.0  # the database's time at the last heartbeat
        self._jobs: dict[int, Job] = {}
        self._met: set[StudyKey] = set()
        self._step = Step()  # Storing one twice is harmless.
        self._most = 1
        self._waited = 0.0

    def run(self) -> None:
        """Work until the team stops or the runner is lost. Then save, and hand back the rest."""
        try:
            host, processor = self.runner.machine()
            self.id = self._db.write(lambda tx: workers.join(tx, self._token, host, processor))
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
            self.idle = not self._jobs
            if self.idle:
                team.work_waits.clear()
                team.someone_idles.set()
                team.work_waits.wait(0 if team.stop.is_set() else HEARTBEAT)
            self._step = step = self.runner.step(batch, team.active)
            if team.stop.is_set():  # The signal that stops this worker may have hit a task too.
                step.outcomes = [outcome for outcome in step.outcomes if not outcome.kind]
            self._learn(step)

    def _exchange(self, step: Step) -> Batch | None:
        """Store a step. Returns a new batch, if the last one is over and there is work."""
        seconds = min(max(_CLAIM, self._waited / _WAIT_SHARE), _LONGEST_CLAIM)
        most = 0 if step.held else self._team.reserve(self.id, self._most)
        started, working = time.monotonic(), time.thread_time()
        request = ClaimRequest(most, seconds, self._team.cost) if most else None
        reply = exchange(self._db, self.id, step.outcomes, step.held, request, step.load)
        waited = time.monotonic() - started - (time.thread_time() - working)
        self._waited += (min(waited, _LONGEST_CLAIM * _WAIT_SHARE * 2) - self._waited) / 5
        self.clock = reply.now
        self._jobs = {number: self._jobs[number] for number in step.held if reply.kept}
        if not reply.kept:
            self.runner.abandon()
        if not reply.jobs:
            return None
        # Growing by steps keeps a wrong estimate, or a study that always fails, from taking many tasks.
        self._most = min(3 * len(reply.jobs) + 1, _MOST)
        return self._batch(reply.jobs, seconds)

    def _batch(self, jobs: list[Job], seconds: float) -> Batch | None:
        descriptions = {}
        for study in {job.study for job in jobs} - self._met:
            try:
                stored = self._db.read(partial(registration, name=study.name))
            except ItcqError:  # dropped since the claim
                return None
            if stored.version_id != study.version_id:
                return None
            descriptions[study] = stored.description
        self._met |= descriptions.keys()
        self._jobs = {job.id: job for job in jobs}
        return Batch(jobs, 2 * seconds, descriptions)

    def _learn(self, step: Step) -> None:
        team = self._team
        team.say(step.notices)
        for study, versions in step.versions.items():
            if study not in team.blocked:
                note = partial(workers.note_ready, worker=self.id, study=study, versions=versions)
                self._db.write(note, exclusive=False)
        for study, reason in step.blocked.items():
            team.block(study, reason)
        by_study = defaultdict(list)
        for outcome in step.outcomes:
            by_study[self._jobs[outcome.task_id].study].append(outcome)
        for study, outcomes in by_study.items():
            team.learn(study, outcomes)
