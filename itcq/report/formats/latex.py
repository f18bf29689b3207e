"""A table in LaTeX, with booktabs. The same file can be compiled by itself, or read with \\input."""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Sequence

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from itcq.report.document import Column, Grid, visible

_WIDTH, _WIDEST = 114, 40  # characters across a page in the smallest type; in an entry, before it wraps
_SIZES = {82: r"\small", 94: r"\footnotesize"}  # by the characters that each fits across a page
_PAGE = 40  # lines, beyond which a table runs over pages

# What pdfLaTeX can set with no further package: Latin and Greek letters, and the usual signs.
_LETTERS = [(" ", "~"), ("\xa0", "ž"), ("Α", "Ρ"), ("Σ", "Ω"), ("α", "ω")]
KNOWN = {chr(code) for first, last in _LETTERS for code in range(ord(first), ord(last) + 1)} - set("¸ŉ")
KNOWN |= set("–—‘’“”…≤≥≠≈−∞→←′€")
# These would otherwise be set as other signs, join into ligatures, or pass for options of \\.
_ASCII = {'"': r"\textquotedbl{}", "'": r"\textquotesingle{}", "`": r"\textasciigrave{}", "|": r"\textbar{}"}
_ASCII |= {sign: f"{{{sign}}}" for sign in "[]*"}

_OPENING = r"""% Compile this file by itself, or \input it in a document that has
%   \usepackage[T1]{fontenc} \usepackage{array,booktabs,longtable}
\expandafter\ifx\csname @nodocument\endcsname\relax \def\itcqend{}\else
  \documentclass{article}
  \usepackage[T1]{fontenc} \usepackage{array,booktabs,longtable} \usepackage[margin=2cm]{geometry}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  \def\itcqend{\end{document}}
  \begin{document}
\fi
"""


def escape(text: str) -> str:
    """LaTeX that prints as `text`, on one line."""
    characters = unicodedata.normalize("NFC", visible(text)).replace("\n", " ")
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(map(_character, characters)))


def _character(character: str) -> str:
    if character in _ASCII:
        return _ASCII[character]
    if character in KNOWN:
        return str(unicode_to_latex(character))
    # XeLaTeX and LuaLaTeX can set any script. pdfLaTeX would stop, so it shows the character's number.
    return rf"\ifdefined\Umathcode {character}\else\texttt{{<U+{ord(character):04X}>}}\fi{{}}"


def render_latex(grid: Grid) -> str:
    """Columns that do not fit across the page continue in another table with the same number."""
    first, *others = grid.panels(_WIDTH, _WIDEST)
    tables = [_table(first, escape(grid.caption)), *(_table(panel, "Continued.") for panel in others)]
    return _OPENING + "\\addtocounter{table}{-1}\n".join(tables) + "\\itcqend\n"


def _table(columns: Sequence[Column], caption: str) -> str:
    lines: list[Sequence[str]] = []
    for entries in zip(*(column.entries for column in columns), strict=True):
        parts = [_lines(entry, column) for entry, column in zip(entries, columns, strict=True)]
        if lines and max(map(len, parts)) > 1:
            parts[0][0] = rf"\addlinespace {{}}{parts[0][0]}"
        lines += itertools.zip_longest(*parts, fillvalue="")
    frame = pd.DataFrame(lines)
    is_long = len(lines) > _PAGE
    table = (
        frame.style.hide(axis="index")
        .relabel_index([_heading(column) for column in columns], axis="columns")
        .to_latex(
            column_format="".join(map(_alignment, columns)),
            hrules=True,
            environment="longtable" if is_long else "table",
            position=None if is_long else "htbp",
            position_float=None if is_long else "centering",
            caption=caption,
        )
    )
    width = sum(min(column.width, _WIDEST) + 2 for column in columns)
    size = next((size for most, size in _SIZES.items() if width <= most), r"\scriptsize")
    setting = size + r"\setlength{\tabcolsep}{4pt}"
    if is_long:
        return f"{{{setting}\\setlength{{\\LTcapwidth}}{{\\linewidth}}\n{table}}}\n"
    # A float does not keep the type that surrounds it.
    return table.replace("\\begin{tabular}", f"\\smallskip{setting}\n\\begin{{tabular}}", 1)


def _lines(entry: str, column: Column) -> list[str]:
    """A number's range has a line of its own, and its minus is a real one."""
    if not column.numeric:
        return [escape(entry)]
    return [re.sub("(?<!e)-", "$-$", escape(line)) for line in entry.split("\n")]


def _heading(column: Column) -> str:
    """A heading wider than its numbers is stacked. pandas reads it as a pattern, so braces are doubled."""
    heading = escape(column.name)
    if column.numeric and len(column.name) > column.width:
        words = r"\\".join(map(escape, textwrap.wrap(column.name, column.width, break_long_words=False)))
        heading = rf"\shortstack[r]{{{words}}}"
    return heading.replace("{", "{{").replace("}", "}}")


def _alignment(column: Column) -> str:
    if column.numeric:
        return "r"
    return rf">{{\raggedright\arraybackslash}}p{{{_WIDEST // 2}em}}" if column.width > _WIDEST else "l"
