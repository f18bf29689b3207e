"""From a study's stored results to all that its report says, in no particular format."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pandas as pd

from itcq.errors import ItcqError, StudyError
from itcq.report.groups import Groups
from itcq.report.performance import Performance, metric_means, metrics_table, performance
from itcq.report.projection import Projection, planning_summaries, project, reps_needed
from itcq.report.rows import Rows
from itcq.report.slips import slips
from itcq.report.verdicts import Judge, JudgedFinding
from itcq.store.dossier import Dossier
from itcq.study.findings import Figure, Finding, Table
from itcq.study.rows import Failure
from itcq.study.study import Study

T = TypeVar("T")


@dataclass
class Analysis:
    """`unavailable` says why the study's code could not be used. `errors` has what its functions raised."""

    dossier: Dossier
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
    slips: list[tuple[str, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.dossier.registration.name

    @property
    def about(self) -> dict[str, Any]:
        return self.dossier.registration.snapshot.about

    @property
    def status(self) -> str:
        if self.dossier.registration.snapshot.pilot:
            return "pilot"
        return "provisional" if self.dossier.tasks["pending"] or self.dossier.tasks["running"] else "final"

    @property
    def has_results(self) -> bool:
        return not self.rows.failed.all()

    @property
    def stored(self) -> dict[str, Any] | None:
        """The record that the findings came from, if they were not computed now."""
        return self.dossier.findings if self.unavailable else None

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
    while trace and trace.tb_next and trace.tb_next.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    return Failure.of(error.with_traceback(trace))


def analyse(dossier: Dossier, study: Study | str, *, figures: bool, target_mcse: float) -> Analysis:
    """`study` is the live study, or the reason why there is none."""
    analysis = Analysis(dossier, Rows(dossier))
    if isinstance(study, str):
        analysis.unavailable = study
        stored = analysis.stored["findings"] if analysis.stored else []
        analysis.findings = [JudgedFinding.from_json(finding) for finding in stored]
    else:
        with analysis.attempt("decide"):
            found = _ask(study.decide, "decide", Finding, dossier.results)
            analysis.findings = list(map(Judge(dossier).finding, found))
        with analysis.attempt("tables"):
            analysis.tables = [_flat(table) for table in _ask(study.tables, "tables", Table, dossier.results)]
        if figures and analysis.has_results:
            with analysis.attempt("figures"):
                given = _ask(study.figures, "figures", Figure, dossier.results)
                analysis.figures = [replace(each, caption=str(each.caption or each.id)) for each in given]
    analysis.failures = analysis.rows.failures()
    if analysis.status == "pilot":
        analysis.projection = project(dossier, target_mcse)
    if analysis.has_results:
        try:
            groups = Groups(analysis.rows)
        except ItcqError as error:
            analysis.errors["performance"] = failure(error)
        else:
            _summarise(analysis, groups)
    return analysis


def _summarise(analysis: Analysis, groups: Groups) -> None:
    analysis.slips = slips(groups)
    measured = analysis.performance = performance(groups, analysis.about["reference"])
    if means := metric_means(groups, measured=bool(measured)):
        analysis.metrics = metrics_table(groups, means)
    if analysis.projection:
        summaries = planning_summaries(measured) if measured else {} if analysis.findings else means
        analysis.reps_needed = reps_needed(
            analysis.findings, groups, summaries, analysis.projection.target_mcse
        )


def _ask(
    function: Callable[[pd.DataFrame], Any] | None, name: str, kind: type[T], results: pd.DataFrame
) -> list[T]:
    """What one of the study's functions makes of its own copy of the results."""
    if function is None:
        return []
    answer = function(results.copy())
    items = list(answer) if isinstance(answer, list | tuple | Iterator) else [answer]
    for item in items:
        if not isinstance(item, kind):
            raise StudyError(
                f"`{name}` must return a list of {kind.__name__}s, but gave {type(item).__name__}."
            )
    return items


def _flat(table: Table) -> Table:
    """The table with one text name for each column, and a meaningful index as columns too."""
    frame = pd.DataFrame(table.frame)
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame]
    if len(set(names)) < len(names):
        raise StudyError(f"Table {table.id!r} has two columns of the same name.")
    return replace(table, id=str(table.id), frame=frame.set_axis(names, axis=1), caption=str(table.caption))
