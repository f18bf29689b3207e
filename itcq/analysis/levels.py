"""Factors' levels as a reader should see them."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itcq.rounding import as_typed, significant

_TYPED = 6  # significant digits. A level with no more than these is shown as it was typed.


def level_labels(values: Sequence[Any]) -> list[str]:
    """Each level as text. Fractions such as 0.400477566597125 are just long enough to tell apart."""
    numbers = set(_numbers(values))
    for digits in range(3, 18):
        labels = {number: _shortened(number, digits) for number in numbers}
        if len({float(label) for label in labels.values()}) == len(labels):
            break
    else:
        labels = {}

    def label(value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{','.join(map(label, value))}]"
        return labels[value] if isinstance(value, float) and value in labels else as_typed(value)

    return [label(value) for value in values]


def ranked_levels(values: Sequence[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """A factor's levels as text, and each value's place among them. Numbers rise; others stay as listed."""
    keys = [(isinstance(value, bool), value) for value in values]  # True is not 1.
    levels = list(dict.fromkeys(keys))
    if all(isinstance(value, int | float) for _, value in levels):
        levels.sort()
    rank = {level: number for number, level in enumerate(levels)}
    return level_labels([value for _, value in levels]), np.array([rank[key] for key in keys], np.intp)


def with_exact_levels(condition: str, cells: Sequence[Mapping[str, Any]]) -> str:
    """A condition such as 'p=0.400,0.6' or 'v=[0.333,2]', with the levels that tables shorten in full."""
    name, equals, written = condition.partition("=")
    values = [cell.get(name.strip()) for cell in cells]
    pairs = zip(level_labels(values), values, strict=True)
    exact = {label: json.dumps(value) for label, value in pairs if isinstance(value, float | tuple)}
    if written.strip() in values:  # Text is taken as it is, though it may look like a label.
        return condition
    if written.lstrip().startswith("["):
        vectors = {label.replace(" ", ""): level for label, level in exact.items()}
        return name + equals + vectors.get(written.replace(" ", ""), written)
    return name + equals + ",".join(exact.get(piece.strip(), piece) for piece in written.split(","))


def _numbers(values: Iterable[Any]) -> Iterator[float]:
    for value in values:
        if isinstance(value, tuple):
            yield from _numbers(value)
        elif isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            yield value


def _shortened(number: float, digits: int) -> str:
    typed = float(f"{number:.{_TYPED}g}")
    if typed == number or number == round(number):
        return as_typed(number)
    if digits < 14 and math.isclose(typed, number, rel_tol=1e-14):  # 0.1 * 3 was meant to be 0.3.
        return as_typed(typed)
    return significant(number, digits, zeros=True)
