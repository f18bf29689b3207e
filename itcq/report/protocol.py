"""The sections that say what was registered, and what has changed since."""

import inspect
import re
from collections.abc import Iterator

from itcq.report.analysis import Analysis
from itcq.report.document import Block, Bullets, Column, Grid, Paragraph, Verbatim
from itcq.report.rounding import count, elide, listed
from itcq.report.rows import ranked_levels


def prose(text: str) -> list[Block]:
    """A blank line ends a paragraph, and '- ' starts an item. Other line ends are only the editor's."""
    blocks: list[Block] = []
    for part in re.split(r"\n\s*\n", inspect.cleandoc(text)):
        opening, *items = (re.sub(r"\s*\n\s*", " ", piece).strip() for piece in re.split(r"(?m)^- ", part))
        blocks += [Paragraph(opening)] * bool(opening) + [Bullets(items)] * bool(items)
    return blocks


def design_blocks(analysis: Analysis) -> Iterator[Block]:
    cells, factors = analysis.dossier.cells, analysis.dossier.factors
    reps = sorted({cell.tasks for cell in cells})
    each = count(reps[0], "rep") if len(reps) == 1 else f"{reps[0]:,} to {reps[-1]:,} reps"
    total = count(sum(cell.tasks for cell in cells), "task")
    yield Paragraph(
        f"{'The pilot has ' * (analysis.status == 'pilot')}{count(len(cells), 'cell')} of {each}: {total}."
    )
    if factors:
        ranked = (ranked_levels([cell.values.get(name) for cell in cells])[0] for name in factors)
        levels = [listed([elide(level, 200) for level in each], 30, ", ") for each in ranked]
        yield Grid([Column("Factor", factors, key=True), Column("Levels", levels)])


def amendment_blocks(analysis: Analysis) -> Iterator[Block]:
    amendments = analysis.dossier.versions[1:]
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
    if departures := analysis.about["departures"]:
        yield Paragraph("The study declares these departures from its protocol:")
        yield Bullets([" ".join(departure.split()) for departure in departures])
    else:
        yield Paragraph("The study declares no departures from its protocol.")
