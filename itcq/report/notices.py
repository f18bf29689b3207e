"""What a reader must know beside the verdict."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from itcq.report.analysis import Analysis
from itcq.report.rounding import count, listed
from itcq.report.verdicts import UNDETERMINED


class Notice(NamedTuple):
    topic: str
    text: str


def progress(analysis: Analysis) -> str:
    """How far the study has got, to stand after its status."""
    tasks = analysis.dossier.tasks
    total, ended = sum(tasks.values()), tasks["done"] + tasks["failed"]
    if analysis.status == "final":
        return f"Every registered task has ended ({total:,})."
    if analysis.status == "pilot":
        return f"A trial, not the registered study. {ended:,} of {count(total, 'task')} ended."
    return f"{ended:,} of {count(total, 'registered task')} ended. Everything here may change."


def notices(analysis: Analysis) -> list[Notice]:
    return [
        notice for part in (_source, _findings, _slips, _failures, _amendments) for notice in part(analysis)
    ]


def _source(analysis: Analysis) -> Iterator[Notice]:
    dossier, stored = analysis.dossier, analysis.stored
    if stored:
        text = f"Stored on {stored['stored_at']} by code {stored['code_hash'][:12]}, not computed now."
        yield Notice("Stored findings", text)
        if stored["tasks"] != dossier.tasks:
            done, total = stored["tasks"]["done"], sum(stored["tasks"].values())
            text = f"They rest on {done:,} of {count(total, 'task')}, and the study has moved on since."
            yield Notice("Findings out of date", text)
    if analysis.unavailable:
        text = "The study's own rules, tables and figures could not be run. "
        yield Notice("Code unavailable", text + _without_diffs(analysis.unavailable))
    if error := analysis.errors.get("decide"):
        yield Notice("Decision rules failed", f"decide raised {error}")
    if dossier.blocked and dossier.tasks["pending"]:
        yield Notice("Blocked", _without_diffs(dossier.blocked))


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


def _slips(analysis: Analysis) -> Iterator[Notice]:
    if reseeded := analysis.dossier.reseeded:
        text = (
            f"At least {count(reseeded, 'task')} set a seed that another had used. What they drew after that "
            "is the same. Unless that is meant, the results may be biased and their MCSEs too small."
        )
        yield Notice("Seed set in a task", text)
    yield from map(Notice._make, analysis.slips)


def _failures(analysis: Analysis) -> Iterator[Notice]:
    tasks, rows = analysis.dossier.tasks, analysis.rows
    if failed := max(tasks["failed"], rows.failed_whole.sum()):
        yield Notice("Failed tasks", f"{failed:,} of {sum(tasks.values()):,}. They are counted, not redrawn.")
    if (alone := rows.failed & ~rows.failed_whole).any():
        methods = rows.frame["method"][alone].fillna("(unnamed)").value_counts()
        each = [f"{name} in {count(n, 'task')}" for name, n in methods.items()]
        yield Notice("Failed methods", f"{listed(each)}.")
    if analysis.performance and (missing := analysis.performance.table.frame["n_missing"].sum()):
        yield Notice(
            "Missing estimates", f"{missing:,}, with no error raised. They are left out of the measures."
        )
    if analysis.performance:
        frame = analysis.performance.table.frame
        with_intervals = frame[frame["coverage_n"] > 0] if "coverage_n" in frame else frame[:0]
        if lacking := len(with_intervals) and (with_intervals["n_reps"] - with_intervals["coverage_n"]).sum():
            text = (
                f"{count(lacking, 'estimate')} had no se or interval, and coverage and power leave them out."
            )
            yield Notice("Missing intervals", text)


def _amendments(analysis: Analysis) -> Iterator[Notice]:
    versions = analysis.dossier.versions
    if amendments := versions[1:]:
        reasons = listed([f"“{version.reason}”" for version in amendments])
        yield Notice("Amended", f"{count(len(amendments), 'amendment')} after registration: {reasons}.")
    if changed := [version for version in amendments if version.rules_changed]:
        done = count(changed[0].tasks_done, "task")
        text = f"The decision rules changed after registration, with {done} finished."
        yield Notice("Rules changed", text)
    if (codes := len({version.code_hash for version in versions if version.results})) > 1:
        yield Notice("Mixed code", f"The results come from {codes} versions of the study's code.")
