"""From a study's stored results to all that its report says, in no particular format."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from itcq.analysis.checks.evaluator import Evaluator
from itcq.analysis.checks.judge import Judge
from itcq.analysis.groups import Groups
from itcq.analysis.mistakes import mistakes
from itcq.analysis.performance import Performance, metric_means, metrics_table, performance
from itcq.analysis.projection import Projection, forecast_table, planning_summaries, project, reps_needed
from itcq.analysis.rows import Rows
from itcq.analysis.verdicts import JudgedFinding
from itcq.errors import ItcqError, StudyError
from itcq.runtime.protocol import Runtime
from itcq.store.stored_study import StoredStudy
from itcq.study.claims import holds_function, restore_claim
from itcq.study.description import About
from itcq.study.findings import Figure, Table, reader
from itcq.study.rows import Failure

_CALLERS = ("itcq.analysis.", "itcq.report.", "itcq.runtime.")


@dataclass
class Analysis:
    """`unavailable` says why the study's code could not be used. `errors` has what its functions raised.

    `recalled` has the findings that an earlier report stored, and that could not be computed now.
    """

    record: StoredStudy
    rows: Rows
    unavailable: str = ""
    findings: list[JudgedFinding] = field(default_factory=list)
    recalled: list[JudgedFinding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    errors: dict[str, Failure] = field(default_factory=dict)
    performance: Performance | None = None
    metrics: Table | None = None
    failures: Table | None = None
    projection: Projection | None = None
    forecasts: Table | None = None
    reps_needed: Table | None = None
    mistakes: list[tuple[str, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.record.registration.name

    @property
    def about(self) -> About:
        return self.record.registration.description.about

    @property
    def status(self) -> str:
        if self.record.registration.description.pilot:
            return "pilot"
        return "provisional" if self.record.tasks["pending"] or self.record.tasks["running"] else "final"

    @property
    def has_started(self) -> bool:
        """Whether any task has ended. Until then, a report is the study's registration."""
        return not self.record.results.empty

    @property
    def has_results(self) -> bool:
        return not self.rows.failed.all()

    @property
    def stored(self) -> dict[str, Any] | None:
        """The record that the recalled findings came from."""
        return self.record.findings if self.recalled else None

    @property
    def rule_errors(self) -> dict[str, Failure]:
        """What `decide`, or a function in a claim, raised."""
        return {
            part: error
            for part, error in self.errors.items()
            if part == "decide" or part.startswith("claim ")
        }

    @contextmanager
    def attempt(self, part: str) -> Iterator[None]:
        """Let one part fail alone. Without results a study's functions are expected to."""
        try:
            with warnings.catch_warnings():
                if self.status != "final" or not self.has_results:
                    warnings.simplefilter("ignore", RuntimeWarning)  # The mean of no reps, and the like.
                yield
        except (Exception, SystemExit) as error:
            if self.has_results:
                self.errors[part] = failure(error)


def failure(error: BaseException) -> Failure:
    """An error with its traceback, less the frames of the report that led to the study's code."""
    trace = error.__traceback__
    while (
        trace and trace.tb_next and trace.tb_next.tb_frame.f_globals.get("__name__", "").startswith(_CALLERS)
    ):
        trace = trace.tb_next
    return Failure.of(error.with_traceback(trace))


def analyse(record: StoredStudy, runtime: Runtime | str, *, figures: bool, target_mcse: float) -> Analysis:
    """`runtime` is the loaded study, or the reason why there is none."""
    analysis, groups, evaluator = _judged(record, runtime)
    analysis.failures = analysis.rows.failures()
    if not isinstance(runtime, str):
        _ask_for_displays(analysis, runtime, evaluator, figures=figures)
    if analysis.status == "pilot":
        analysis.projection = project(record, target_mcse)
        analysis.forecasts = forecast_table(analysis.findings)
    analysis.mistakes = mistakes(analysis.rows, groups, analysis.performance)
    if groups:
        _summarise(analysis, groups)
    return analysis


