"""What a reader must know beside the verdict."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from itcq.analysis.analysis import Analysis
from itcq.analysis.verdicts import UNDETERMINED
from itcq.report.amendments import amendment_notices
from itcq.rounding import count, listed


class Notice(NamedTuple):
    topic: str
    text: str


def progress(analysis: Analysis) -> str:
    """How far the study has got, to stand after its status."""
    tasks = analysis.record.tasks
    total, ended = sum(tasks.values()), tasks["done"] + tasks["failed"]
    if analysis.status == "final":
        return f"Every registered task has ended ({total:,})."
    if analysis.status == "pilot":
        return f"A trial, not the registered study. {ended:,} of {count(total, 'task')} ended."
    return f"{ended:,} of {count(total, 'registered task')} ended. Everything here may change."


def notices(analysis: Analysis) -> list[Notice]:
    others = [*_mistakes(analysis), *amendment_notices(analysis)]
    return [*_source(analysis), *_findings(analysis), *map(Notice._make, others)]


def _source(analysis: Analysis) -> Iterator[Notice]:
    record, stored = analysis.record, analysis.stored
    if stored:
        text = f"Stored on {stored['stored_at']} by code {stored['code_hash'][:12]}, not computed now."
        yield Notice("Stored findings", text)
        if stored["tasks"] != record.tasks:
            done, total = stored["tasks"]["done"], sum(stored["tasks"].values())
            text = f"They rest on {done:,} of {count(total, 'task')}, and the study has moved on since."
            yield Notice("Findings out of date", text)
    if analysis.unavailable:
        text = "The study's own rules, tables and figures could not be run. "
        yield Notice("Code unavailable", text + _without_diffs(analysis.unavailable))
    if error := analysis.errors.get("decide"):
        yield Notice("Decision rules failed", f"decide raised {error}")
    if record.blocked and record.tasks["pending"]:
        yield Notice("Blocked", _without_diffs(record.blocked))


def _without_diffs(reason: str) -> str:
    """The changed files' names are enough here: their lines, indented beneath, would bury the verdict."""
    return re.sub(r"(?m)(^  file changed: .*)(\n    .*)+", r"\1", reason)


def _findings(analysis: Analysis) -> Iterator[Notice]:
    if not analysis.findings:
        return
    verdict = analysis.findings[0]
    controls = [finding for finding in analysis.findings if finding.control]
    for control in controls:
        if control.outcome == "failed":
            yield Notice("Failed control", f"{control.name}: {control.text}")
    if verdict.outcome != UNDETERMINED:
        if names := [control.name for control in controls if control.outcome == UNDETERMINED]:
            yield Notice("Undetermined control", f"{listed(names)}.")
        if verdict.shortfall:
            yield Notice("Shortfall", f"{verdict.shortfall}.")
        for result in ("near miss", "narrow pass"):
            if names := [f"{c.name} (rule {c.rule})" for c in verdict.checks if c.result == result]:
                yield Notice(result.capitalize(), f"Within 2 MCSE of a threshold: {listed(names)}.")
    for caveat in dict.fromkeys(caveat for finding in analysis.findings for caveat in finding.caveats):
        yield Notice("Caveat", caveat)


def _mistakes(analysis: Analysis) -> Iterator[Notice]:
    if reseeded := analysis.record.reseeded:
        text = (
            f"At least {count(reseeded, 'task')} set a seed that another had used. What they drew after that "
            "is the same. Unless that is meant, the results may be biased and their MCSEs too small."
        )
        yield Notice("Seed set in a task", text)
    yield from map(Notice._make, analysis.mistakes)
