"""Which parts an edit may have changed, judged from the text alone, which is all that itcq 0.1.0 stored.

A plain statement only gives a value to names, and a change spreads from it to the statements that use those.
If a change reaches any other kind of statement, it may have changed everything.
"""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from itcq.runtime.python.fingerprints import syntax
from itcq.runtime.python.fingerprints.effects import changes_settings
from itcq.runtime.python.fingerprints.graph import FORMULA, words_in
from itcq.runtime.python.imports import imports_in, outside_functions
from itcq.study.code import Code, File

_POSITIONAL = ("name", "cells", "repeats", "seed", "run")
_PLAIN_CALLS = {
    *vars(builtins),
    "Study",
    "compare",
    "grid",
    "Pilot",
    "Protocol",
    "RFunction",
    "Claim",
    "Check",
}
_PLAIN_CALLS -= {"next", "exec", "eval", "setattr", "delattr", "open", "globals", "vars", "locals"}
_PLAIN_METHODS = {"items", "keys", "values", "get", "copy", "format", "join", "split", "strip", "tolist"}
_LEAD_ANYWHERE = {("importlib", "import_module"), ("sys", "modules")}
_DRAWS = re.compile("random|rvs|qmc")


class Changes(NamedTuple):
    task: bool
    methods: list[str]
    rules: bool
    cell_types: bool


class _Statement(NamedTuple):
    text: str
    defines: frozenset[str]  # A part that the study declares has a name such as "<decide>".
    node: ast.stmt | ast.expr


def changed_parts(old: Code, new: Code, main: str, methods: list[str]) -> Changes:
    edited = [
        name
        for name, file in old.files.items()
        if _content(name, file) != _content(name, new.files.get(name))
    ]
    if not edited:
        return Changes(False, [], False, False)
    try:
        before, after = _Text(old, main), _Text(new, main)
    except (SyntaxError, KeyError, ValueError):
        return Changes(True, methods, True, True)
    was, now = (Counter(statement.text for statement in text.statements) for text in (before, after))
    differing = {text for text in was | now if was[text] != now[text]}
    data = [name.rpartition("/")[2] for name in edited if not _is_python(name)]
    differing |= {text for text in now if any(name in text for name in data)}
    reordered = before.order(differing) != after.order(differing)

    names: set[str] = set()
    waiting = {(text, one): text.uses(one.node) for text in (before, after) for one in text.statements}
    reached = [(text, statement) for text, statement in waiting if statement.text in differing]
    while reached:
        for text, statement in reached:
            if not text.is_plain(statement.node):
                return Changes(True, methods, True, False)
            names |= statement.defines
            del waiting[text, statement]
        reached = [key for key, used in waiting.items() if used is None or used & names]

    task = bool(reordered or data or names & {"<task>", "<prepare>", "<per_cell>", "<files>"})
    parts = {name: f"<method {name}>" if name in after.methods else "<methods>" for name in methods}
    changed = [name for name, part in parts.items() if task or part in names]
    removed, added = before.numbers(differing), after.numbers(differing)
    retyped = {number for _, number in removed - added} & {number for _, number in added - removed}
    return Changes(task, changed, reordered or "<decide>" in names, "<cells>" in names and bool(retyped))


def _is_python(name: str) -> bool:
    return name.lower().endswith(".py")


def _content(name: str, file: File | None) -> str | None:
    if file and file.text and name.lower().endswith(".r"):
        return syntax.normal_r(file.text)
    return file.hash if file else None


