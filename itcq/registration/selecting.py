"""The cells and methods that the options `--where` and `--method` name."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from itcq.errors import ItcqError
from itcq.study.description import Description
from itcq.study.selection import Selector, as_level
from itcq.study.until import check_where


def parse_where(given: Sequence[str], study: Description) -> dict[str, Any]:
    """From texts such as 'n=10'. One factor may be given several times, or with levels such as 'n=10,50'."""
    cells = study.design.cells.values()
    where: dict[str, list[Any]] = {}
    for text in given:
        name, has_level, written = text.partition("=")
        if not has_level:
            raise ItcqError(f"Write --where as FACTOR=LEVEL, such as n=10, not {text!r}.")
        name, written = name.strip(), written.strip()
        texts = {level for cell in cells if isinstance(level := cell.get(name), str)}
        is_text = name in ("method", "estimand") and name not in study.design.factors
        pieces = [written] if written in texts or written.startswith("[") else written.split(",")
        for piece in map(str.strip, pieces):
            where.setdefault(name, []).append(piece if is_text or piece in texts else _value(piece))
    check_where(where, Selector(cells), study.about.methods, "The command")
    return where


def cells_in(where: dict[str, Any], study: Description) -> list[str]:
    """The keys of the cells that `where` selects."""
    keys = list(study.design.cells)
    return [keys[number] for number in sorted(Selector(study.design.cells.values()).cells(where))]


def _value(written: str) -> Any:
    """A level as Python, R or JSON would write it."""
    words = {"true": True, "false": False, "none": None, "null": None, "na": None}
    if written.lower() in words:
        return words[written.lower()]
    for parse in (int, float, json.loads):
        with suppress(ValueError):
            return as_level(parse(written))
    return written
