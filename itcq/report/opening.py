"""What a report opens with, and a terminal repeats at its end."""

from collections.abc import Iterator

from itcq.analysis.analysis import Analysis
from itcq.analysis.verdicts import UNDETERMINED, no_conclusion
from itcq.report.checks import where_met
from itcq.report.document import Block, Paragraph
from itcq.report.notices import notices, progress
from itcq.report.overview import answers


def summary(analysis: Analysis) -> Iterator[Block]:
    """The status, the verdict, all that must stand beside it, and what the cells show together."""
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
    if analysis.status != "irreproducible":
        yield from answers(analysis.overview)


def _verdict(analysis: Analysis, title: str) -> Paragraph:
    if analysis.findings:
        verdict = analysis.findings[0]
        if analysis.recalled and analysis.recalled[0] is verdict:
            title = f"stored {title}"
        elif analysis.status in ("pilot", "provisional"):
            title = f"{analysis.status} {title}"
        text = f"{verdict.text} {where_met(verdict)}".rstrip()
        return Paragraph(text, f"{title.capitalize()}: {verdict.outcome}.", "verdict")
    if not analysis.has_results:
        text = no_conclusion("no task has a result")
        return Paragraph(text, f"{title.capitalize()}: {UNDETERMINED}.", "verdict")
    if analysis.unavailable or analysis.rule_errors:
        return Paragraph("The study's decision rules could not be applied.", f"No {title}.", "verdict")
    return Paragraph(
        "The study gives no findings, so its results are only described.", f"No {title}.", "verdict"
    )
