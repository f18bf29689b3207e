"""The report as one HTML file that needs nothing else."""

import re
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from itcq.report.document import Block, Heading, visible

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
    environment.globals.update(kind=lambda block: type(block).__name__, zip=zip, width=PRINTED_WIDTH)
    headings = [(number, block) for number, block in enumerate(blocks) if isinstance(block, Heading)]
    return environment.get_template("report.html.jinja").render(
        blocks=blocks,
        title=next(heading.text for _, heading in headings),
        contents=[(number, heading) for number, heading in headings if heading.level < 3],
        drawings={name: _inline(svg.decode()) for name, svg in drawings.items()},
    )


def _inline(svg: str) -> Markup:
    """Drop what only a file needs, and the ids of groups, which would repeat from figure to figure."""
    opening, rest = svg[svg.index("<svg") :].split(">", 1)
    rest = re.sub(r'<g id="[^"]*"', "<g", rest)
    return Markup(re.sub(r' xmlns[:\w]*="[^"]*"', "", opening) + ">" + re.sub(r"\s*\n\s*", " ", rest))