class _Text:
    """The top-level statements of one version. The call of `Study` is split into one for each part."""

    def __init__(self, code: Code, main: str) -> None:
        trees = {
            name: ast.parse((file.text or "").removeprefix("\ufeff"))
            for name, file in code.files.items()
            if _is_python(name)
        }
        self._body = [node for tree in trees.values() for node in tree.body if not syntax.is_idle(node)]
        self._modules = {part for name in trees for part in name[:-3].split("/")}
        self._imports = {found.alias: found.target for found in imports_in(self._body)}
        self._has_formulas = any(map(FORMULA.search, syntax.texts_in(list(syntax.walk(self._body)))))
        self.methods: list[str] = []
        self.statements = [
            _Statement(f"{name} {syntax.normal_form(node)}", frozenset(_defined(node)), node)
            for name, tree in trees.items()
            for statement in tree.body
            if not syntax.is_idle(statement)
            for node in _split_import(statement)
        ]
        [study] = [s for s in self.statements if "study" in s.defines and s.node in trees[main].body]
        self.statements += [
            _Statement(f"{part} {syntax.normal_form(node)}", frozenset([f"<{part}>"]), node)
            for part, node in self._parts(study.node)
        ]

    def _parts(self, statement: ast.AST) -> Iterator[tuple[str, ast.expr]]:
        study = statement.value if isinstance(statement, ast.Assign) else ast.Name("study")
        arguments = self._arguments(study, "Study", _POSITIONAL)
        if not arguments:
            yield from ((part, study) for part in ("task", "decide"))
            return
        run = arguments.pop("run")
        yield from arguments.items()
        comparison = self._arguments(self._resolved(run), "compare", ("generate", "methods"))
        yield "task", comparison.get("generate", run)
        if comparison:
            yield "methods", comparison["methods"]
            entries = self._resolved(comparison["methods"])
            if isinstance(entries, ast.Dict) and all(isinstance(key, ast.Constant) for key in entries.keys):
                for key, method in zip(entries.keys, entries.values, strict=True):
                    self.methods.append(ast.literal_eval(key or ""))
                    yield f"method {self.methods[-1]}", method

    def _arguments(self, call: ast.expr, function: str, positional: tuple[str, ...]) -> dict[str, ast.expr]:
        """By name, if this is a call of that function of itcq's that spells them all out."""
        if not isinstance(call, ast.Call) or syntax.chain_of(call.func)[-1:] != (function,):
            return {}
        named = {keyword.arg or "**": keyword.value for keyword in call.keywords}
        is_own = any(function in _defined(node) for node in self._body if type(node) is not ast.ImportFrom)
        if is_own or "**" in named or any(isinstance(argument, ast.Starred) for argument in call.args):
            return {}
        return dict(zip(positional, call.args, strict=False)) | named

    def _resolved(self, node: ast.expr) -> ast.expr:
        """The expression that a name stands for, if it is set just once."""
        if isinstance(node, ast.Name):
            match [other for other in self._body if node.id in _defined(other) and not _is_import(other)]:
                case [ast.Assign([ast.Name()], value) | ast.AnnAssign(value=ast.expr() as value)]:
                    return value
        return node

    def order(self, differing: set[str]) -> list[str]:
        """The unchanged statements whose place may matter."""
        times_set = Counter(name for statement in self.statements for name in statement.defines)
        return [
            text
            for text, defines, node in self.statements
            if text not in differing and not isinstance(node, ast.expr)
            if not (isinstance(node, ast.FunctionDef) or _is_import(node))
            or not self.is_plain(node)
            or any(times_set[name] > 1 for name in defines)
        ]

    def numbers(self, differing: set[str]) -> set[tuple[type, object]]:
        nodes = syntax.walk(statement.node for statement in self.statements if statement.text in differing)
        return {(type(node.value), node.value) for node in nodes if isinstance(node, ast.Constant)}

    def uses(self, root: ast.AST) -> set[str] | None:
        """The top-level names that a statement may use, or None if it may use any."""
        nodes = list(syntax.walk([root]))
        chains = syntax.chains_in(nodes)
        if isinstance(root, ast.FunctionDef):  # It is compiled only to tell its local names from the others.
            outer = syntax.global_names(compile(ast.Module([root], []), "", "exec", dont_inherit=True))
            chains = {chain for chain in chains if chain[0] in outer}
        modules = {alias for alias, target in self._imports.items() if target[-1] in self._modules}
        whole = [chain for chain in chains if chain[0] in modules and chain[-1] in {*modules, "__dict__"}]
        imported = {name for found in imports_in(nodes) for name in found.target}
        origins = {self._imports.get(chain[0], ())[-2:] for chain in chains if len(chain) == 1}
        is_untraceable = syntax.is_untraceable(nodes) or origins & _LEAD_ANYWHERE
        if whole or is_untraceable or (imported & self._modules and not _is_import(root)):
            return None
        used = {name for chain in chains for name in (chain if chain[0] in modules else chain[:1])}
        formulas = words_in(syntax.texts_in(nodes)) - {"study"} if self._has_formulas else set()
        return used | imported | formulas

    def is_plain(self, root: ast.AST, entered: tuple[str, ...] = ()) -> bool:
        for node in outside_functions(root):
            match node:
                case ast.Call() if not self._is_plain_call(node.func, entered):
                    return False
                case ast.FunctionDef() | ast.ClassDef():
                    if not all(self._is_plain_call(callee, entered) for callee in node.decorator_list):
                        return False
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    return False
                case ast.AugAssign() | ast.Global() | ast.Expr(ast.Call()) | ast.alias("*"):
                    return False
        return True

    def _is_plain_call(self, callee: ast.expr, entered: tuple[str, ...]) -> bool:
        """Whether this is a function that only returns a value, and draws no random number for it."""
        if isinstance(callee, ast.Attribute) and callee.attr in _PLAIN_METHODS:
            return True
        calls_result = isinstance(callee, ast.Call)  # As a decorator with arguments does.
        name, *rest = syntax.chain_of(getattr(callee, "func", callee)) or [""]
        if own := [node for node in self._body if name in _defined(node) and not _is_import(node)]:
            if calls_result or rest or name in entered or len(own) > 1:
                return False
            is_function = isinstance(own[0], ast.FunctionDef) and not own[0].decorator_list
            return is_function and all(
                self.is_plain(n, (*entered, name)) for n in ast.iter_child_nodes(own[0])
            )
        if name in self._imports:
            origin = (*self._imports[name], *rest)
            return not changes_settings(origin, discarded=True) and not _DRAWS.search(".".join(origin))
        return name in _PLAIN_CALLS


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _split_import(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names]
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    return [statement]


def _defined(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    nodes = list(outside_functions(statement))
    names = {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is not ast.Load}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return names | {found.alias for found in imports_in(nodes) if found.alias}
