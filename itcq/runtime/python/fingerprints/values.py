"""Describing any Python value as a node, in the same way in every process."""

import copyreg
import dataclasses
import hashlib
import os
import pickle
import random
import sys
import threading
import warnings
from collections.abc import Collection, Mapping
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from itcq.runtime.python.fingerprints import syntax
from itcq.runtime.python.fingerprints.graph import Node, Walk
from itcq.runtime.python.fingerprints.program import Program, closure_of
from itcq.runtime.python.importing import absolute
from itcq.runtime.r.rfunction import RFunction

_ATOMS = {type(None), type(...), bool, int, float, complex, str}
_STATELESS = (type(threading.Lock()), type(threading.RLock()), random.SystemRandom)
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.
_TEXTS = 1000  # A longer string or container is data, and is not searched for names.
_BOILERPLATE = {
    *("__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__static_attributes__"),
    *("__annotations__", "__annotate__", "__annotate_func__", "__annotations_cache__", "__type_params__"),
    *("__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__parameters__", "__slotnames__"),
    *("__classdictcell__", "_abc_impl"),
}


class Values:
    def __init__(self, program: Program) -> None:
        self._program = program
        # Each value is kept with its node, so that no other takes its id. The first few are the
        # process's own: the global generators are seeded for each task.
        shared = {"np.random": np.random.mtrand._rand, "random": random._inst, "os.environ": os.environ}
        self._nodes: dict[int, tuple[object, Node]] = {
            id(value): (value, Node(name)) for name, value in shared.items()
        }
        files = [absolute(program.folder / name) for name in program.loaded.code.files]
        self._folders = [str(program.folder), os.path.commonpath([program.folder, *files])]

    def node(self, value: Any) -> Node:
        if type(value) in _ATOMS:
            return self._atoms(hex(value) if type(value) is int else repr(value), [value], immutable=True)
        if id(value) not in self._nodes:
            self._nodes[id(value)] = value, Node("unfinished")  # A set's member may lead back to the set.
            try:
                node = self._describe(value)
            except Exception:  # Libraries refuse to show an object's state with errors of every kind.
                node = Node("opaque", [type(value), self._program.all_text])
            self._nodes[id(value)] = value, node
        return self._nodes[id(value)][1]

    def _describe(self, value: Any) -> Node:
        kind = type(value)  # isinstance() would wake a lazy proxy.
        if kind is Node:
            return Node(*value)
        if kind in (bytes, bytearray):
            return Node(f"{kind.__name__} {hashlib.sha256(value).hexdigest()}", immutable=kind is bytes)
        if kind in (list, tuple):
            return self._container(kind, value)
        if kind in (dict, MappingProxyType):
            return self._container(kind, [*value.keys(), *value.values()])
        if kind in (set, frozenset):
            return self._container(kind, sorted(value, key=self._order))
        if kind is np.ndarray:
            return self._array(value)
        if kind is FunctionType:
            return self._function(value)
        if kind is CodeType:
            constants = [value.co_code, value.co_consts, value.co_names, value.co_varnames]
            return Node("code", [*constants, value.co_exceptiontable], names=value.co_names)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType):
            return self._module(value)
        return self._instance(value)

    def _atoms(self, label: str, atoms: Collection[object], *, immutable: bool) -> Node:
        few = atoms if len(atoms) <= _TEXTS else ()
        texts = [self._movable(atom) for atom in few if type(atom) is str and len(atom) <= _TEXTS]
        digest = hashlib.sha256(self._movable(label).encode()).hexdigest()
        return Node(digest, texts=texts, immutable=immutable)

    def _movable(self, text: str) -> str:
        """`text` without the place of the study's folder."""
        for number, folder in enumerate(self._folders):
            if folder != os.sep:
                text = text.replace(folder, f"<folder {number}>")
        return text

    def _container(self, kind: type, items: Any) -> Node:
        immutable = kind in (tuple, frozenset)
        if _ATOMS.issuperset(map(type, items)) or (len(items) > _TEXTS and _is_plain_data(items)):
            return self._atoms(f"{kind.__name__} {items!r}", items, immutable=immutable)
        return Node(kind.__name__, items, immutable=immutable)

    def _order(self, member: object) -> str:
        if type(member) in _ATOMS:
            return repr(member)
        return Walk(self.node, self._program.named_in).then(member).digest

    def _array(self, array: np.ndarray[Any, Any]) -> Node:
        label = f"array {array.dtype} {array.shape} {array.flags.c_contiguous} {array.flags.f_contiguous}"
        if array.dtype.hasobject or array.dtype.names:  # The padding between fields holds anything.
            return Node(label, [array.ravel().tolist()])
        return Node(f"{label} {hashlib.sha256(array.ravel('A').view(np.uint8).data).hexdigest()}")

    def _module(self, module: ModuleType) -> Node:
        if self._program.owns(module):
            return self._program.module(module)
        if sys.modules.get(module.__name__) is module:
            return Node(f"module {module.__name__}")
        return Node("module", [_attributes(vars(module), "__builtins__", "__spec__", "__loader__")])

    def _function(self, function: FunctionType) -> Node:
        code = function.__code__
        state = [function.__name__, function.__defaults__, function.__kwdefaults__]
        if definition := self._program.definition(code):
            source = self._program.function(function, definition)
            return Node("function", [source, *state, _attributes(vars(function))])
        if self._is_in_library(function):
            return Node(f"{function.__module__}.{function.__qualname__}")
        if code.co_qualname == "singledispatch.<locals>.wrapper":  # Its closure holds a cache.
            return Node("singledispatch", [vars(function)["registry"]])
        state += [closure_of(function), _attributes(vars(function))]
        home = function.__globals__.get("__name__", "")
        made_by_exec = code.co_filename.startswith("<") and not code.co_filename.startswith("<frozen")
        if home in sys.modules and not self._program.owns(sys.modules[home]) and not made_by_exec:
            return Node(f"{home}.{code.co_qualname}", state)  # Such as a library's decorator makes.
        names = [(name,) for name in syntax.global_names(code)]
        reached = self._program.variables(absolute(code.co_filename), function.__globals__, names)
        return Node("function without source", [code, *state, *reached])

    def _class(self, kind: Any) -> Node:
        if not kind.__flags__ & _HEAP_TYPE or self._is_in_library(kind):
            return Node(f"{kind.__module__}.{kind.__qualname__}")
        members = dict(vars(kind))
        declared: list[object] = [list(getattr(kind, "__annotations__", ()))]
        if issubclass(kind, Enum):
            declared.append([(name, member.value) for name, member in kind.__members__.items()])
            members = {name: value for name, value in members.items() if not _is_enum_machinery(name, value)}
        elif "__dataclass_fields__" in members:
            options = ("name", "default", "default_factory", "init", "compare", "kw_only", "metadata")
            for field in dataclasses.fields(kind):
                given = [getattr(field, option) for option in options]
                declared.append([option for option in given if option is not dataclasses.MISSING])
            declared += [getattr(kind.__dataclass_params__, name) for name in ("eq", "order", "frozen")]
            members = {name: value for name, value in members.items() if not self._is_generated(name, value)}
        elif "_fields" in members and issubclass(kind, tuple):
            members = {name: value for name, value in members.items() if not self._is_generated(name, value)}
        return Node(f"class {kind.__name__}", [type(kind), kind.__bases__, declared, _attributes(members)])

    def _is_generated(self, name: str, member: Any) -> bool:
        """Whether Python wrote this method, as it does in another way in each version."""
        function = getattr(member, "__func__", member)
        is_standard = name.startswith("__") or name in ("_make", "_replace", "_asdict")
        return (
            is_standard
            and isinstance(function, FunctionType)
            and not self._program.definition(getattr(function, "__wrapped__", function).__code__)
        )

    def _instance(self, value: Any) -> Node:
        kind = type(value)
        if issubclass(kind, _STATELESS):
            return Node(kind.__name__)
        if issubclass(kind, PurePath):
            return Node("path", [str(value)], immutable=True)
        if issubclass(kind, RFunction):
            files = [self._program.file(absolute(path)) for path in value.files]
            added = {} if kind is RFunction else {k: v for k, v in vars(value).items() if k[0] != "_"}
            return Node(f"R function {value.name}", [kind, added, *files])
        if issubclass(kind, Enum):
            return Node(f"member {value.name}", [kind, value.value, _attributes(vars(value), "_sort_order_")])
        if issubclass(kind, set | frozenset):
            return Node("set", [kind, set(value), getattr(value, "__dict__", None)])
        if kind is MethodType:
            return Node("method", [value.__func__, value.__self__], immutable=True)
        if kind in (staticmethod, classmethod):
            return Node(kind.__name__, [value.__func__])
        if issubclass(kind, property):
            return Node("property", [kind, value.fget, value.fset, value.fdel])
        if kind.__module__.startswith("numba."):  # Pickling gives a dispatcher a random id.
            signatures = [] if value._can_compile else sorted(map(str, value.signatures))
            options = sorted(map(str, [*value.targetoptions.items(), *value.locals.items()]))
            return Node(f"numba {options} {signatures}", [value.py_func])
        return self._pickled(value)

    def _pickled(self, value: Any) -> Node:
        """An object as pickle would take it apart."""
        kind = type(value)
        attributes = getattr(value, "__dict__", {})  # Some objects make this when it is first asked for.
        with warnings.catch_warnings(action="ignore"):
            reducer = copyreg.dispatch_table.get(kind)
            parts: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(parts, str):
            if "__wrapped__" in attributes:  # Such as functools.cache makes.
                home = sys.modules.get(attributes.get("__module__", ""))
                if home is None or self._program.owns(home) or not self._is_in_library(value):
                    return Node("wrapper", [kind, _attributes(attributes)])
            pickle.dumps(value)  # This raises unless the name leads to the object.
            own_state = None if self._is_in_library(kind) or not kind.__flags__ & _HEAP_TYPE else attributes
            return Node(f"{getattr(value, '__module__', '')}.{parts}", [kind, own_state])
        maker, arguments, state, items, pairs = (*parts, None, None, None)[:5]
        if type(state) is dict:
            state = _attributes(state)
        # The study's own class may leave something out when it is pickled.
        own_state = _attributes(attributes) if self._program.owns(sys.modules.get(kind.__module__)) else None
        return Node(
            "object", [kind, maker, arguments, state, list(items or ()), list(pairs or ()), own_state]
        )

    def _is_in_library(self, value: Any) -> bool:
        """Whether the value's qualified name leads to it, in a module that is not the study's."""
        found = sys.modules.get(value.__module__)
        if found is None or self._program.owns(found):
            return False
        for name in value.__qualname__.split("."):
            found = getattr(found, name, None)
        return getattr(found, "__func__", found) is value


def _is_plain_data(items: Collection[Any], depth: int = 4) -> bool:
    """Whether `repr` shows all there is to these. It is far quicker than making a node of each."""
    kinds = set(map(type, items)) - _ATOMS
    if not kinds or not depth or not kinds <= {list, tuple, dict}:
        return not kinds
    inner = [value for item in items if type(item) not in _ATOMS for value in item]
    inner += [value for item in items if type(item) is dict for value in item.values()]
    return _is_plain_data(inner, depth - 1)


def _attributes(variables: Mapping[Any, object], *omitted: str) -> Node:
    names = sorted(variables.keys() - _BOILERPLATE - {*omitted}, key=str)
    return Node(f"attributes {names}", [variables[name] for name in names], immutable=True)


def _is_enum_machinery(name: str, value: object) -> bool:
    is_reserved = name.startswith("_") and name.endswith("_")
    is_own_function = isinstance(function := getattr(value, "__func__", value), FunctionType) and (
        function.__module__ != "enum"
    )
    return (is_reserved and not is_own_function) or type(value).__module__ == "enum"
