"""Which part of a study's code is its decision rules, so that a report can say if they changed."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from itcq.study.code import Code

_ARGUMENTS = ("decide", "min_complete")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def decision_rules(code: Code) -> set[str]:
    """The source of `decide` and of every top-level statement that it reaches, by name.

    Comments and layout do not count. When in doubt this includes too much, never too little.
    """
    sources = {name: file.text or "" for name, file in code.files.items() if name.lower().endswith(".py")}
    trees = [ast.parse(text.removeprefix("\ufeff")) for text in sources.values()]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imports = {node.asname or node.name: node.name for node in nodes if isinstance(node, ast.alias)}
    modules = {name.partition(".")[0] for name in imports}
    origins = defaultdict(set)
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                origins[alias.asname or alias.name].add(f"import {getattr(node, 'module', '')}.{alias.name}")
    statements = defaultdict(list)
    for tree in trees:
        for statement in tree.body:
            for name in _defined(statement):
                statements[name].append(statement)

    waiting: list[ast.AST] = [
        node for node in nodes if isinstance(node, ast.keyword) and node.arg in _ARGUMENTS
    ]
    waiting += statements["decide"]
    rules: set[str] = set()
    while waiting:
        node = waiting.pop()
        if (source := ast.unparse(node)) not in rules:
            rules.add(source)
            for name in _used(node, modules):
                rules |= origins[name]
                waiting += statements[name] + statements[imports.get(name, name)]
    # A threshold may also be read from a file that the rules name.
    others = {name: file.hash for name, file in code.files.items() if name not in sources}
    return rules | {
        digest for name, digest in others.items() if any(name.rpartition("/")[2] in rule for rule in rules)
    }


def _defined(statement: ast.stmt) -> Iterator[str]:
    """The names that a top-level statement binds or alters, as in `x = 1` or `x['a'] = 1`."""
    if isinstance(statement, _DEFINITIONS):
        yield statement.name
        return
    for node in ast.walk(statement):
        if isinstance(node, _DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr if isinstance(node, ast.Attribute) else ast.unparse(node.value)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield ast.unparse(node.value.func).rpartition(".")[0]


def _used(root: ast.AST, modules: set[str]) -> set[str]:
    nodes = list(ast.walk(root))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = set()
    if isinstance(root, ast.FunctionDef):
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        # A default value is evaluated outside the function, as in `def decide(rows, limit=limit)`.
        local -= {node.id for node in ast.walk(root.args) if isinstance(node, ast.Name)}
    members = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).partition(".")[0] in modules
    }
    return ({node.id for node in names} - local) | members
