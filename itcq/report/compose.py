"""The order and the words of a report."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from itcq.analysis.analysis import Analysis
from itcq.analysis.verdicts import UNDETERMINED, JudgedFinding, no_conclusion
from itcq.report.amendments import amendment_blocks
from itcq.report.checks import check_line
from itcq.report.document import (
    Block,
    Checks,
    Column,
    Grid,
    Heading,
    Paragraph,
    Picture,
    Verbatim,
)
from itcq.report.figures.checks import checks_figure
from itcq.report.figures.performance import performance_figures
from itcq.report.grids import grid_of
from itcq.report.notices import notices, progress
from itcq.report.protocol import claim_blocks, design_blocks, prose
from itcq.report.provenance import provenance_blocks
from itcq.rounding import (
    count,
    duration,
    elide,
)
from itcq.study.findings import Figure, Table

_DRAWN = 24  # findings of one study whose checks get a figure
_KEY = (
    "MCSE is the Monte Carlo standard error. A near miss or a narrow pass is one that such error could have "
    "caused, as within 2 MCSE of a threshold; that never changes an outcome."
)


def summary(analysis: Analysis) -> Iterator[Block]:
    """The status, the verdict, and all that must stand beside it."""
    status = f"{analysis.status.capitalize()}."
    yield Paragraph(progress(analysis), status, "plain" if analysis.status == "final" else "warning")
    yield _verdict(analysis, "verdict")
    if (registered := analysis.as_registered) and (analysis.findings or registered.findings):
        yield _verdict(registered, "verdict as registered")
        before, now = (sum(each.record.tasks.values()) for each in (registered, analysis))
        text = f"The first verdict has all {now:,} tasks, and the second only the {before:,} registered."
        yield Paragraph(text, tone="note")
    for topic, text in notices(analysis):
        yield Paragraph(text, f"{topic}.", "warning")


def _verdict(analysis: Analysis, title: str) -> Paragraph:
    if analysis.findings:
        verdict = analysis.findings[0]
        if analysis.recalled and analysis.recalled[0] is verdict:
            title = f"stored {title}"
        elif analysis.status in ("pilot", "provisional"):
            title = f"{analysis.status} {title}"
        return Paragraph(verdict.text, f"{title.capitalize()}: {verdict.outcome}.", "verdict")
    if not analysis.has_results:
        text = no_conclusion("no task has a result")
        return Paragraph(text, f"{title.capitalize()}: {UNDETERMINED}.", "verdict")
    if analysis.unavailable or analysis.rule_errors:
        return Paragraph("The study's decision rules could not be applied.", f"No {title}.", "verdict")
    return Paragraph(
        "The study gives no findings, so its results are only described.", f"No {title}.", "verdict"
    )


@dataclass
class Composer:
    """Numbers tables and figures through a whole report. Without `figures` it makes none."""

    figures: bool
    on_screen: bool
    _used: Counter[str] = field(default_factory=Counter)

    def study(self, analysis: Analysis) -> Iterator[Block]:
        title = analysis.about.protocol["title"]
        yield Heading(title or analysis.name, 1)
        if title:
            yield Paragraph(f"Study {analysis.name}", tone="note")
        yield from summary(analysis)
        for error in analysis.rule_errors.values():
            yield Verbatim(error.traceback)
        if analysis.has_started:
            yield from self._findings(analysis)
        protocol = analysis.about.protocol
        yield from _section("The full study", [*self._projection(analysis)])
        yield from _section("Aims", prose(protocol["aims"]))
        yield from _section("Design", [*prose(protocol["design"]), *design_blocks(analysis)])
        yield from _section("Claims", [*claim_blocks(analysis)])
        yield from _section("Estimands", prose(protocol["estimands"]))
        yield from _section("Methods", prose(protocol["methods"]))
        yield from _section("Performance", [*prose(protocol["performance"]), *self._performance(analysis)])
        if analysis.has_started:
            yield from _section("Failures and warnings", [*self._failures(analysis)])
        yield from _section("Amendments and departures from the protocol", [*amendment_blocks(analysis)])
        yield from _section("Provenance", [*provenance_blocks(analysis.record)])

    def _label(self, kind: str) -> str:
        self._used[kind] += 1
        return f"{kind} {self._used[kind]}."

    def _table(self, analysis: Analysis, table: Table | None) -> Iterator[Block]:
        if table is not None and table.frame.size:
            yield grid_of(table, analysis.record.factors, self._label("Table"), on_screen=self.on_screen)

    def _picture(self, analysis: Analysis, figure: Figure | None) -> Iterator[Block]:
        if figure is not None and self.figures:
            name = re.sub(r"\W+", "-", f"{analysis.name}-{figure.id}").strip("-")[:60].lower() or "figure"
            while self._used[name]:
                name += "_"
            self._used[name] += 1
            yield Picture(figure, name, self._label("Figure"))

    def _findings(self, analysis: Analysis) -> Iterator[Block]:
        drawn = analysis.findings[:_DRAWN]
        controls = [finding for finding in analysis.findings if finding.control]
        others = [finding for finding in analysis.findings if not finding.control]
        for heading, findings in (("Findings", others), ("Controls", controls)):
            blocks = [block for each in findings for block in self._finding(analysis, each, each in drawn)]
            if findings and findings[0] is analysis.findings[0]:
                blocks.insert(0, Paragraph(_KEY, tone="note"))
            yield from _section(heading, blocks)

    def _finding(self, analysis: Analysis, finding: JudgedFinding, drawn: bool) -> Iterator[Block]:
        yield Heading(f"{finding.name}: {finding.outcome}", 3)
        yield Paragraph(finding.text)
        if finding.shortfall and finding.outcome != UNDETERMINED:
            yield Paragraph(f"{finding.shortfall}.", "Shortfall.", "warning")
        if lines := [check_line(check) for check in finding.checks]:
            yield Checks(lines)
            simulated = any(check.n_cells for check in finding.checks)
            yield from self._picture(analysis, checks_figure(finding, lines) if drawn and simulated else None)
        registered = analysis.as_registered.findings if analysis.as_registered else []
        if before := next((each for each in registered if each.id == finding.id), None):
            yield Paragraph(before.text, f"As registered: {before.outcome}.")
            if before.checks:
                yield Checks([check_line(check) for check in before.checks])

    def _projection(self, analysis: Analysis) -> Iterator[Block]:
        if not (plan := analysis.projection):
            return
        if math.isnan(plan.cpu_seconds):
            yield Paragraph(
                f"It has {count(plan.tasks, 'task')}. Their cost is not known until one is done here."
            )
            yield from self._table(analysis, analysis.forecasts)
            return
        text = f"Its {count(plan.tasks, 'task')} would take about {duration(plan.cpu_seconds)} of CPU time."
        if plan.least_tasks < plan.most_tasks:
            text += (
                " That number of tasks is what the pilot suggests that the stopping rule will ask for. It "
                f"allows from {plan.least_tasks:,} to {plan.most_tasks:,}."
            )
        if plan.cells_measured < plan.cells:
            text += (
                f" That is rough: the pilot ran {plan.cells_measured:,} of its {count(plan.cells, 'cell')}, "
                "and each of the others is given the cost of the most similar that ran."
            )
        yield Paragraph(text)
        yield from self._table(analysis, analysis.forecasts)
        yield from self._table(analysis, analysis.reps_needed)

    def _performance(self, analysis: Analysis) -> Iterator[Block]:
        if not analysis.has_results:
            if analysis.has_started:
                yield Paragraph("There are no results to describe.")
            return
        if analysis.status != "final":
            yield Paragraph(progress(analysis), f"{analysis.status.capitalize()}.", "note")
        for part, error in analysis.errors.items():
            if part not in analysis.rule_errors:
                yield Paragraph(error, f"The study's {part} could not be made.", "warning")
                yield Verbatim(error.traceback)
        for figure in analysis.figures:
            yield from self._picture(analysis, figure)
        for table in analysis.tables:
            yield from self._table(analysis, table)
        if analysis.performance:
            if analysis.figures or analysis.tables:
                yield Heading("General measures of each method's estimate against its truth", 3)
            for figure in performance_figures(analysis.performance) if self.figures else []:
                yield from self._picture(analysis, figure)
            for table in analysis.performance.tables:
                yield from self._table(analysis, table)
        yield from self._table(analysis, analysis.metrics)

    def _failures(self, analysis: Analysis) -> Iterator[Block]:
        record = analysis.record
        if not analysis.failures:
            yield Paragraph("No task or method has failed.")
        yield from self._table(analysis, analysis.failures)
        if record.retried:
            yield Paragraph(f"{count(record.retried, 'task')} failed at first and succeeded when run again.")
        if record.warnings:
            tasks = Column("tasks", [f"{n:,}" for n in record.warnings.values()], numeric=True, key=True)
            texts = Column("warning", [elide(text, 600) for text in record.warnings])
            yield Grid([tasks, texts], self._label("Table"), "The commonest warnings.")


def _section(title: str, blocks: Sequence[Block]) -> list[Block]:
    return [Heading(title, 2), *blocks] if blocks else []
