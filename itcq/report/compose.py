"""The order and the words of a report."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from itcq.analysis.analysis import FEW_ROWS, Analysis
from itcq.analysis.verdicts import UNDETERMINED, JudgedFinding
from itcq.report.amendments import amendment_blocks
from itcq.report.checks import check_line, where_met, where_shown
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
from itcq.report.figures.shares import shares_figures
from itcq.report.grids import BROWSER, PAGE, Room, grid_of
from itcq.report.notices import progress
from itcq.report.opening import summary
from itcq.report.overview import shares_grid, spread_grid
from itcq.report.protocol import claim_blocks, design_blocks, prose
from itcq.report.provenance import provenance_blocks
from itcq.rounding import (
    count,
    duration,
    elide,
)
from itcq.study.findings import Figure, Table
from itcq.study.rows import Failure

_DRAWN = 24  # findings of one study whose checks get a figure
_ROOM = {"html": BROWSER, "text": Room(100)}
_FAILURES = 5  # rows of a long table of failures that text shows
_KEY = (
    "MCSE is the Monte Carlo standard error. A near miss or a narrow pass is one that such error could have "
    "caused, as within 2 MCSE of a threshold; that never changes an outcome."
)


@dataclass
class Composer:
    """Numbers tables and figures through a whole report. Without `figures` it makes none.

    `loops` has the factors that figures nest outermost.
    """

    format: str
    figures: bool
    loops: Sequence[str] = ()
    _used: Counter[str] = field(default_factory=Counter)

    def study(self, analysis: Analysis) -> Iterator[Block]:
        title = analysis.about.protocol["title"]
        yield Heading(title or analysis.name, 1)
        if title:
            yield Paragraph(f"Study {analysis.name}", tone="note")
        yield from summary(analysis)
        for error in analysis.rule_errors.values():
            yield from _traceback(error)
        yield from _section("Across the cells", [*self._overview(analysis)])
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

    def _numbered(self, grid: Grid) -> Grid:
        return replace(grid, label=self._label("Table"))

    def _table(
        self, analysis: Analysis, table: Table | None, sortable_from: int = FEW_ROWS
    ) -> Iterator[Block]:
        if table is not None and table.frame.size:
            grid = grid_of(table, analysis.record.factors, _ROOM.get(self.format, PAGE))
            yield replace(self._numbered(grid), sortable=len(grid) >= sortable_from)

    def _overview(self, analysis: Analysis) -> Iterator[Block]:
        spreads = analysis.overview[: FEW_ROWS if self.format == "text" else PAGE.rows]
        if not spreads:
            return
        grid = self._numbered(spread_grid(spreads, len(analysis.record.cells)))
        yield replace(grid, sortable=len(grid) >= FEW_ROWS)
        if varying := [spread for spread in spreads if spread.shares]:
            yield self._numbered(shares_grid(varying))
            for figure in shares_figures(varying) if self.figures else []:
                yield from self._picture(analysis, figure)
        else:
            text = "None of these shows clear variation between cells, beyond Monte Carlo error."
            if any(spread.cells_unknown for spread in spreads):
                text += " Cells with few reps may hide some."
            yield Paragraph(text)
        if more := len(analysis.overview) - len(spreads):
            whole = "-o report.html" if len(analysis.overview) <= PAGE.rows else "--format json"
            yield Paragraph(f"{whole} has {count(more, 'more row')}, for the other measures and estimands.")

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
        if met := where_met(finding):
            yield Paragraph(met)
        if finding.shortfall and finding.outcome != UNDETERMINED:
            yield Paragraph(f"{finding.shortfall}.", "Shortfall.", "warning")
        if lines := [check_line(check) for check in finding.checks]:
            if note := where_shown(finding):
                yield Paragraph(note, tone="note")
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
                yield from _traceback(error)
        for figure in analysis.figures:
            yield from self._picture(analysis, figure)
        for table in analysis.tables:
            yield from self._table(analysis, table)
        if analysis.performance and (analysis.figures or analysis.tables):
            yield Heading("General measures of each method's estimate against its truth", 3)
        for figure in performance_figures(analysis, self.loops) if self.figures else []:
            yield from self._picture(analysis, figure)
        yield from self._tables_by_cell(analysis)

    def _tables_by_cell(self, analysis: Analysis) -> Iterator[Block]:
        """Text leaves out the long ones: their first rows would say nothing of the rest."""
        tables = analysis.performance.tables if analysis.performance else []
        if analysis.metrics:
            tables.append(analysis.metrics)
        left_out = []
        for table in tables:
            if self.format == "text" and len(table.frame) > FEW_ROWS:
                left_out.append(f"{table.id} ({count(len(table.frame), 'row')})")
            else:
                yield from self._table(analysis, table, sortable_from=2)
        if left_out:
            yield Paragraph(
                f"Too long for text: {', '.join(left_out)}. `itcq report -o report.html` has tables that can "
                "be sorted and filtered, and `--format json` has every row. `itcq table` gives any part or "
                "average, as with `--by method` or `--where FACTOR=LEVEL`."
            )

    def _failures(self, analysis: Analysis) -> Iterator[Block]:
        record = analysis.record
        if not analysis.failures:
            yield Paragraph("No task or method has failed.")
        elif self.format == "text" and len(analysis.failures.frame) > FEW_ROWS:
            frame = analysis.failures.frame.sort_values("n_failed", ascending=False, kind="stable")
            worst = Table("failures", frame, f"{analysis.failures.caption} Those with most come first.")
            yield self._numbered(grid_of(worst, record.factors, Room(_FAILURES)))
        else:
            yield from self._table(analysis, analysis.failures)
        if record.retried:
            yield Paragraph(f"{count(record.retried, 'task')} failed at first and succeeded when run again.")
        if record.warnings:
            tasks = Column("tasks", [f"{n:,}" for n in record.warnings.values()], numeric=True, key=True)
            texts = Column("warning", [elide(text, 600) for text in record.warnings])
            yield Grid([tasks, texts], self._label("Table"), "The commonest warnings.")


def _traceback(error: Failure) -> Iterator[Block]:
    """One without frames, as from R, would only repeat the message."""
    if '  File "' in error.traceback:
        yield Verbatim(error.traceback)


def _section(title: str, blocks: Sequence[Block]) -> list[Block]:
    return [Heading(title, 2), *blocks] if blocks else []
