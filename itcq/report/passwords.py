"""Finding the passwords that must stay out of a pack."""

import mmap
import os
import re
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

_FILES = re.compile(r"\.(renviron|env|pgpass|netrc)(\..*)?|.*\.env", re.IGNORECASE)
# In a URL a password stands after the user's name, or in the query. A placeholder such as {password} is none.
_VALUE = r"""[^\s\0/@&"'{}$<>\\*]+"""
_IN_URL = (rf"""(://[^\s\0/:@"']*:){_VALUE}(?=@)""", rf"([?&]password=){_VALUE}")
_DISTINCT = 9  # characters, from which the database's own password is looked for outside URLs too


class Passwords:
    """Any password in a URL, and that of the database at `location`."""

    def __init__(self, location: str) -> None:
        own = [os.environ.get("PGPASSWORD", "")]
        if location.startswith("postgres"):
            url = urlsplit(location)
            own += [unquote(url.password or ""), *parse_qs(url.query).get("password", ())]
        # Each pattern's group is what stands before the password.
        exact = [f"(){re.escape(password)}" for password in own if len(password) >= _DISTINCT]
        self._patterns = [*_IN_URL, *exact]

    def are_in(self, path: Path) -> bool:
        if not path.stat().st_size:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(re.search(pattern.encode(), content) for pattern in self._patterns)

    def blanked(self, text: str) -> str:
        for pattern in self._patterns:
            text = re.sub(pattern, r"\1***", text)
        return text


def is_for_passwords(name: str) -> bool:
    """Whether this is one of the files in which people keep theirs."""
    return bool(_FILES.fullmatch(Path(name).name))
