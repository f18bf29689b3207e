"""What has changed since a study was registered."""

from collections.abc import Iterator

from itcq.analysis.analysis import Analysis
from itcq.report.document import Block, Bullets, Paragraph, Verbatim
from itcq.rounding import count, listed
from itcq.store.stored_study import Version


def amendment_notices(analysis: Analysis) -> Iterator[tuple[str, str]]:
    versions = analysis.record.versions
    if amendments := versions[1:]:
        reasons = listed([f"“{version.reason}”" for version in amendments])
        yield "Amended", f"{count(len(amendments), 'amendment')} after registration: {reasons}."
    if changed := [version for version in amendments if version.rules_changed]:
        done = count(changed[0].tasks_done, "task")
        yield "Rules changed", f"The decision rules changed after registration, with {done} finished."
    for number, version in enumerate(amendments, 1):
        has_older_results = any(each.results for each in versions[:number])
        if version.effects and version.effects.kept and not version.effects.automatic and has_older_results:
            yield "Results kept", f"Amendment {number}: {_statement(version)}"
    if any(version.outdated and version.results for version in versions):
        text = (
            "Some results come from earlier code, which an amendment by itcq 0.1.0 let stand. "
            "`itcq amend` redoes those that the edits could have changed."
        )
        yield "Mixed code", text


def amendment_blocks(analysis: Analysis) -> Iterator[Block]:
    amendments = analysis.record.versions[1:]
    for number, version in enumerate(amendments, 1):
        when = f"{version.created_at:%Y-%m-%d %H:%M} UTC, with {count(version.tasks_done, 'task')} finished"
        sentences = [f"{when}: “{version.reason}”.", *_effects(version)]
        if version.rules_changed:
            sentences.append("The decision rules changed.")
        sentences.append(f"Code {version.code_hash[:12]}; {count(version.results, 'task')} ran under it.")
        yield Paragraph(" ".join(sentences), f"Amendment {number}.")
        if version.changes:
            yield Verbatim(version.changes)
    if not amendments:
        yield Paragraph("There are no amendments.")
    if departures := analysis.about.departures:
        yield Paragraph("The study declares these departures from its protocol:")
        yield Bullets([" ".join(departure.split()) for departure in departures])
    else:
        yield Paragraph("The study declares no departures from its protocol.")


def _effects(version: Version) -> Iterator[str]:
    if not (effects := version.effects):
        yield f"Finished tasks were {'queued again' if version.rerun else 'kept'}."
        return
    for verb, names in (("added", effects.added), ("removed", effects.removed)):
        if names:
            yield f"It {verb} {listed(names, separator=', ')}."
    if effects.redone:
        yield f"It redid {listed(effects.redone)}."
    if effects.kept:
        yield _statement(version)
    yield f"{count(effects.kept_rows, 'row')} stood, and {effects.superseded_rows:,} were superseded."


def _statement(version: Version) -> str:
    """What `--keep` claimed, and how far that was tested."""
    assert version.effects
    if version.effects.automatic:
        return "The upgrade kept every result, as --keep does."
    return (
        f"The author stated with --keep that no result is changed by the edit to "
        f"{listed(version.effects.kept)}. {count(version.effects.replayed, 'task')} ran again and agreed."
    )
