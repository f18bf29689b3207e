"""Reading source text: its normal form, the names that it uses, and which part of it a function is."""

import ast
import dis
import re
from collections.abc import Iterable, Iterator
from types import CodeType

from itcq.runtime.python.imports import imported_by_name

Chain = tuple[str, ...]  # `a.b.c` is ("a", "b", "c").
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_NO_MEANING = {"ctx", "kind", "type_comment", "type_ignores", "returns"}
_UNTRACEABLE_NAMES = {"globals", "eval", "exec", "__import__"}
_UNTRACEABLE_ATTRIBUTES = {"__globals__", "f_globals", "__subclasses__", "getmodule", "resolve_name"}
_BOOKKEEPING = {"RESUME", "RETURN_VALUE", "COPY_FREE_VARS", "MAKE_CELL", "RETURN_GENERATOR"}
_R_TOKEN = re.compile(
    r"""[rR](["'])(-*)(?:\(.*?\)|\[.*?\]|\{.*?\})\2\1"""  # a raw string
    r"""|(["'`])(?:\\.|(?!\3).)*\3|%[^%\n]*%|#[^\n]*|[\w.]+|[-<>=!&|:*]+|\S|\n""",
    re.DOTALL,
)


def normal_form(node: object) -> str:
    """Like `ast.dump`, without prose and without the empty fields that newer versions of Python add."""
    if isinstance(node, list):
        return f"[{','.join(normal_form(item) for item in node if not is_idle(item))}]"
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.JoinedStr):
        return "f" + normal_form([part for part in node.values if getattr(part, "value", None) != ""])
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [
        f"{name}={normal_form(value)}"
        for name, value in sorted(ast.iter_fields(node))
        if name not in _NO_MEANING and value not in (None, [])
    ]
    return f"{type(node).__name__}({','.join(fields)})"


def normal_r(text: str) -> str:
    """R code without its comments, blank lines and spacing."""
    tokens = [found[0] for found in _R_TOKEN.finditer(text) if not found[0].startswith("#")]
    kept = [token for before, token in zip(["\n", *tokens], tokens, strict=False) if before + token != "\n\n"]
    return " ".join(kept).rstrip()


def is_idle(node: object) -> bool:
    """Whether this is a docstring, `pass`, or a block that runs only when its file is run as a script."""
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.If(
            ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])
            | ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")]),
            orelse=[],
        ):
            return True
    return False


def walk(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """As `ast.walk`, without what is idle."""
    waiting = list(roots)
    while waiting:
        if not is_idle(node := waiting.pop()):
            yield node
            waiting += ast.iter_child_nodes(node)


def body_of(function: Function) -> list[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else [*function.body]


def chain_of(node: ast.AST) -> Chain:
    """The dotted name that this expression is, or () if it is something else."""
    if isinstance(node, ast.Attribute) and (start := chain_of(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def chains_in(nodes: list[ast.AST]) -> set[Chain]:
    """The dotted names among these nodes, each at its full length."""
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    return {chain for node in nodes if node not in inner and (chain := chain_of(node))}


def names_in(nodes: list[ast.AST]) -> set[str]:
    fields = (getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg"))
    return {name for name in fields if name}


def texts_in(nodes: list[ast.AST]) -> set[str]:
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def is_untraceable(nodes: list[ast.AST]) -> bool:
    """Whether this code can reach a variable or a module without naming it."""
    literal_imports = {node.func for node in nodes if isinstance(node, ast.Call) and imported_by_name(node)}
    for node in nodes:
        match node:
            case ast.Name("import_module") | ast.Attribute(attr="import_module"):
                if node not in literal_imports:
                    return True
            case ast.Name(name) if name in _UNTRACEABLE_NAMES:
                return True
            case ast.Attribute(attr=name) if name in _UNTRACEABLE_ATTRIBUTES:
                return True
            case ast.Attribute(ast.Name("sys"), "modules") | ast.Attribute(ast.Name("builtins")):
                return True
    return False


def global_names(code: CodeType) -> set[str]:
    """The global variables that this code uses, with the functions and classes inside it."""
    operations = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    return names.union(*(global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def first_line(function: Function) -> int:
    return min(node.lineno for node in [function, *getattr(function, "decorator_list", ())])


def definition_of(code: CodeType, on_its_line: list[Function]) -> Function | None:
    """Which of the functions that start on its first line this code was compiled from."""
    named = [node for node in on_its_line if getattr(node, "name", "<lambda>") == code.co_name]
    if len(named) == 1:
        return named[0]
    places = [step.positions for step in dis.get_instructions(code) if step.opname not in _BOOKKEEPING]
    spans = [_span(place) for place in places if place and place.end_col_offset]
    around = [
        node
        for node in named
        if isinstance(node, ast.Lambda)
        and spans
        and all(_span(node.body)[0] <= start and end <= _span(node.body)[1] for start, end in spans)
    ]
    return max(around, key=lambda node: node.col_offset, default=None)  # The innermost starts last.


def _span(place: ast.expr | dis.Positions) -> tuple[tuple[int, int], tuple[int, int]]:
    return (place.lineno or 0, place.col_offset or 0), (place.end_lineno or 0, place.end_col_offset or 0)