def _judged(record: StoredStudy, runtime: Runtime | str) -> tuple[Analysis, Groups | None, Evaluator]:
    """An analysis as far as its performance measures and its findings."""
    analysis, groups = Analysis(record, Rows(record)), None
    if analysis.has_results:
        try:
            groups = Groups(analysis.rows)
        except ItcqError as error:
            analysis.errors["performance"] = failure(error)
        else:
            analysis.performance = performance(groups)
    evaluator = Evaluator(record, analysis.rows, groups, analysis.performance)
    if isinstance(runtime, str):
        analysis.unavailable = runtime
        _judge_without_code(analysis, Judge(evaluator))
    else:
        _judge(analysis, runtime, evaluator)
    return analysis, groups, evaluator


def _judge(analysis: Analysis, runtime: Runtime, evaluator: Evaluator) -> None:
    judge = Judge(evaluator)
    for claim in runtime.study.claims:
        finding = JudgedFinding.undetermined(claim, "a function in its checks raised an error")
        with analysis.attempt(f"claim {claim.id}"):
            finding = judge.claim(claim)
        analysis.findings.append(finding)
    with analysis.attempt("decide"), _reading(evaluator):
        analysis.findings += list(map(judge.finding, runtime.decide(evaluator.results, _measures(analysis))))


def _judge_without_code(analysis: Analysis, judge: Judge) -> None:
    """A claim that holds no function needs no code. For the rest there is what the last report stored."""
    stored = [JudgedFinding.from_json(each) for each in (analysis.record.findings or {}).get("findings", [])]
    claims = analysis.about.claims
    # A report stores its claims first. One from before an amendment to them has nothing to say now.
    if [finding.id for finding in stored[: len(claims)]] != [claim["id"] for claim in claims]:
        stored = []
    for number, described in enumerate(claims):
        claim = restore_claim(described)
        if not holds_function(described):
            analysis.findings.append(judge.claim(claim))
        elif stored:
            analysis.findings.append(stored[number])
            analysis.recalled.append(stored[number])
        else:
            analysis.findings.append(JudgedFinding.undetermined(claim, "its checks need the study's code"))
    analysis.findings += stored[len(claims) :]
    analysis.recalled += stored[len(claims) :]


@contextmanager
def _reading(evaluator: Evaluator) -> Iterator[None]:
    """Inside the block, the study's code can read the result of a check that says what to compute."""
    token = reader.set(lambda check: evaluator.evidence(check).reading)
    try:
        yield
    finally:
        reader.reset(token)


def _measures(analysis: Analysis) -> pd.DataFrame:
    return analysis.performance.table.frame if analysis.performance else pd.DataFrame()


def _ask_for_displays(analysis: Analysis, runtime: Runtime, evaluator: Evaluator, *, figures: bool) -> None:
    with analysis.attempt("tables"), _reading(evaluator):
        analysis.tables = [_flat(table) for table in runtime.tables(evaluator.results, _measures(analysis))]
    if figures and analysis.has_results:
        with analysis.attempt("figures"), _reading(evaluator):
            given = runtime.figures(evaluator.results)
            analysis.figures = [replace(each, caption=str(each.caption or each.id)) for each in given]


def _summarise(analysis: Analysis, groups: Groups) -> None:
    measured = analysis.performance
    if means := metric_means(groups, measured=bool(measured)):
        analysis.metrics = metrics_table(groups, means)
    if analysis.projection:
        summaries = planning_summaries(measured) if measured else {} if analysis.findings else means
        analysis.reps_needed = reps_needed(
            analysis.findings, groups, summaries, analysis.projection.target_mcse
        )


def _flat(table: Table) -> Table:
    """The table with one text name for each column, and a meaningful index as columns too."""
    frame = pd.DataFrame(table.frame)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame]
    if len(set(names)) < len(names):
        raise StudyError(f"Table {table.id!r} has two columns of the same name.")
    return replace(table, id=str(table.id), frame=frame.set_axis(names, axis=1), caption=str(table.caption))
