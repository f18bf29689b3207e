"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from itcq.report.document import Block, Grid, Heading, visible
from itcq.report.grids import PAGE

PRINTED_WIDTH = 130  # characters of a table that fit across A4


def render_html(blocks: Sequence[Block], drawings: Mapping[str, bytes]) -> str:
    """The blocks, with each picture's SVG from `drawings` set in the page."""
    environment = Environment(
        loader=PackageLoader("itcq.report.formats"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
    )
    environment.globals.update(
        kind=lambda block: type(block).__name__, zip=zip, width=PRINTED_WIDTH, printed=_printed, data=_data
    )
    headings = [(number, block) for number, block in enumerate(blocks) if isinstance(block, Heading)]
    script = files("itcq.report.formats").joinpath("templates/tables.js").read_text("utf-8")
    return environment.get_template("report.html.jinja").render(
        blocks=blocks,
        title=next(heading.text for _, heading in headings),
        contents=[(number, heading) for number, heading in headings if heading.level < 3],
        drawings={name: _inline(svg.decode()) for name, svg in drawings.items()},
        script=Markup(script),
        # The page's policy lets this script run, and no other.
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _printed(grid: Grid) -> Grid:
    """The rows that stand in the page itself, for paper and for readers without scripts."""
    rows = PAGE.rows_of(len(grid.columns)) if grid.sortable else len(grid)
    return replace(grid, columns=[replace(column, entries=column.entries[:rows]) for column in grid.columns])


def _data(grid: Grid) -> dict[str, Any]:
    """What the script needs to sort and filter every row."""
    columns = [
        {"name": visible(c.name), "entries": [*map(visible, c.entries)], "numeric": c.numeric, "key": c.key}
        for c in grid.columns
    ]
    return {"columns": columns, "printed": PAGE.rows_of(len(columns))}


def _inline(svg: str) -> Markup:
    """Drop what only a file needs, and the ids of groups, which would repeat from figure to figure."""
    opening, rest = svg[svg.index("<svg") :].split(">", 1)
    rest = re.sub(r'<g id="[^"]*"', "<g", rest)
    return Markup(re.sub(r' xmlns[:\w]*="[^"]*"', "", opening) + ">" + re.sub(r"\s*\n\s*", " ", rest))
