"""Random streams as pure functions of (study seed, cell, rep). Changing any of this changes results."""

import hashlib
import random

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.typing import NDArray


def words(text: str) -> NDArray[np.uint32]:
    """128 bits of a text's SHA-256."""
    return np.frombuffer(hashlib.sha256(text.encode()).digest()[:16], "<u4").astype(np.uint32)


def task_rng(seed: int, cell_key: str, rep: int, *, pilot: bool) -> Generator:
    """The stream of one task. A pilot's streams are unrelated to the registered ones."""
    return _start(SeedSequence(words(f"{'pilot' if pilot else 'study'}|{seed}|{cell_key}|{rep}")))


def method_rng(task: Generator, method: str) -> Generator:
    """A stream that depends on the task and the method's name, and not on what was drawn so far."""
    parent = task.bit_generator.seed_seq
    return _start(SeedSequence(np.concatenate([parent.generate_state(4), words(method)]).astype(np.uint32)))


def _start(sequence: SeedSequence) -> Generator:
    """Make the stream, and seed the global ones too: library code often draws from those."""
    state = sequence.generate_state(16)  # PCG64 takes the first eight words.
    np.random.seed(state[8:12])
    random.seed(int.from_bytes(state[12:].astype("<u4").tobytes()))
    return Generator(PCG64(sequence))
