"""From a study's stored results to all that its report says, in no particular format."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from itcq.analysis.groups import Groups
from itcq.analysis.mistakes import mistakes
from itcq.analysis.performance import Performance, metric_means, metrics_table, performance
from itcq.analysis.projection import Projection, planning_summaries, project, reps_needed
from itcq.analysis.rows import Rows
from itcq.analysis.verdicts import Judge, JudgedFinding
from itcq.errors import ItcqError, StudyError
from itcq.runtime.protocol import Runtime
from itcq.store.stored_study import StoredStudy
from itcq.study.description import About
from itcq.study.findings import Figure, Table
from itcq.study.rows import Failure

_CALLERS = ("itcq.analysis.", "itcq.report.", "itcq.runtime.")


@dataclass
class Analysis:
    """`unavailable` says why the study's code could not be used. `errors` has what its functions raised."""

    record: StoredStudy
    rows: Rows
    unavailable: str = ""
    findings: list[JudgedFinding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    errors: dict[str, Failure] = field(default_factory=dict)
    performance: Performance | None = None
    metrics: Table | None = None
    failures: Table | None = None
    projection: Projection | None = None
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
    def has_results(self) -> bool:
        return not self.rows.failed.all()

    @property
    def stored(self) -> dict[str, Any] | None:
        """The record that the findings came from, if they were not computed now."""
        return self.record.findings if self.unavailable else None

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
    analysis = Analysis(record, Rows(record))
    analysis.failures = analysis.rows.failures()
    groups = None
    if analysis.has_results:
        try:
            groups = Groups(analysis.rows)
        except ItcqError as error:
            analysis.errors["performance"] = failure(error)
        else:
            analysis.performance = performance(groups)
    if isinstance(runtime, str):
        analysis.unavailable = runtime
        stored = analysis.stored["findings"] if analysis.stored else []
        analysis.findings = [JudgedFinding.from_json(finding) for finding in stored]
    else:
        _ask_study(analysis, runtime, figures=figures)
    if analysis.status == "pilot":
        analysis.projection = project(record, target_mcse)
    analysis.mistakes = mistakes(analysis.rows, groups, analysis.performance)
    if groups:
        _summarise(analysis, groups)
    return analysis


def _ask_study(analysis: Analysis, runtime: Runtime, *, figures: bool) -> None:
    results = analysis.record.results
    measures = analysis.performance.table.frame if analysis.performance else pd.DataFrame()
    with analysis.attempt("decide"):
        analysis.findings = list(map(Judge(analysis.record).finding, runtime.decide(results, measures)))
    with analysis.attempt("tables"):
        analysis.tables = [_flat(table) for table in runtime.tables(results, measures)]
    if figures and analysis.has_results:
        with analysis.attempt("figures"):
            given = runtime.figures(results)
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
