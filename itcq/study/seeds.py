"""Random streams as pure functions of (study seed, cell, rep). Changing any of this changes results."""

import hashlib
import random

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence


def task_rng(seed: int, cell_key: str, rep: int, *, pilot: bool) -> Generator:
    """The stream of one task. A pilot's streams are unrelated to the registered ones."""
    return _start(f"{'pilot' if pilot else 'study'}|{seed}|{cell_key}|{rep}")


def method_rng(task: Generator, method: str) -> Generator:
    """A stream that depends on the task and the method's name, and not on what was drawn so far."""
    return _start(f"method|{task.bit_generator.seed_seq.generate_state(4).tolist()}|{method}")


def _start(identity: str) -> Generator:
    """Make the stream, and seed the global ones too: library code often draws from those."""
    digest = hashlib.sha512(identity.encode()).digest()
    words = np.frombuffer(digest, "<u4")
    np.random.seed(words[4:8])
    random.seed(int.from_bytes(digest[32:48]))
    return Generator(PCG64(SeedSequence(words[:4])))
