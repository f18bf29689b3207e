"""The sections that say what was registered."""

import inspect
import re
from collections.abc import Iterator

from itcq.analysis.analysis import Analysis
from itcq.analysis.levels import ranked_levels
from itcq.report.document import Block, Bullets, Column, Grid, Paragraph
from itcq.rounding import count, elide, listed
from itcq.study.claims import check_in_words, restore_claim


def prose(text: str) -> list[Block]:
    """A blank line ends a paragraph, and '- ' starts an item. Other line ends are only the editor's."""
    blocks: list[Block] = []
    for part in re.split(r"\n\s*\n", inspect.cleandoc(text)):
        opening, *items = (re.sub(r"\s*\n\s*", " ", piece).strip() for piece in re.split(r"(?m)^- ", part))
        if opening:
            blocks.append(Paragraph(opening))
        if items:
            blocks.append(Bullets(items))
    return blocks


def design_blocks(analysis: Analysis) -> Iterator[Block]:
    cells, factors = analysis.record.cells, analysis.record.factors
    reps = sorted({cell.tasks for cell in cells})
    each = count(reps[0], "rep") if len(reps) == 1 else f"{reps[0]:,} to {reps[-1]:,} reps"
    total = count(sum(cell.tasks for cell in cells), "task")
    opening = "The pilot has " if analysis.record.registration.description.pilot else ""
    ending = " so far" if analysis.record.more_may_come else ""
    yield Paragraph(f"{opening}{count(len(cells), 'cell')} of {each}: {total}{ending}.")
    if stopping := analysis.record.stopping:
        yield Paragraph(listed(stopping, 30, " "), "Stopping rule.")
    if factors:
        ranked = (ranked_levels([cell.values.get(name) for cell in cells]) for name in factors)
        levels = [listed([elide(label, 200) for label in labels], 30, ", ") for labels, _ in ranked]
        yield Grid([Column("Factor", factors, key=True), Column("Levels", levels)])


def claim_blocks(analysis: Analysis) -> Iterator[Block]:
    """The claims as they were registered, in words."""
    for claim in map(restore_claim, analysis.about.claims):
        yield Paragraph(claim.text, f"{claim.id}, a control:" if claim.control else f"{claim.id}:")
        yield Bullets([f"{each.label or each.id}: {check_in_words(each, claim)}." for each in claim.checks])
    if analysis.about.claims:
        searches = any(claim.get("any_cell") for claim in analysis.about.claims)
        unless = ", or for each method in the same cell and estimand if it says so" if searches else ""
        yield Paragraph(
            "A claim holds if all its checks are met, for each method and estimand that they select"
            f"{unless}. It is undetermined if a cell has under {100 * analysis.about.min_complete:g}% of "
            "its reps.",
            tone="note",
        )
