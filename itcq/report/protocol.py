"""The sections that say what was registered, and what has changed since."""

import inspect
import re
from collections.abc import Iterator

from itcq.analysis.analysis import Analysis
from itcq.analysis.rows import ranked_levels
from itcq.report.document import Block, Bullets, Column, Grid, Paragraph
from itcq.rounding import count, elide, listed


def prose(text: str) -> list[Block]:
    """A blank line ends a paragraph, and '- ' starts an item. Other line ends are only the editor's."""
    blocks: list[Block] = []
    for part in re.split(r"\n\s*\n", inspect.cleandoc(text)):
        opening, *items = (re.sub(r"\s*\n\s*", " ", piece).strip() for piece in re.split(r"(?m)^- ", part))
        blocks += [Paragraph(opening)] * bool(opening) + [Bullets(items)] * bool(items)
    return blocks


def design_blocks(analysis: Analysis) -> Iterator[Block]:
    cells, factors = analysis.record.cells, analysis.record.factors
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
