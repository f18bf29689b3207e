"""Finding the name or level that an author meant."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

_LISTED = 8  # choices in a message


def suggestion(given: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest of the known names or levels, or else lists them."""
    choices = list(known)
    numeric = [choice for choice in choices if isinstance(choice, int | float)]
    if numeric and isinstance(given, int | float):
        return f"Did you mean {min(numeric, key=lambda level: abs(level - given))!r}?"
    by_text = {str(choice).lower(): choice for choice in choices}
    if close := difflib.get_close_matches(str(given).lower(), by_text, n=1):
        return f"Did you mean {by_text[close[0]]!r}?"
    if not choices:
        return "The study has none."
    more = ", …" if len(choices) > _LISTED else "."
    return f"Choose from: {', '.join(map(repr, choices[:_LISTED]))}{more}"


def is_misspelling(given: str, name: str) -> bool:
    """Whether `given` looks like a slip for `name`, and not like a word of its own.

    Case and punctuation aside, a long name may have a letter or two wrong. Short names have honest
    neighbours (mse has mae and rmse; power has lower), so there a letter may only be moved, doubled or lost.
    """
    typed, meant = (re.sub(r"[\W_]", "", text.lower()) for text in (given, name))
    if re.search(r"\d", typed):  # As in coverage90.
        return False
    edits = difflib.SequenceMatcher(None, typed, meant).get_opcodes()
    wrong = sum(max(i2 - i1, j2 - j1) for kind, i1, i2, j1, j2 in edits if kind != "equal")
    if len(meant) > 5:
        return wrong <= (2 if typed[:1] == meant[0] else 1)  # Leverage is not coverage.
    one_lost = wrong == 1 and 3 <= len(typed) < len(meant)
    return one_lost or (wrong <= 2 and set(typed) == set(meant))
