"""Random streams as pure functions of (study seed, cell, rep). Changing any of this changes results."""

import hashlib
import random
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

_adopted: list[Any] = []


def task_rng(seed: int, cell_key: str, rep: int, *, pilot: bool) -> Generator:
    """The stream of one task. A pilot's streams are unrelated to the registered ones."""
    return _start(f"{'pilot' if pilot else 'study'}|{seed}|{cell_key}|{rep}")


def method_rng(task: Generator, method: str) -> Generator:
    """A stream that depends on the task and the method's name, and not on what was drawn so far."""
    return _start(f"method|{task.bit_generator.seed_seq.generate_state(4).tolist()}|{method}")


def seed_loading() -> None:
    """Make what a study draws from the global streams as it loads or prepares the same in every worker."""
    _adopted.clear()
    _start("loading")


def adopt(values: Iterable[object]) -> None:
    """Seed the generators among these for each task. A worker's copies would repeat another's numbers."""
    kinds = (Generator, np.random.RandomState, random.Random)
    generators = {id(value): value for value in values if isinstance(value, kinds)}
    _adopted[:] = [value for value in generators.values() if not isinstance(value, random.SystemRandom)]


def _start(identity: str) -> Generator:
    """Make the stream, and seed the global ones too: library code often draws from those."""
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
