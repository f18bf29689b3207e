"""The top-level code that may change what every part shares: a library's state, the process's, or a file.

Code that only builds or alters the study's own values is left out, since those are traced as they now are.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from itcq.runtime.python.fingerprints import syntax
from itcq.runtime.python.fingerprints.graph import Node
from itcq.runtime.python.fingerprints.program import Program
from itcq.runtime.python.fingerprints.syntax import Chain
from itcq.runtime.python.importing import absolute
from itcq.runtime.python.imports import imports_in, outside_functions

# Only those functions of these libraries change a setting whose names say so. Any function of another may.
_FAMILIAR = sys.stdlib_module_names | {
    *("itcq", "numpy", "scipy", "pandas", "polars", "pyarrow", "numba", "statsmodels", "patsy", "sklearn"),
    *("lifelines", "yaml"),
}
_SETTER = re.compile(
    r"(re)?set(?!diff|xor|_index|_axis|_params)\w+|simplefilter|filterwarnings|putenv|unsetenv|chdir|umask|__enter__"
    r"|(register|overload|enable|disable|config|patch|install)\w*|system|run|call|check_call|Popen"
)
_WRITER = re.compile(r"write(_text|_bytes|lines)?|dump|save(txt|z\w*)?|tofile|to_(csv|json|pickle|parquet)")
_HARMLESS = {"logging", "matplotlib", "seaborn", "tqdm"}  # These change only what is shown.
_SETTINGS = {"os", "decimal", "warnings"}  # Their objects are the process's, whichever variable holds them.
_ALTERING = {"update", "pop", "clear", "insert", "append"}


def changes_settings(origin: Chain, *, discarded: bool) -> bool:
    """Whether a call of what a library has under this dotted name may do more than return a value."""
    library, name = origin[0], origin[-1]
    if library in _HARMLESS:
        return False
    if library in _FAMILIAR:
        return any(map(_SETTER.fullmatch, origin[1:])) or (library in _SETTINGS and name in _ALTERING)
    return discarded or not name[0].isupper()


class Effects:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._libraries = {
            path: {
                statement.alias: statement.target
                for statement in imports_in(ast.walk(tree))
                if not statement.level and not program.own_files(path, statement)
                if not program.owns(sys.modules.get(statement.target[0]))
            }
            for path, tree in program.trees.items()
        }

    def nodes(self) -> Iterator[Node]:
        for path in self._program.loaded.modules:
            body = [node for node in self._program.trees[path].body if not syntax.is_idle(node)]
            decorators: dict[str, ast.AST] = {}  # One that is used again adds nothing.
            for statement in body:
                effects = list(self._effects_in(path, statement, set()))
                for decorator in getattr(statement, "decorator_list", ()):
                    if inside := [node for node in effects if node in ast.walk(decorator)]:
                        decorators[syntax.normal_form(decorator)] = decorator
                        effects = [node for node in effects if node not in inside]
                for effect in effects if _calls_stand_alone(statement, effects) else [statement]:
                    yield self._program.statement(path, effect)
                    yield from (self._program.statement(path, other) for other in _rebinding(effect, body))
            yield from (self._program.statement(path, decorators[text]) for text in sorted(decorators))

    def _effects_in(self, path: Path, root: ast.AST, entered: set[ast.AST]) -> Iterator[ast.AST]:
        nodes = list(outside_functions(root))
        discarded = {
            node.value for node in nodes if _discards(node) and isinstance(node, ast.Expr | ast.Assign)
        }
        for node in nodes:
            match node:
                case ast.Call(ast.Name("setattr" | "delattr"), [target, *_]):
                    if self._is_shared(path, target):
                        yield node
                case ast.Call(ast.Name("exec" | "eval")):
                    yield node
                case ast.Call():
                    if self._call_has_effect(path, node.func, entered, discarded=node in discarded):
                        yield node
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    if self._is_shared(path, node.value):
                        yield node
                case ast.FunctionDef() | ast.ClassDef():
                    for decorator in node.decorator_list:
                        if self._call_has_effect(path, decorator, entered, discarded=False):
                            yield decorator

    def _is_shared(self, path: Path, target: ast.AST) -> bool:
        """Whether the object that is being altered belongs to a library."""
        origin = self._origin(path, _through_calls(target))
        return bool(origin) and origin[0] not in _HARMLESS

    def _call_has_effect(
        self, path: Path, callee: ast.AST, entered: set[ast.AST], *, discarded: bool
    ) -> bool:
        chain = _through_calls(callee)
        if isinstance(callee, ast.Attribute) and _WRITER.fullmatch(callee.attr):  # A task may read the file.
            return True
        if origin := self._origin(path, chain):
            return changes_settings(origin, discarded=discarded)
        for function in self._own_functions(path, chain):
            definition = self._program.definition(function.__code__)
            if definition and definition not in entered:
                home, inside = absolute(function.__code__.co_filename), entered | {definition}
                if any(any(self._effects_in(home, node, inside)) for node in _run_by(definition)):
                    return True
        return False

    def _origin(self, path: Path, chain: Chain) -> Chain:
        """The dotted name in a library that this one stands for, or () if it is the study's own."""
        if chain and chain[0] in self._libraries[path]:
            return self._libraries[path][chain[0]] + chain[1:]
        value, rest = self._value(path, chain)
        if isinstance(value, ModuleType):
            return () if self._program.owns(value) else (*value.__name__.split("."), *rest)
        # From Python 3.13 a `partial`, which has no name, counts as a routine.
        is_named = (inspect.isroutine(value) and hasattr(value, "__name__")) or isinstance(value, type)
        home = getattr(value if is_named else type(value), "__module__", None) or "builtins"
        library = home.partition(".")[0]
        if home not in sys.modules or self._program.owns(sys.modules[home]) or library == "builtins":
            return ()
        if is_named:
            return (library, value.__name__, *rest)
        return () if library in _FAMILIAR - _SETTINGS else (library, type(value).__name__, *rest)

    def _value(self, path: Path, chain: Chain) -> tuple[Any, Chain]:
        """What a dotted name leads to through the study's modules, and the rest of the name."""
        value: object = self._program.loaded.modules.get(path)
        while chain and self._program.owns(value):
            value, chain = vars(value).get(chain[0]), chain[1:]
        return value, chain

    def _own_functions(self, path: Path, chain: Chain) -> list[FunctionType]:
        value, rest = self._value(path, chain)
        members = [value] if not rest else [value, inspect.getattr_static(value, rest[0], None)]
        if not isinstance(value, FunctionType):
            special = ("__init__", "__post_init__") if isinstance(value, type) else ("__call__",)
            members += [inspect.getattr_static(value, name, None) for name in special]
        members += [inspect.getattr_static(member, "__wrapped__", None) for member in members]
        members += [member.__func__ for member in members if type(member) in (staticmethod, classmethod)]
        return [member for member in members if isinstance(member, FunctionType)]


