"""A study's code: which files it is, and their text and hashes."""

import ast
import difflib
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from itcq.errors import StudyError

_SOURCE = {".py", ".r", ".stan"}
_KEPT = 1_000_000  # bytes; a larger data file is recorded by its hash alone
_SHOWN = 60  # lines of one file's difference

MENTIONED: list[Path] = []  # by what the study being loaded has made, such as each RFunction


class File(NamedTuple):
    hash: str
    text: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        is_source = path.suffix.lower() in _SOURCE
        if not is_source and path.stat().st_size > _KEPT:
            with path.open("rb") as stream:
                return cls(hashlib.file_digest(stream, "sha256").hexdigest(), None)
        content = path.read_bytes()
        if is_source:  # Git and editors change line ends without changing the program.
            content = content.replace(b"\r\n", b"\n")
        text = None if b"\0" in content else content.decode(errors="backslashreplace")
        return cls(hashlib.sha256(content).hexdigest(), text)


@dataclass(frozen=True)
class Code:
    """Files by their paths relative to the study's folder."""

    files: Mapping[str, File]

    @classmethod
    def read(cls, folder: Path, paths: Iterable[Path]) -> Self:
        files = {}
        for path in paths:
            if not path.is_file():
                raise StudyError(f"The study depends on {path}, which is not a file.")
            files[os.path.relpath(path, folder)] = File.read(path)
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
                before, after = (was.text or "").splitlines(), (now.text or "").splitlines()
                lines = difflib.unified_diff(before, after, lineterm="", n=1)
                yield from (f"  {line[:200]}" for line in itertools.islice(lines, 2, _SHOWN + 2))
                if next(lines, None) is not None:
                    yield "  ..."


def imported_files(start: Iterable[Path], folders: Sequence[Path]) -> set[Path]:
    """These Python files and all that they import from the folders, also inside functions."""
    found: set[Path] = set()
    waiting = list(start)
    while waiting:
        path = waiting.pop()
        if path not in found and any(map(path.is_relative_to, folders)) and path.is_file():
            found.add(path)
            waiting += _candidates(path, folders)
    return found


def _candidates(path: Path, folders: Sequence[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise StudyError(syntax_message(error, path)) from None
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                bases, names = folders, [alias.name for alias in node.names]
            case ast.ImportFrom():
                bases = [path.parents[node.level - 1]] if node.level else folders
                names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            case ast.Call(
                func=ast.Name("import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(str(name))],
            ) if all(map(str.isidentifier, name.split("."))):
                bases, names = folders, [name]
            case _:
                continue
        for base, name in itertools.product(bases, names):
            parts = name.split(".")
            for depth in range(0 if parts[0] == "itcq" else len(parts)):
                module = base.joinpath(*parts[: depth + 1])
                yield from (module.with_name(f"{module.name}.py"), module / "__init__.py")


def syntax_message(error: SyntaxError, path: Path) -> str:
    place = f"{error.filename or path}{f', line {error.lineno}' if error.lineno else ''}"
    advice = (
        " Save the file as UTF-8." if re.search("null bytes|utf-8|encoding", error.msg, re.IGNORECASE) else ""
    )
    return f"{place}: SyntaxError: {error.msg}.{advice}"
