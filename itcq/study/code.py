"""A study's code: which files it is, and their text and hashes."""

import difflib
import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from itcq.errors import StudyError

_SOURCE = {".py", ".r", ".stan"}
_KEPT = 1_000_000  # bytes; a larger data file is recorded by its hash alone
_SECRET = {".Renviron", ".env"}  # These often hold passwords, so only their hashes are recorded.
_SHOWN = 60  # lines of one file's difference


class File(NamedTuple):
    hash: str
    text: str | None

    @classmethod
    def read(cls, path: Path, *, keep_text: bool = True) -> Self:
        is_source = path.suffix.lower() in _SOURCE
        if is_source or (keep_text and path.name not in _SECRET and path.stat().st_size <= _KEPT):
            return cls.of(path.read_bytes(), is_source=is_source)
        with path.open("rb") as stream:
            return cls(hashlib.file_digest(stream, "sha256").hexdigest(), None)

    @classmethod
    def of(cls, content: bytes, *, is_source: bool = True) -> Self:
        if is_source:  # Git and editors change line ends without changing the program.
            content = content.replace(b"\r\n", b"\n")
        text = None if b"\0" in content else content.decode(errors="backslashreplace")
        return cls(hashlib.sha256(content).hexdigest(), text)


@dataclass(frozen=True)
class Code:
    """Files by their paths relative to the study's folder."""

    files: Mapping[str, File]

    @classmethod
    def read(cls, folder: Path, paths: Iterable[Path], known: Mapping[Path, File] | None = None) -> Self:
        """The files at `paths`, and those that are `known`, which are not read again."""
        files = {os.path.relpath(path, folder): file for path, file in (known or {}).items()}
        for path in paths:
            if not path.is_file():
                raise StudyError(f"The study depends on {path}, which is not a file.")
            if (name := os.path.relpath(path, folder)) not in files:
                files[name] = File.read(path)
        return cls(dict(sorted(files.items())))

    @property
    def hash(self) -> str:
        listing = sorted((name, file.hash) for name, file in self.files.items())
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()

    def is_in(self, folder: Path) -> bool:
        """Whether every file is in that folder, unchanged."""
        return all(
            (folder / name).is_file() and File.read(folder / name).hash == file.hash
            for name, file in self.files.items()
        )

    def changes_from(self, old: "Code") -> Iterator[str]:
        """Lines that say how this code differs from `old`."""
        for name in sorted(self.files.keys() | old.files.keys()):
            was, now = old.files.get(name), self.files.get(name)
            if was is None or now is None:
                yield f"file {'added' if was is None else 'removed'}: {name}"
            elif was.hash != now.hash:
                yield f"file changed: {name}"
                if was.text is None or now.text is None:
                    continue
                before, after = was.text.splitlines(), now.text.splitlines()
                lines = difflib.unified_diff(before, after, lineterm="", n=1)
                yield from (f"  {line[:200]}" for line in itertools.islice(lines, 2, _SHOWN + 2))
                if next(lines, None) is not None:
                    yield "  ..."
