"""What a reader must know beside the verdict."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from itcq.analysis.analysis import Analysis
from itcq.analysis.verdicts import UNDETERMINED, JudgedCheck, JudgedFinding
from itcq.report.amendments import amendment_notices
from itcq.report.checks import misses
from itcq.rounding import count, listed

_PASSED = ("passed", "pass", "passes", "holds", "ok")  # Any other outcome of a control is shown.
_ROUGH = 10  # degrees of freedom, below which an MCSE is often wrong by a quarter or more
_STRICT = 0.2  # the chance of failing by error alone at which a pilot warns


class Notice(NamedTuple):
    topic: str
    text: str


def progress(analysis: Analysis) -> str:
    """How far the study has got, to stand after its status."""
    tasks = analysis.record.tasks
    total, ended = sum(tasks.values()), tasks["done"] + tasks["failed"]
    if analysis.status == "final":
        return f"Every {'' if analysis.as_registered else 'registered '}task has ended ({total:,})."
    if analysis.status == "irreproducible":
        return f"{ended:,} of {count(total, 'task')} ended, but some gave other results when run again."
    if analysis.status == "pilot":
        return f"A trial, not the registered study. {ended:,} of {count(total, 'task')} ended."
    if not analysis.has_started:
        return f"None of the {count(total, 'registered task')} has ended, so this is the registration."
    more = ", and the stopping rule may add more" if analysis.record.more_may_come else ""
    return f"{ended:,} of {count(total, 'registered task')} ended{more}. Everything here may change."


def notices(analysis: Analysis) -> list[Notice]:
    others = [*_mistakes(analysis), *amendment_notices(analysis)]
    return [
        *_source(analysis),
        *_replay(analysis),
        *_findings(analysis),
        *_capped(analysis),
        *map(Notice._make, others),
    ]


def _source(analysis: Analysis) -> Iterator[Notice]:
    record, stored = analysis.record, analysis.stored
    if stored:
        text = f"Stored on {stored['stored_at']} by code {stored['code_hash'][:12]}, not computed now."
        if len(analysis.recalled) < len(analysis.findings):
            text += f" That is true of: {listed([finding.name for finding in analysis.recalled])}."
        yield Notice("Stored findings", text)
        if stored["tasks"] != record.tasks:
            done, total = stored["tasks"]["done"], sum(stored["tasks"].values())
            text = f"They rest on {done:,} of {count(total, 'task')}, and the study has moved on since."
            yield Notice("Findings out of date", text)
    if analysis.unavailable:
        text = "The study's own rules, tables and figures could not be run. "
        if analysis.about.claims:
            text = "The study's own functions could not be run. Claims that have none were judged as usual. "
        yield Notice("Code unavailable", text + _without_diffs(analysis.unavailable))
    for part, error in analysis.rule_errors.items():
        yield Notice("Decision rules failed", f"{part} raised {error}")


def _replay(analysis: Analysis) -> Iterator[Notice]:
    """What running tasks again showed, and why work has stopped, which may be the same thing."""
    record, replay = analysis.record, analysis.record.replay
    refusal = replay.refusal(analysis.name) if replay else None
    if replay and refusal:
        yield Notice("Irreproducible" if replay.is_irreproducible else "Libraries changed", refusal)
    if record.blocked and record.blocked != refusal and record.tasks["pending"]:
        yield Notice("Blocked", _without_diffs(record.blocked))
    if record.awaits_replay:
        text = "Work stopped before finished tasks had been run again to check them. `itcq work` does that."
        yield Notice("Not replayed yet", text)
    if replay:
        yield from map(Notice._make, replay.notices())


def _capped(analysis: Analysis) -> Iterator[Notice]:
    cells = analysis.record.cells
    if capped := [number for number, cell in enumerate(cells) if cell.capped]:
        names = [f"{analysis.rows.describe(n) or 'the only cell'} ({cells[n].tasks:,} reps)" for n in capped]
        text = f"{count(len(capped), 'cell')} stopped short of the MCSE that the stopping rule asks for"
        yield Notice("Precision not reached", f"{text}: {listed(names)}.")


def _without_diffs(reason: str) -> str:
    """The changed files' names are enough here: their lines, indented beneath, would bury the verdict."""
    return re.sub(r"(?m)(^  file changed: .*)(\n    .*)+", r"\1", reason)


