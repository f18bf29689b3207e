"""Random streams as pure functions of (study seed, cell, rep). Changing any of this changes results."""

import hashlib
import os
import random
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

from itcq.study.reseeding import FinalStates

_adopted: list[Any] = []
_identity, _forks = "", 0  # What was seeded last, and how many processes have been forked since.
_numpy_final_states, _random_final_states = FinalStates("np.random.seed()"), FinalStates("random.seed()")


def task_rng(seed: int, cell_key: str, rep: int, *, pilot: bool) -> Generator:
    """The stream of one task. A pilot's streams are unrelated to the registered ones."""
    return _start(f"{'pilot' if pilot else 'study'}|{seed}|{cell_key}|{rep}")


def cell_rng(seed: int, cell_key: str, *, pilot: bool) -> Generator:
    """The stream of a cell's `per_cell` step."""
    return _start(f"cell|{'pilot' if pilot else 'study'}|{seed}|{cell_key}")


def method_rng(task: Generator, method: str) -> Generator:
    """A stream that depends on the task and the method's name, and not on what was drawn so far."""
    return _start(f"method|{task.bit_generator.seed_seq.generate_state(4).tolist()}|{method}")


def seed_loading() -> None:
    """Make what a study draws from the global streams as it loads or prepares the same in every worker."""
    _adopted.clear()
    _start("loading")


def adopt(generators: Iterable[Any]) -> None:
    """Seed these for each task too. A worker's copies would repeat another's numbers."""
    _adopted[:] = generators


def watch_for_reseeding() -> None:
    """Warn if the code since the last seeding has left a global stream where another task's did."""
    _numpy_final_states.note(_identity, np.random.random())
    _random_final_states.note(_identity, random.random())


def _count_fork() -> None:
    global _forks
    _forks += 1


# The processes of a pool would all draw the same numbers.
os.register_at_fork(before=_count_fork, after_in_child=lambda: _start(f"fork|{_identity}|{_forks}"))


def _start(identity: str) -> Generator:
    """Make the stream, and seed the global ones too: library code often draws from those."""
    global _identity, _forks
    _identity, _forks = identity, 0
    digest = hashlib.sha512(identity.encode()).digest()
    words = np.frombuffer(digest, "<u4")
    np.random.seed(words[4:8])
    random.seed(int.from_bytes(digest[32:48]))
    for number, generator in enumerate(_adopted):
        own = [*words[12:].tolist(), number]
        if isinstance(generator, Generator):
            generator.bit_generator.state = type(generator.bit_generator)(own).state
        else:
            generator.seed(str(own) if isinstance(generator, random.Random) else own)
    return Generator(PCG64(SeedSequence(words[:4])))
