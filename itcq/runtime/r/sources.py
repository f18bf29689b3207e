"""The files that R code sources by a literal path, read from its text.

Observing R misses those that a function sources during a task, and all of them on a machine without R.
"""

import os
import re
from pathlib import Path

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_NOT_CODE = rf"#[^\n]*|{_STRING}"  # Matched first, so that what is inside is passed over.
_SOURCE = re.compile(
    rf"{_NOT_CODE}|\bsource(?:Cpp)?\s*\(\s*(?:\w+\s*=\s*(?:TRUE|FALSE|T|F)\s*,\s*)*(?:file\s*=\s*)?"
    rf"(?:(?:file\.path|(?:here::)?here)\s*\(\s*)?((?:{_STRING}\s*,?\s*)+)",
    re.DOTALL,
)


def named_sources(path: Path, folder: Path) -> list[Path]:
    """This file, the profile of the folder that R starts in, and what those source, at any depth."""
    return _sources(folder / ".Rprofile", folder, _sources(path, folder, []))


def _sources(path: Path, folder: Path, found: list[Path]) -> list[Path]:
    if path in found or not path.is_file():
        return found
    found.append(path)
    for strings in filter(None, _SOURCE.findall(path.read_text("utf-8", errors="surrogateescape"))):
        parts = [string[1:-1] for string in re.findall(_STRING, strings)]
        for base in (folder, path.parent):  # The second is for source(chdir = TRUE).
            _sources(Path(os.path.normpath(base / Path(*parts).expanduser())), folder, found)
    return found
