"""A study's mistakes in R's terms, with their file and line."""

import re
from pathlib import Path

from itcq.errors import Crashed, StudyError

# The messages of `Study`, `Check` and the like speak of Python's values.
_IN_R = {
    r"\bNone\b": "NA",
    r"\bTrue\b": "TRUE",
    r"\bFalse\b": "FALSE",
    r"cells=\[\{\}\]": "cells = list(list())",
    r"\ba (dict|mapping)\b": "a named list",
    r"\b(tuple|dict)\b": "list",
    r"\ba Protocol\b": "a named list",
    r"\bstr\b": "text",
    r"\b(\d+)\.0\b": r"\1",
    r"(?<=not )\((?=[^()]*,)": "c(",
    r"(?<=\w)=(?=\S|$)": " = ",
}
_SPARE_COMMA = re.compile(r"(?m)^[^#\n]*,(\s|#.*$)*\)")
_QUOTED = re.compile(r"""((?<!\w)'[^']*'|"[^"]*"|`[^`]*`)""")


def in_r_terms(message: str) -> str:
    """What is quoted is the user's own text, and stays as it is."""
    pieces = _QUOTED.split(re.sub(r"\{'(\w+)': ([^{}:]*)\}", r"list(\1 = \2)", message))
    for python, r in _IN_R.items():
        pieces[::2] = [re.sub(python, r, piece) for piece in pieces[::2]]
    return "".join(pieces)


def explain(error: Exception, path: Path, message: str | None = None) -> str:
    """The error's message, or this one, after its place. `path` is the study's main file."""
    message = message or str(error)
    if isinstance(error, StudyError):
        message = in_r_terms(message)
    if syntax := re.match(r"(.+\.[Rr]):(\d+):\d+: (.*)", message, re.DOTALL):
        file, line, mistake = syntax.groups()
        return f"{Path(file).name}, line {line}: {mistake}"
    text = path.read_text("utf-8", errors="replace")
    if place := getattr(error, "place", None):
        file, line = place.rsplit(":", 1)
        if file == path.name and re.match(r"argument \d+ is empty", message):
            line = _line_of_spare_comma(text, int(line))
        return f"{file}, line {line}: {message}"
    if isinstance(error, Crashed):
        return f"{path.name}: {message}"
    number = _line_of(message, text)
    return f"{path.name}, line {number}: {message}" if number else f"{path.name}: {message}"


def _line_of_spare_comma(text: str, first: int) -> int:
    """R gives only the first line of the statement that has a comma before a closing parenthesis."""
    rest = "\n".join(text.split("\n")[first - 1 :])
    comma = _SPARE_COMMA.search(rest)
    return first + rest.count("\n", 0, comma.start() if comma else 0)


def _line_of(message: str, text: str) -> int | None:
    """The line that has the name which a message is about, or else the one where `study` starts.

    Values in R do not know where they were written, so this searches the text.
    """
    code = re.sub(r"(?m)^[ \t]*#.*$", "", text)
    place = re.search(r"(?m)^study\s*(<-|=)", code)
    names = re.findall(r"[`']([\w.]+)[`']", re.split("Did you mean|Choose from", message)[0])
    for name in reversed([re.escape(name) for name in names if name != "study"]):
        pattern = re.compile(rf"""(?<![\w.]){name}\s*(=(?!=)|<-)|["']{name}["']""")
        if found := pattern.search(code, place.start() if place else 0) or pattern.search(code):
            place = found
            break
    return code.count("\n", 0, place.start()) + 1 if place else None
