"""A study's own modules, and what the names in their code refer to."""

import ast
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from itcq.runtime.python.fingerprints import syntax
from itcq.runtime.python.fingerprints.graph import Node
from itcq.runtime.python.fingerprints.syntax import Chain, Function
from itcq.runtime.python.importing import absolute
from itcq.runtime.python.imports import Import, imports_in, outside_functions, parse
from itcq.runtime.python.loading import Loaded
from itcq.study.study import Study

_UNDEFINED = Node("undefined", immutable=True)  # A built-in name, or one that is given its value later.


class Program:
    """A module that loading imports counts by its values. One that only a function imports is never run
    here, and counts by its whole text.
    """

    def __init__(self, loaded: Loaded) -> None:
        self.loaded, self.folder = loaded, loaded.path.parent
        self.trees = {path: parse(source, path) for path, source in sorted(loaded.sources.items())}
        self._folders = list(loaded.folders)
        self._unimported: dict[Path, Node] = {}
        self._functions: dict[tuple[Path, int], list[Function]] = defaultdict(list)
        for path, tree in self.trees.items():
            for node in ast.walk(tree):
                if isinstance(node, Function):
                    self._functions[path, syntax.first_line(node)].append(node)
        self._library_imports = cache(self._find_library_imports)

    def owns(self, module: object) -> bool:
        if not issubclass(type(module), ModuleType):
            return False
        if file := vars(module).get("__file__"):
            return absolute(file) in self.trees
        folders = map(absolute, vars(module).get("__path__", ()))  # A package without an __init__.py
        return any(path.is_relative_to(folder) for folder in folders for path in self.trees)

    def definition(self, code: CodeType) -> Function | None:
        on_its_line = self._functions.get((absolute(code.co_filename), code.co_firstlineno), [])
        return syntax.definition_of(code, on_its_line)

    def function(self, function: FunctionType, definition: Function) -> Node:
        code, path = function.__code__, absolute(function.__code__.co_filename)
        nodes = list(syntax.walk(syntax.body_of(definition)))
        chains, used = syntax.chains_in(nodes), syntax.global_names(code)
        captured = closure_of(function)
        # The compiler adds some names that the text lacks, such as the `__class__` that super() needs.
        chains |= {(name,) for name in (used | captured.keys()) - {chain[0] for chain in chains}}
        reached = self.variables(path, function.__globals__, [chain for chain in chains if chain[0] in used])
        reached += self.variables(path, captured, [chain for chain in chains if chain[0] in captured])
        return self._code(definition, nodes, reached + self._imported(path, nodes, chains))

    def statement(self, path: Path, statement: ast.AST) -> Node:
        """Code at the top level of an imported module."""
        nodes = list(syntax.walk([statement]))
        variables = vars(self.loaded.modules[path])
        return self._code(statement, nodes, self.variables(path, variables, syntax.chains_in(nodes)))

    def variables(self, path: Path, scope: Mapping[str, Any], chains: Iterable[Chain]) -> list[object]:
        """The values of these dotted names, in code from the file `path`."""
        found = dict(self._follow(path, scope, chain) for chain in chains)
        return [Node(".".join(chain), [found[chain]], immutable=True) for chain in sorted(found)]

    def module(self, module: ModuleType) -> Node:
        """All the variables of one of the study's modules."""
        names = [
            (name,)
            for name, value in vars(module).items()
            if name == "__getattr__" or not name.startswith("__")
            if not issubclass(type(value), Study) and not self._is_imported_late(value)
        ]
        return Node("module", self.variables(_file_of(module), vars(module), names))

    @cached_property
    def everything(self) -> Node:
        """What code might reach if it computes names."""
        reached: list[object] = []
        vars(self)["everything"] = node = Node("everything", reached)  # It may lead back to itself.
        reached += [self.loaded.modules.get(path) or self._text(path) for path in self.trees]
        return node

    @cached_property
    def all_text(self) -> Node:
        """What might have gone into an object whose contents cannot be read."""
        return Node(syntax.normal_form(list(self.trees.values())), [self.everything])

    def named_in(self, words: set[str]) -> Iterator[object]:
        for path, module in self.loaded.modules.items():
            variables = vars(module)
            names = [(word,) for word in words & variables.keys() if type(variables[word]) is not Study]
            yield from self.variables(path, variables, names)

    def file(self, path: Path) -> Node:
        """A registered file, as it was when it was hashed."""
        name = os.path.relpath(path, self.folder)
        file = self.loaded.code.files[name]
        if path in self.trees:
            content = syntax.normal_form(self.trees[path])
        elif path.suffix.lower() == ".r" and file.text:
            content = syntax.normal_r(file.text)
        else:
            content = file.hash
        return Node(f"file {path.name} {content}", immutable=True)

    def own_files(self, path: Path, statement: Import) -> list[tuple[Path, Chain]]:
        """The study's files that an import in the file `path` runs, each with the rest of its target."""
        candidates = [*statement.candidates(path, self._folders)]
        if statement.level:
            package = path.parents[statement.level - 1]
            candidates.insert(0, (package / "__init__.py", statement.target))
        return [(file, rest) for file, rest in candidates if file in self.trees]

    def _code(self, root: ast.AST, nodes: list[ast.AST], reached: list[object]) -> Node:
        if syntax.is_untraceable(nodes):
            reached.append(self.everything)
        names = syntax.names_in(nodes)
        if "RFunction" in names:  # One that is yet to be made may run any of the R files.
            files = (absolute(self.folder / name) for name in self.loaded.code.files)
            reached += [self.file(path) for path in files if path not in self.trees]
        return Node(syntax.normal_form(root), reached, syntax.texts_in(nodes), names)

    def _follow(self, path: Path, scope: Mapping[str, Any], chain: Chain) -> tuple[Chain, object]:
        """As much of a dotted name as leads through the study's modules, and the value that it leads to."""
        name, rest = chain[:1], chain[1:]
        if chain[0] not in scope:
            return name, _UNDEFINED
        value = scope[chain[0]]
        if origin := self._library_imports(path).get((chain[0], id(value))):
            is_renamed_import = origin == "importlib.import_module" and name != ("import_module",)
            leads_anywhere = value is sys.modules or is_renamed_import
            return name, self.everything if leads_anywhere else Node(origin, immutable=True)
        if rest and self.owns(value) and rest[0] != "__dict__" and "__getattr__" not in vars(value):
            followed, value = self._follow(_file_of(value), vars(value), rest)
            return name + followed, value
        return name, value

    def _find_library_imports(self, path: Path) -> dict[tuple[str | None, int], str]:
        """The origin of what `from library import name` gave, by its name here and its identity."""
        found = {}
        for statement in imports_in(outside_functions(self.trees[path]) if path in self.trees else ()):
            library = sys.modules.get(".".join(statement.target[:-1]))
            if library and not statement.level and not self.owns(library):
                value = vars(library).get(statement.target[-1])
                if not isinstance(value, ModuleType | int | float | str | None):
                    found[statement.alias, id(value)] = ".".join(statement.target)
        return found

    def _imported(self, path: Path, nodes: list[ast.AST], chains: set[Chain] | None) -> list[object]:
        """What the imports among these nodes reach, given the names that are used, if they are known."""
        reached: list[object] = []
        for statement in imports_in(nodes):
            files = self.own_files(path, statement)
            reached += [self._text(file) for file, _ in files if file not in self.loaded.modules]
            if files and (module := self.loaded.modules.get(files[-1][0])):
                rest = files[-1][1]
                uses = [chain[1:] for chain in chains or () if chain[0] == statement.alias] or [()]
                paths = [("module", *rest, *use) if rest != ("*",) else ("module",) for use in uses]
                reached += self.variables(path, {"module": module}, paths)
        return reached

    def _text(self, path: Path) -> Node:
        if path not in self._unimported:
            tree, reached = self.trees[path], list[object]()
            self._unimported[path] = Node("unimported module", reached)  # It may lead back to itself.
            nodes = list(syntax.walk([tree]))
            reached.append(self._code(tree, nodes, self._imported(path, nodes, None)))
        return self._unimported[path]

    def _is_imported_late(self, value: Any) -> bool:
        return self.owns(value) and _file_of(value) in self.trees.keys() - self.loaded.modules.keys()


def closure_of(function: FunctionType) -> dict[str, object]:
    captured: dict[str, object] = dict.fromkeys(function.__code__.co_freevars, _UNDEFINED)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            captured[name] = cell.cell_contents
    return captured


def _file_of(module: ModuleType) -> Path:
    return absolute(vars(module).get("__file__") or "")
