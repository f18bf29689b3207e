"""What has changed since a study was registered."""

from collections.abc import Iterator

from itcq.analysis.analysis import Analysis
from itcq.report.document import Block, Bullets, Paragraph, Verbatim
from itcq.rounding import count, listed


def amendment_notices(analysis: Analysis) -> Iterator[tuple[str, str]]:
    versions = analysis.record.versions
    if amendments := versions[1:]:
        reasons = listed([f"“{version.reason}”" for version in amendments])
        yield ("Amended", f"{count(len(amendments), 'amendment')} after registration: {reasons}.")
    if changed := [version for version in amendments if version.rules_changed]:
        done = count(changed[0].tasks_done, "task")
        text = f"The decision rules changed after registration, with {done} finished."
        yield ("Rules changed", text)
    if (codes := len({version.code_hash for version in versions if version.results})) > 1:
        yield ("Mixed code", f"The results come from {codes} versions of the study's code.")


def amendment_blocks(analysis: Analysis) -> Iterator[Block]:
    amendments = analysis.record.versions[1:]
    for number, version in enumerate(amendments, 1):
        text = (
            f"{version.created_at:%Y-%m-%d %H:%M} UTC, with {count(version.tasks_done, 'task')} finished: "
            f"“{version.reason}”. Finished tasks were {'queued again' if version.rerun else 'kept'}. "
            f"{'The decision rules changed. ' * version.rules_changed}"
            f"Code {version.code_hash[:12]}; {count(version.results, 'result')} ran under this amendment."
        )
        yield Paragraph(text, f"Amendment {number}.")
        if version.changes:
            yield Verbatim(version.changes)
    if not amendments:
        yield Paragraph("There are no amendments.")
    if departures := analysis.about.departures:
        yield Paragraph("The study declares these departures from its protocol:")
        yield Bullets([" ".join(departure.split()) for departure in departures])
    else:
        yield Paragraph("The study declares no departures from its protocol.")
