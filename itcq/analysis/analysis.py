"""From a study's stored results to all that its report says, in no particular format."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from itcq.analysis.checks.evaluator import Evaluator
from itcq.analysis.groups import Groups
from itcq.analysis.judging import judge_with_code, judge_without_code, reading
from itcq.analysis.mistakes import mistakes
from itcq.analysis.overview import Spread, overview
from itcq.analysis.performance import Performance, metric_means, metrics_table, performance
from itcq.analysis.projection import Projection, forecast_table, planning_summaries, project, reps_needed
from itcq.analysis.quantity import Quantity, chosen
from itcq.analysis.rows import Rows
from itcq.analysis.verdicts import JudgedFinding
from itcq.errors import ItcqError, StudyError
from itcq.runtime.protocol import Runtime
from itcq.store.stored_study import StoredStudy
from itcq.study.description import About
from itcq.study.findings import Figure, Table
from itcq.study.rows import Failure

FEW_ROWS = 24  # A table with no more than these can be taken in whole.
_CALLERS = ("itcq.analysis.", "itcq.report.", "itcq.runtime.")


@dataclass
class Analysis:
    """`unavailable` says why the study's code could not be used. `errors` has what its functions raised.

    `recalled` has the findings that an earlier report stored, and that could not be computed now.
    `as_registered` has the findings without the reps that extensions added, if there are any.
    """

    record: StoredStudy
    rows: Rows
    unavailable: str = ""
    findings: list[JudgedFinding] = field(default_factory=list)
    recalled: list[JudgedFinding] = field(default_factory=list)
    as_registered: "Analysis | None" = None
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    errors: dict[str, Failure] = field(default_factory=dict)
    groups: Groups | None = None
    performance: Performance | None = None
    overview: list[Spread] = field(default_factory=list)
    to_draw: list[Quantity] = field(default_factory=list)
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
        record = self.record
        if record.replay and record.replay.is_irreproducible:
            return "irreproducible"
        if record.registration.description.pilot:
            return "pilot"
        unfinished = record.tasks["pending"] or record.tasks["running"] or record.more_may_come
        return "provisional" if unfinished else "final"

    @property
    def has_started(self) -> bool:
        """Whether any task has ended. Until then, a report is the study's registration."""
        return not self.record.results.empty

    @property
    def has_results(self) -> bool:
        return not self.rows.failed.all()

    @property
    def measures(self) -> pd.DataFrame:
        """The performance table, as a study's own functions get it."""
        return self.performance.table.frame if self.performance else pd.DataFrame()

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

    @property
    def to_store(self) -> dict[str, Any]:
        """What the database keeps for readers who lack the code."""
        registered = self.as_registered and self.as_registered.to_store
        return {"findings": self.findings, "tasks": self.record.tasks, "as_registered": registered}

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


def analyse(
    record: StoredStudy,
    runtime: Runtime | str,
    *,
    figures: bool,
    target_mcse: float,
    measures: Sequence[str] = (),
) -> Analysis:
    """`runtime` is the loaded study, or the reason why there is none.

    `measures` names what the overview and the general figures show, in place of the usual ones.
    """
    analysis, evaluator = _judged(record, runtime)
    groups = analysis.groups
    analysis.failures = analysis.rows.failures()
    if not isinstance(runtime, str):
        _ask_for_displays(analysis, runtime, evaluator, figures=figures)
    if registered := record.as_registered():
        stored = record.findings and {**record.findings, **record.findings["as_registered"]}
        analysis.as_registered, _ = _judged(replace(registered, findings=stored), runtime)
    if evaluator.planned:
        analysis.projection = project(record, evaluator.planned, evaluator.planned_reps, target_mcse)
        analysis.forecasts = forecast_table(analysis.findings)
    analysis.mistakes = mistakes(analysis.rows, groups, analysis.performance)
    if groups:
        _summarise(analysis, groups)
        _survey(analysis, groups, evaluator, measures)
    return analysis


def measured(record: StoredStudy) -> Analysis:
    """An analysis as far as its performance measures, which need none of the study's code."""
    analysis = Analysis(record, Rows(record))
    if analysis.has_results:
        try:
            analysis.groups = Groups(analysis.rows)
        except ItcqError as error:
            analysis.errors["performance"] = failure(error)
        else:
            analysis.performance = performance(analysis.groups)
    return analysis


def _judged(record: StoredStudy, runtime: Runtime | str) -> tuple[Analysis, Evaluator]:
    """An analysis as far as its findings."""
    analysis = measured(record)
    evaluator = Evaluator(record, analysis.rows, analysis.groups, analysis.performance)
    if isinstance(runtime, str):
        analysis.unavailable = runtime
        judge_without_code(analysis, evaluator)
    else:
        judge_with_code(analysis, runtime, evaluator)
    if analysis.status == "irreproducible":
        analysis.findings = [each.withdrawn("the results cannot be reproduced") for each in analysis.findings]
    return analysis, evaluator


def _ask_for_displays(analysis: Analysis, runtime: Runtime, evaluator: Evaluator, *, figures: bool) -> None:
    with analysis.attempt("tables"), reading(evaluator):
        analysis.tables = [_flat(table) for table in runtime.tables(evaluator.results, analysis.measures)]
    if figures and analysis.has_results:
        with analysis.attempt("figures"), reading(evaluator):
            given = runtime.figures(evaluator.results)
            analysis.figures = [replace(each, caption=str(each.caption or each.id)) for each in given]


def _summarise(analysis: Analysis, groups: Groups) -> None:
    general = analysis.performance
    if means := metric_means(groups, measured=bool(general)):
        analysis.metrics = metrics_table(groups, means)
    if analysis.projection:
        summaries = planning_summaries(general) if general else {} if analysis.findings else means
        analysis.reps_needed = reps_needed(
            analysis.findings, groups, summaries, analysis.projection.target_mcse
        )


def _survey(analysis: Analysis, groups: Groups, evaluator: Evaluator, measures: Sequence[str]) -> None:
    """Sum up the measures across the cells, and choose those to draw."""
    surveyed, drawn = list(measures), list(measures)
    if not measures and analysis.performance:
        inputs = analysis.performance.inputs
        surveyed = ["bias", "empirical_se", "coverage", *(["power"] if inputs.has_test.any() else [])]
        drawn = ["bias", "coverage"] if inputs.usable.any() else ["power"]
    elif not measures and analysis.metrics and len(groups) > FEW_ROWS and not analysis.tables:
        surveyed = [name for name in analysis.rows.metrics if f"{name}_mcse" in analysis.metrics.frame][:4]
    level = analysis.about.level
    analysis.overview = overview(groups, chosen(evaluator.quantities, surveyed, level))
    analysis.to_draw = chosen(evaluator.quantities, drawn, level)


def _flat(table: Table) -> Table:
    """The table with one text name for each column, and a meaningful index as columns too."""
    frame = pd.DataFrame(table.frame)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame]
    if len(set(names)) < len(names):
        raise StudyError(f"Table {table.id!r} has two columns of the same name.")
    return replace(table, id=str(table.id), frame=frame.set_axis(names, axis=1), caption=str(table.caption))
