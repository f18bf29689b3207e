"""The report in CommonMark, with GitHub's tables."""

import html
import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from itcq.report.document import Block, Bullets, Checks, Grid, Heading, Paragraph, Picture, Verbatim, visible

# An underscore inside a word is not markup, and n_reps reads better than n\_reps.
_INLINE = re.compile(r"[\\`*\[\]|$#~^@{}]|(?<![^\W_])_|_(?![^\W_])")
_OPENING = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+])")


def escape(text: str) -> str:
    """One line of Markdown that renders as `text`."""
    return _INLINE.sub(r"\\\g<0>", html.escape(visible(text).strip(), quote=False)).replace("\n", "<br>")


def render_markdown(blocks: Sequence[Block], links: Mapping[str, str]) -> str:
    """The blocks, showing each picture whose name has a path in `links`."""
    return "\n\n".join(part for block in blocks if (part := _block(block, links))) + "\n"


def _block(block: Block, links: Mapping[str, str]) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text, lead, tone):
            return ("> " if tone == "warning" else "") + _paragraph(text, lead)
        case Bullets(items):
            return "\n".join(f"- {_paragraph(item)}" for item in items)
        case Verbatim(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}text\n{visible(text).rstrip()}\n{fence}"
        case Checks():
            return render_markdown([block.grid(), *block.notes()], links).rstrip()
        case Grid(columns, label, caption):
            rows = [
                [escape(column.name) for column in columns],
                ["--:" if column.numeric else ":--" for column in columns],
                *zip(*(map(escape, column.entries) for column in columns), strict=True),
            ]
            table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
            return f"{_paragraph(caption, label)}\n\n{table}".lstrip()
        case Picture(figure, name, label):
            if name not in links:
                return ""
            return f"![{escape(label)}]({quote(links[name])})\n\n{_paragraph(figure.caption, label)}"


def _paragraph(text: str, lead: str = "") -> str:
    return f"**{escape(lead)}** {escape(text)}".rstrip() if lead else _OPENING.sub(r"\1\\\2", escape(text))
