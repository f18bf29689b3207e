"""Users' text in a terminal."""

import re

# Control characters, and those that reverse the direction of what follows.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """`text` with what a terminal would obey written as escapes. Tabs and line ends stay."""
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return inert(text).replace("\n", "\\n").replace("\t", "\\t")
