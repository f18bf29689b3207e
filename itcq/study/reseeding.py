"""Noticing that a study's code undoes its seeding, as `set.seed(1)` in a task does."""

import warnings
from collections.abc import Hashable

_REMEMBERED = 100  # endings


class SeedWarning(UserWarning):
    """Different tasks ended with a random generator in the same state."""


class FinalStates:
    """The states in which tasks have left one generator. `call` is how code would seed it."""

    def __init__(self, call: str) -> None:
        self.message = f"{call} is called with the same seed in different tasks."
        self._tasks: dict[Hashable, Hashable] = {}

    def repeats(self, task: Hashable, state: Hashable) -> bool:
        """Whether another task has left the same state."""
        if len(self._tasks) < _REMEMBERED:
            self._tasks.setdefault(state, task)
        return self._tasks.get(state, task) != task

    def note(self, task: Hashable, state: Hashable) -> None:
        if self.repeats(task, state):
            warnings.warn(self.message, SeedWarning, 2)