def _findings(analysis: Analysis) -> Iterator[Notice]:
    if not analysis.findings:
        return
    verdict = analysis.findings[0]
    controls = [finding for finding in analysis.findings if finding.control]
    for control in controls:
        if control.outcome != UNDETERMINED and control.outcome.lower() not in _PASSED:
            yield _control(control)
    if verdict.outcome != UNDETERMINED:
        if names := [control.name for control in controls if control.outcome == UNDETERMINED]:
            yield Notice("Undetermined control", f"{listed(names)}.")
        if verdict.shortfall:
            yield Notice("Shortfall", f"{verdict.shortfall}.")
        for result in ("near miss", "narrow pass"):
            if text := _close_calls(verdict, result):
                yield Notice(result.capitalize(), text)
        rough = [check for check in verdict.checks if check.df is not None and check.df < _ROUGH]
        if names := [f"{check.name} ({check.df:.0f} df)" for check in rough]:
            text = f"It rests on few values, and may be far too small, in: {listed(names)}."
            yield Notice("Rough MCSE", f"{text} Intervals and near misses allow for that with t quantiles.")
    for caveat in dict.fromkeys(caveat for finding in analysis.findings for caveat in finding.caveats):
        yield Notice("Caveat", caveat)
    yield from _strict_rules(analysis)


def _control(control: JudgedFinding) -> Notice:
    """The notice for a control that did not pass, whatever word its author has for that."""
    if control.outcome.lower().startswith("fail"):
        topic, text = "Failed control", f"{control.name}: {control.text}"
    else:
        topic = "Control" if all(check.passed for check in control.checks) else "Failed control"
        text = f"{control.name} is {control.outcome}: {control.text}"
    if near := _close_calls(control, "near miss"):
        text += f" Near miss. {near}"
    return Notice(topic, text)


def _close_calls(finding: JudgedFinding, result: str) -> str:
    """The checks that are a near miss, or those that are a narrow pass."""

    def named(check: JudgedCheck) -> str:
        return f"{check.name} (rule {check.rule})"

    near, counted, chosen = [], [], []
    for check in finding.checks:
        if check.result != result:
            continue
        tally = check.tally
        # A lone miss is near by its own MCSE, even where chance would seldom cause one.
        if tally and tally.cells != "any" and not check.passed and tally.most_by_chance != 0:
            counted.append(f"{named(check)} is {misses(check, tally)}.")
        elif (
            tally and tally.cells == "any" and check.passed and (not finding.any_cell or finding.any_cell.met)
        ):
            chosen.append(named(check))
        else:
            near.append(named(check))
    sentences = [f"Within 2 MCSE of a threshold: {listed(near)}."] if near else []
    if chosen:
        sentences.append(f"The best of so many cells could have met by chance: {listed(chosen)}.")
    return listed([*sentences, *counted], separator=" ")


def _strict_rules(analysis: Analysis) -> Iterator[Notice]:
    chances = [
        f"{check.name} {'over 99%' if chance > 0.99 else f'{chance:.0%}'}"
        for finding in analysis.findings
        for check in finding.checks
        if check.forecast and (chance := check.forecast.chance_of_failing) >= _STRICT
    ]
    if chances:
        text = f"At the planned reps, the chance that a method exactly on target fails is: {listed(chances)}."
        yield Notice("Rule too strict", f"{text} Plan more reps, widen the rule, or pool the cells.")


def _mistakes(analysis: Analysis) -> Iterator[Notice]:
    if reseeded := analysis.record.reseeded:
        text = (
            f"At least {count(reseeded, 'task')} set a seed that another had used. What they drew after that "
            "is the same. Unless that is meant, the results may be biased and their MCSEs too small."
        )
        yield Notice("Seed set in a task", text)
    yield from map(Notice._make, analysis.mistakes)
