"""Noticing that different tasks make a generator from the same seed, as `default_rng(42)` does."""

import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np

from itcq.runtime.python.importing import is_own
from itcq.study.reseeding import FinalStates


class ConstantSeeds:
    def __init__(self) -> None:
        self.task: Hashable | None = None  # The one that is running.
        self._seeds = FinalStates("default_rng()")

    @contextmanager
    def watching(self, modules: Iterable[ModuleType]) -> Iterator[None]:
        """Only the study's own calls count: a library may have good reason for a constant seed."""
        original = np.random.default_rng

        @wraps(original)
        def default_rng(seed: Any = None) -> np.random.Generator:
            if self.task and isinstance(seed, int | np.integer) and is_own(sys._getframe(1).f_globals):
                self._seeds.note(self.task, int(seed))
            return original(seed)

        default_rng.__module__ = "numpy.random"  # Pickle finds it there.
        scopes = [vars(module) for module in (np.random, *modules)]
        places = [(scope, name) for scope in scopes for name, value in scope.items() if value is original]
        for scope, name in places:
            scope[name] = default_rng
        try:
            yield
        finally:
            for scope, name in places:
                scope[name] = original
