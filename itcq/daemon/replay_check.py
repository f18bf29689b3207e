"""Running finished tasks again in fresh processes, and comparing them with what is stored.

This one check finds state kept between tasks, changed data files and changed libraries alike.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from itcq.daemon.runner import Batch, Runner, Step
from itcq.errors import Blocked
from itcq.store.queue import Job
from itcq.store.recording import Outcome
from itcq.store.samples import StoredTask
from itcq.store.studies import Registration
from itcq.study.description import Description
from itcq.study.parts import CellData
from itcq.study.replay import Difference, Replay
from itcq.study.rows import Result, estimand_of
from itcq.study.until import Extension, Until
from itcq.study.values import Value

_ROUNDING = 1e-8  # Values that differ by less than this share of themselves are the same,
_ZERO = 1e-13  # and so are those that differ by less than this, as a sum that should be 0 may.
# Seconds. A sample that takes less is run a third and a fourth time before it is said to differ.
_QUICK = 5.0


class Place(NamedTuple):
    task_id: int
    method: str | None
    estimand: str | None
    metric: str


class Run:
    """The results of some tasks, by their ids. A missing value or a timing has no place in `values`."""

    def __init__(self, results: Mapping[int, Sequence[Result]], timings: Collection[str]) -> None:
        self.tasks = set(results)
        self.errors = {(number, each.method): each.error for number, own in results.items() for each in own}
        self.values = {
            Place(number, result.method, estimand_of(result.metrics), metric): value
            for number, own in results.items()
            for result in own
            for metric, value in result.metrics.items()
            if metric not in timings and value is not None and not result.error
        }

    def differences(self, other: "Run") -> list[Place]:
        """In the tasks that both have."""
        both = self.tasks & other.tasks
        places = [place for place in self.values | other.values if place.task_id in both]
        return [place for place in places if not _same(self.values.get(place), other.values.get(place))]

    def error_at(self, place: Place) -> str | None:
        return self.errors.get((place.task_id, place.method)) or self.errors.get((place.task_id, None))


@dataclass
class FreshRuns:
    """Runs jobs of one study in a new process each time. `on_step` is called at least once a second."""

    runner: Runner
    stored: Registration
    description: Description  # The code to run, which for an amendment is not yet that of `stored`.
    cell_data: Mapping[str, CellData]
    on_step: Callable[[Step], None]
    versions: dict[str, str] = field(default_factory=dict)  # Of the libraries in the last run.
    data_hashes: dict[int, set[int]] = field(default_factory=dict)  # Of each job's data, in every run.

    def run(self, jobs: Sequence[Job]) -> dict[int, Outcome]:
        """By job's id. One that crashes or passes a limit is left out. Raises `Blocked` if none can run."""
        key = self.stored.key
        outcomes: dict[int, Outcome] = {}
        while left := [job for job in jobs if job.id not in outcomes]:
            batch: Batch | None = Batch(
                left, math.inf, {key: self.description}, {key: self.cell_data}, True, True
            )
            while True:
                step, batch = self.runner.step(batch, [key]), None
                outcomes |= {outcome.task_id: outcome for outcome in step.outcomes}
                self.versions = step.versions.get(key, self.versions)
                self.on_step(step)
                if key in step.blocked:
                    raise Blocked(step.blocked[key])
                if not step.held:
                    break
        for number, outcome in outcomes.items():
            if outcome.parts and (found := outcome.parts[0].data_hash) is not None:
                self.data_hashes.setdefault(number, set()).add(found)
        return {number: outcome for number, outcome in outcomes.items() if not outcome.interruption}


def replay_sample(
    runs: FreshRuns, sample: Sequence[StoredTask], counts: Callable[[str], bool], *, new_rows: bool = False
) -> Replay:
    """`counts` says whether a difference in a metric counts.

    A row that is not among the stored results may be one that failed by the machine's fault, so it is a
    difference only with `new_rows`.
    """
    about = runs.description.about
    jobs = [task.job(runs.stored, about.methods) for task in sample]

    def run() -> Run:
        return Run({number: outcome.results for number, outcome in runs.run(jobs).items()}, about.timings)

    stored, first = Run({task.id: task.results for task in sample}, about.timings), run()
    rows = {(place.task_id, place.method, place.estimand) for place in stored.values}
    suspects = [p for p in stored.differences(first) if new_rows or (p.task_id, p.method, p.estimand) in rows]
    unseeded: set[tuple[str | None, str]] = set()  # Methods and their metrics.
    # An unseeded metric with few values, such as true or false, may well agree twice by chance.
    for earlier in range(3 if sum(task.seconds for task in sample) < _QUICK else 1):
        if not suspects or (earlier and not any(counts(place.metric) for place in suspects)):
            break
        again = run()
        unseeded |= {(place.method, place.metric) for place in first.differences(again)}
        # If a method's estimate is unseeded, so is whatever it derives from that, however stable it looks.
        random_methods = {method for method, metric in unseeded if metric == "estimate"}
        suspects = [
            place
            for place in suspects
            if place.task_id in again.tasks
            if (place.method, place.metric) not in unseeded and place.method not in random_methods
        ]
    differences = [
        Difference(*p, stored.values.get(p), first.values.get(p), counts(p.metric), first.error_at(p))
        for p in suspects
    ]
    differing = {difference.task_id for difference in differences if difference.counts}
    changed = {
        f"{name} {version}, now {runs.versions[name]}"
        for task in sample
        if task.id in differing
        for name, version in task.versions.items()
        if runs.versions.get(name, version) != version and name != "itcq"
    }
    return Replay(len(first.tasks), differences, sorted({metric for _, metric in unseeded}), sorted(changed))


def inputs_of(description: Description, extensions: Sequence[Extension]) -> set[str]:
    """The metrics that a performance measure, a check or a stopping rule may read."""
    from itcq.stats.names import input_metrics
    from itcq.study.claims import claimed_metrics

    about = description.about
    rules = [*description.design.until.values(), *(extension.repeats for extension in extensions)]
    return {
        *input_metrics(about.edition),
        *claimed_metrics(about.claims),
        *(about.fingerprints.rule_words if about.fingerprints else ()),
        *(rule.of for rule in rules if isinstance(rule, Until)),
    }


def _same(a: Value, b: Value) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float) and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=_ROUNDING, abs_tol=_ZERO)
    return a == b
