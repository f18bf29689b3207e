"""Finding the random generators that a study keeps from one task to the next."""

import gc
import random
from collections.abc import Iterator, Mapping
from types import FrameType, FunctionType, ModuleType

from numpy.random import Generator, RandomState, mtrand

from itcq.study.cells import FrozenCell
from itcq.study.compare import Comparison

_GLOBAL = (mtrand._rand, random._inst)


def generators_in(modules: Mapping[str, ModuleType]) -> Iterator[object]:
    """Those in the modules' variables, at any depth of object, container, default value or closure.

    The order is the same in every worker. Libraries' own modules, classes and functions are not searched.
    """
    seen: dict[int, object] = {id(stream): stream for stream in _GLOBAL}
    level = [value for module in modules.values() for value in vars(module).values()]
    comparisons = []
    while level:
        holders = []
        for value in filter(gc.is_tracked, level):
            if id(value) in seen:
                continue
            seen[id(value)] = value
            kind = type(value)  # isinstance() would wake a lazy proxy.
            if issubclass(kind, Generator | RandomState | random.Random):
                if not issubclass(kind, random.SystemRandom):
                    yield value
            elif kind is Comparison:
                comparisons.append(value)
            elif issubclass(kind, FunctionType | type):
                if value.__module__ in modules:
                    holders.append(value)
            elif not issubclass(kind, ModuleType | FrameType | FrozenCell):
                holders.append(value)
        level = gc.get_referents(*holders)
        if not level:
            # A generator's stream depends on its place in this order. Comparisons are searched last,
            # so that the generators found elsewhere keep the streams that itcq 0.1.0 gave them.
            level, comparisons = gc.get_referents(*comparisons), []
