"""The files that a study's modules import, read from their text so that imports inside functions count."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from itcq.errors import StudyError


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
