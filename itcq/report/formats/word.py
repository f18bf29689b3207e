"""A table as a Word document, ruled as journals ask: above, below, and under the headings."""

import io
import re
from collections.abc import Sequence

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Pt
from docx.table import _Cell

from itcq.report.document import Column, Grid, visible

_UPRIGHT, _SIDEWAYS, _WIDEST = 100, 150, 40  # characters across a page; in an entry, before it wraps
_TYPE, _CHARACTER, _PADDING = 9, 4.6, 13  # points


def render_word(grid: Grid) -> bytes:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(1.8)
    if len(grid.panels(_UPRIGHT, _WIDEST)) > 1:
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, Cm(29.7), Cm(21)
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(_TYPE)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(2)
    style.paragraph_format.line_spacing = 1
    for number, panel in enumerate(grid.panels(_SIDEWAYS, _WIDEST)):
        caption = document.add_paragraph("Continued." if number else visible(grid.caption))
        caption.paragraph_format.keep_with_next = True
        caption.paragraph_format.space_before = Pt(12)
        _add_table(document, panel)
    document.add_paragraph()
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _add_table(document: Document, columns: Sequence[Column]) -> None:
    table = document.add_table(0, len(columns))
    table.autofit = False
    for added, column in zip(table.columns, columns, strict=True):
        added.width = Pt(_CHARACTER * (min(column.width, _WIDEST) + (0 if column.numeric else 2)) + _PADDING)
    lines = [[column.name for column in columns], *zip(*map(_entries, columns), strict=True)]
    for number, texts in enumerate(lines):
        row, is_heading = table.add_row(), number == 0
        # python-docx has no names for these: a row is not split over pages, and the headings are repeated.
        for setting in ("cantSplit", "tblHeader") if is_heading else ("cantSplit",):
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:{setting} {nsdecls('w')}/>"))
        for cell, column, text in zip(row.cells, columns, texts, strict=True):
            paragraph = cell.paragraphs[0]
            run = paragraph.add_run(visible(text))
            if column.numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if is_heading:
                run.bold = True
                _rule(cell, ["top", "bottom"])
            elif number == len(lines) - 1:
                _rule(cell, ["bottom"])


def _entries(column: Column) -> Sequence[str]:
    """A number's minus is a real one."""
    return [re.sub("(?<!e)-", "−", entry) for entry in column.entries] if column.numeric else column.entries


def _rule(cell: _Cell, sides: Sequence[str]) -> None:
    lines = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
    cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{lines}</w:tcBorders>"))
