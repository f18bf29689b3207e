"""The files that a study's modules import, read from their text so that imports inside functions count."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from itcq.errors import StudyError

Walker = Callable[[ast.AST], Iterable[ast.AST]]


class Import(NamedTuple):
    """`from ..a import b as c` has the `target` ("a", "b"), the `level` 2, and the `alias` "c"."""

    target: tuple[str, ...]
    level: int = 0
    alias: str | None = None

    def candidates(self, importer: Path, folders: Sequence[Path]) -> Iterator[tuple[Path, tuple[str, ...]]]:
        """The files that this might run, packages first, each with the rest of the target."""
        if self.target[0] == "itcq":
            return
        bases = importer.parents[self.level - 1 : self.level] if self.level else folders
        for depth in range(1, len(self.target) + 1):
            for base in bases:
                module = base.joinpath(*self.target[:depth])
                yield module.with_name(f"{module.name}.py"), self.target[depth:]
                yield module / "__init__.py", self.target[depth:]


def imports_in(nodes: Iterable[ast.AST]) -> Iterator[Import]:
    for node in nodes:
        match node:
            case ast.Import():
                for alias in node.names:
                    target = tuple(alias.name.split("."))
                    if alias.asname is None:  # `import a.b` binds `a`.
                        yield Import(target[:1], alias=target[0])
                    if alias.asname or len(target) > 1:
                        yield Import(target, alias=alias.asname)
            case ast.ImportFrom():
                module = node.module.split(".") if node.module else []
                for alias in node.names:
                    yield Import((*module, alias.name), node.level, alias.asname or alias.name)
            case _ if name := imported_by_name(node):
                yield Import(tuple(name.split(".")))


def imported_by_name(node: ast.AST) -> str | None:
    """The name in a call such as `import_module("a.b")`."""
    match node:
        case ast.Call(
            func=ast.Name("import_module") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(str(name))],
        ) if all(map(str.isidentifier, name.split("."))):
            return name
    return None


def outside_functions(root: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, in the order of the text, without the bodies of functions."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += [node.args, *getattr(node, "decorator_list", ())]
        else:
            waiting += reversed(list(ast.iter_child_nodes(node)))


def imported_files(start: Iterable[Path], folders: Sequence[Path], walk: Walker = ast.walk) -> set[Path]:
    """These Python files and all that they import from the folders."""
    found: set[Path] = set()
    waiting = list(start)
    while waiting:
        path = waiting.pop()
        if path not in found and any(map(path.is_relative_to, folders)) and path.is_file():
            found.add(path)
            nodes = list(walk(parse(path.read_bytes(), path)))
            for statement in [*imports_in(nodes), *_possible_imports(nodes, folders)]:
                waiting += [file for file, _ in statement.candidates(path, folders)]
    return found


def _possible_imports(nodes: list[ast.AST], folders: Sequence[Path]) -> Iterator[Import]:
    """Every module that a call such as `import_module(f"methods.{name}")` might mean."""
    for node in nodes:
        match node:
            case ast.Call(
                func=ast.Name("import_module") | ast.Attribute(attr="import_module"),
                args=[ast.JoinedStr([ast.Constant(str(start)), *_]) | ast.BinOp(ast.Constant(str(start)))],
            ) if re.fullmatch(r"\w[\w.]*", start):
                *package, prefix = start.split(".")
                for folder in folders:
                    files = folder.joinpath(*package).glob(f"{prefix}*.py")
                    yield from (Import((*package, file.stem)) for file in files)


def parse(source: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(source, path)
    except SyntaxError as error:
        raise StudyError(syntax_message(error, path)) from None


def syntax_message(error: SyntaxError, path: Path) -> str:
    place = f"{error.filename or path}{f', line {error.lineno}' if error.lineno else ''}"
    advice = (
        " Save the file as UTF-8." if re.search("null bytes|utf-8|encoding", error.msg, re.IGNORECASE) else ""
    )
    return f"{place}: SyntaxError: {error.msg}.{advice}"