def _through_calls(node: ast.AST) -> Chain:
    """The names in an expression such as `a.b().c[0].d`."""
    match node:
        case ast.Call(inner) | ast.Subscript(inner):
            return _through_calls(inner)
        case ast.Attribute(inner, name):
            return (*start, name) if (start := _through_calls(inner)) else ()
    return syntax.chain_of(node)


def _discards(node: ast.AST) -> bool:
    match node:
        case ast.Expr() | ast.Assign([ast.Name("_")]):
            return True
    return False


def _run_by(function: syntax.Function) -> Iterator[ast.AST]:
    """The statements of a function, and of the functions inside it that it calls."""
    body = syntax.body_of(function)
    nodes = [node for statement in body for node in outside_functions(statement)]
    called = {syntax.chain_of(node.func) for node in nodes if isinstance(node, ast.Call)}
    yield from body
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and (node.name,) in called:
            yield from _run_by(node)


def _calls_stand_alone(statement: ast.stmt, effects: list[ast.AST]) -> bool:
    """Whether the rest of the statement has no bearing on these effects."""
    branching = (ast.comprehension, ast.IfExp, ast.BoolOp)
    return not effects or (
        isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)
        and all(isinstance(effect, ast.Call) for effect in effects)
        and not any(isinstance(node, branching) for node in outside_functions(statement))
    )


def _rebinding(effect: ast.AST, body: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that set a variable which the effect used, if its value may have changed since."""
    used = {node.id for node in ast.walk(effect) if isinstance(node, ast.Name) and type(node.ctx) is ast.Load}
    setters = [(statement, names) for statement in body if (names := used & _set_by(statement))]
    line = getattr(effect, "end_lineno", 0)
    changed = {name for statement, names in setters if statement.lineno > line for name in names}
    return [statement for statement, names in setters if names & changed]


def _set_by(statement: ast.stmt) -> set[str]:
    nodes = outside_functions(statement)
    targets = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)]
    return {chain[0] for chain in map(_through_calls, targets) if chain}
