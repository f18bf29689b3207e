"""Running finished tasks again in fresh processes, and comparing them with what is stored.

This one check finds state kept between tasks, changed data files and changed libraries alike.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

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

_ROUNDING = 1e-8  # Of the largest value that a metric has in the sample.
_QUICK = (
    5.0  # Seconds. A sample that takes less is run a third and a fourth time before it is said to differ.
)

Values = dict[tuple[int, str | None, str | None, str], Value]  # By task's id, method, estimand and metric.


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
    runs: FreshRuns, sample: Sequence[StoredTask], inputs: Collection[str] | None, *, new_rows: bool = False
) -> Replay:
    """`inputs` are the metrics whose differences count, or None if all do.

    A row that is not among the stored results may be one that failed by the machine's fault, so it is a
    difference only with `new_rows`.
    """
    about = runs.description.about
    jobs = [task.job(runs.stored, about.methods) for task in sample]
    stored = _values({task.id: task.results for task in sample}, about.timings)
    rows = {place[:3] for place in stored}
    scale: dict[str, float] = {}
    for (*_, metric), value in stored.items():
        if isinstance(value, float) and math.isfinite(value):
            scale[metric] = max(scale.get(metric, 0), abs(value))

    def run() -> tuple[set[int], Values]:
        outcomes = runs.run(jobs)
        values = _values({number: outcome.results for number, outcome in outcomes.items()}, about.timings)
        return set(outcomes), {
            place: value for place, value in values.items() if new_rows or place[:3] in rows
        }

    def differ(a: Values, b: Values, tasks: set[int]) -> list[tuple[int, str | None, str | None, str]]:
        return [p for p in a | b if p[0] in tasks and not _same(a.get(p), b.get(p), scale.get(p[3], 0))]

    def counts(metric: str) -> bool:
        return inputs is None or metric in inputs

    ran, first = run()
    suspects, unseeded = differ(stored, first, ran), set()
    # An unseeded metric with few values, such as true or false, may well agree twice by chance.
    for again in range(3 if sum(task.seconds for task in sample) < _QUICK else 1):
        if not suspects or (again and not any(counts(metric) for *_, metric in suspects)):
            break
        ran_again, values = run()
        unseeded |= {(method, metric) for _, method, _, metric in differ(first, values, ran & ran_again)}
        suspects = [p for p in suspects if p[0] in ran_again and (p[1], p[3]) not in unseeded]
    differences = [
        Difference(*place, stored.get(place), first.get(place), counts(place[3])) for place in suspects
    ]
    differing = {difference.task_id for difference in differences if difference.counts}
    changed = {
        f"{name} {version}, now {runs.versions[name]}"
        for task in sample
        if task.id in differing
        for name, version in task.versions.items()
        if runs.versions.get(name, version) != version and name != "itcq"
    }
    return Replay(len(ran), differences, sorted({metric for _, metric in unseeded}), sorted(changed))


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


def _values(results: Mapping[int, Sequence[Result]], timings: Collection[str]) -> Values:
    return {
        (task_id, result.method, estimand, metric): value
        for task_id, own in results.items()
        for result in own
        for estimand in [estimand_of(result.metrics)]
        for metric, value in result.metrics.items()
        if metric not in timings and value is not None and not result.error
    }


def _same(a: Value, b: Value, scale: float) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float) and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=_ROUNDING, abs_tol=min(_ROUNDING * scale, 1e-12))
    return a == b
