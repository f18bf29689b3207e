"""Finding the passwords that must stay out of a pack."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

_FILES = re.compile(r"\.(renviron|env|pgpass|netrc)(\..*)?|.*\.env", re.IGNORECASE)
# A password stands after the user's name, or in the query. Placeholders such as {password} are none.
_VALUE = r"""[^\s/@&"'{}$<>\\*]+"""
_IN_URL = rf"""(://[^\s/:@"']*:){_VALUE}(?=@)|([?&]password=){_VALUE}"""
_DISTINCT = 9  # characters, from which the database's own password is looked for outside URLs too


class Passwords:
    """Any password in a URL, and that of the database at `location`."""

    def __init__(self, location: str) -> None:
        own = [os.environ.get("PGPASSWORD", "")]
        if location.startswith("postgres"):
            url = urlsplit(location)
            own += [unquote(url.password or ""), *parse_qs(url.query).get("password", ())]
        exact = [re.escape(password) for password in own if len(password) >= _DISTINCT]
        self._pattern = re.compile("|".join([_IN_URL, *exact]))

    def are_in(self, content: bytes) -> bool:
        return bool(self._pattern.search(content.decode(errors="replace")))

    def blanked(self, text: str) -> str:
        return self._pattern.sub(r"\1\2***", text)


def is_for_passwords(name: str) -> bool:
    """Whether this is one of the files in which people keep theirs."""
    return bool(_FILES.fullmatch(Path(name).name))
