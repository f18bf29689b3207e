"""Finding the passwords that must stay out of a pack."""

import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

_FILES = re.compile(r"\.(renviron|env|pgpass|netrc)(\..*)?|.*\.env", re.IGNORECASE)

# A password may have any character. It stands in code or in JSON, so it ends at a quote that closes a string.
_QUOTE = r"""\\?["']"""
_CLOSING = rf"""{_QUOTE}(?:[\s,:;+)\]}}"']|$)"""
_CHARACTER = rf"(?:(?!{_CLOSING})(?:\\.|[^\x00-\x1f\\]))"
_PLACEHOLDER = r"(?:\$?\{[^{}\n]*\}|\$[A-Z_][A-Z0-9_]*|%(?:\(\w+\))?s|<[\w -]+>|\*+)"


def _value(end: str) -> str:
    """What stands before `end`, unless it is nothing, or a placeholder such as {password} and no more."""
    return rf"(?!{_PLACEHOLDER}?(?:{end})){_CHARACTER}{{1,1000}}?(?={end})"


_WORD_END = rf"[\x00- ]|$|{_CLOSING}"
_PORT = rf"(?:\d+|{_PLACEHOLDER})(?:/|{_WORD_END})"
_BEFORE_HOST = rf"@(?!(?:(?!{_WORD_END}).){{0,1000}}@)"  # The last @ of the word.
_UNQUOTED = rf"(?!{_QUOTE}){_value(_WORD_END)}"
_SETTING = r"""= *(?:'[^'\n]*'|[^\s,;'=]+)"""

# Each pattern's group is what stands before the password.
_PATTERNS = (
    # scheme://user:secret@host
    rf"""(://[^\x00- /:"'\[]*:)(?!{_PORT}){_value(_BEFORE_HOST)}""",
    # ?password=secret&user=me
    rf"([?&;](?i:password)=)(?!{_QUOTE})" + _value(rf"[&;](?:\w+=|{_WORD_END})|{_WORD_END}"),
    # password="secret", in libpq's keywords or in code
    rf"((?i:password) *(?:=|<-) *(?!{_CLOSING}){_QUOTE}){_value(_CLOSING)}",
    # libpq's "host=h password=secret". In code, a comma would stand before the name of an argument.
    rf"""((?:{_SETTING} +|["'] *)password *= *)(?!=){_UNQUOTED}""",
    # The same with a line for each setting, unless it is a call or a look-up in code.
    rf"({_SETTING}\s+password=)(?![\w.]+[(\[]){_UNQUOTED}",
)
_DISTINCT = 9  # characters, from which the database's own password is looked for anywhere


class Passwords:
    """Any password in a URL or a connection's settings, and that of the database at `location`."""

    def __init__(self, location: str) -> None:
        own = [os.environ.get("PGPASSWORD", "")]
        if location.startswith("postgres"):
            url = urlsplit(location)
            own += [unquote(url.password or ""), *parse_qs(url.query).get("password", ())]
        exact = [f"(){re.escape(password)}" for password in own if len(password) >= _DISTINCT]
        self._patterns = [*_PATTERNS, *exact]

    def are_in(self, path: Path) -> bool:
        if not path.stat().st_size:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(re.search(pattern.encode(), content) for pattern in self._patterns)

    def are_among(self, texts: Iterable[str]) -> bool:
        found = re.compile("|".join(self._patterns)).search
        return any(map(found, texts))

    def blanked(self, text: str) -> str:
        for pattern in self._patterns:
            text = re.sub(pattern, r"\1***", text)
        return text


def is_for_passwords(name: str) -> bool:
    """Whether this is one of the files in which people keep theirs."""
    return bool(_FILES.fullmatch(Path(name).name))
