"""Random streams as pure functions of (study seed, cell, rep). Changing any of this changes results."""

import hashlib
import os
import random
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

from itcq.study.reseeding import FinalStates
from itcq.study.sequences import ReadySequence, Words, generate_states
from itcq.study.twisters import WORTHWHILE, seed_numpy, twister_states

AHEAD = 4_000  # The most streams to prepare together, which take 10 MB.
_WORD = np.dtype("<u4")

_adopted: list[Any] = []
# By identity: its digest, its sequence, and the state of NumPy's global stream.
_prepared: dict[str, tuple[bytes, Any, Words | None]] = {}
_identity = ""  # What was seeded last.
_started: dict[str, int] = {}  # How many forks, other processes and jobs there have been since.
_numpy_final_states, _random_final_states = FinalStates("np.random.seed()"), FinalStates("random.seed()")


def task_identity(seed: int, cell_key: str, rep: int, *, pilot: bool) -> str:
    """The text that a task's streams are made from. A pilot's are unrelated to the registered ones."""
    return f"{'pilot' if pilot else 'study'}|{seed}|{cell_key}|{rep}"


def cell_identity(seed: int, cell_key: str, *, pilot: bool) -> str:
    return f"cell|{'pilot' if pilot else 'study'}|{seed}|{cell_key}"


def task_rng(seed: int, cell_key: str, rep: int, *, pilot: bool) -> Generator:
    """The stream of one task."""
    return start(task_identity(seed, cell_key, rep, pilot=pilot))


def cell_rng(seed: int, cell_key: str, *, pilot: bool) -> Generator:
    """The stream of a cell's `per_cell` step."""
    return start(cell_identity(seed, cell_key, pilot=pilot))


def method_rng(task: Generator, method: str) -> Generator:
    """A stream that depends on the task and the method's name, and not on what was drawn so far."""
    return start(_method_prefix(task.bit_generator.seed_seq) + method)


@lru_cache(AHEAD)  # Every method of a task asks for the same, and so does `prepare_streams`.
def _method_prefix(task: Any) -> str:
    return f"method|{task.generate_state(4).tolist()}|"


def prepare_streams(tasks: list[str], methods: list[str]) -> None:
    """Do at once part of the work of starting these identities and their methods. It changes no stream."""
    _prepared.clear()
    identities, digests = tasks, list(map(_digest, tasks))
    sequences = _sequences(digests)
    if methods:
        own = [prefix + method for prefix in map(_method_prefix, sequences) for method in methods]
        identities, digests = tasks + own, digests + list(map(_digest, own))
        sequences += _sequences(digests[len(tasks) :])
    is_many = len(digests) >= WORTHWHILE
    states = twister_states(_words(digests)[:, 4:8]) if is_many else [None] * len(digests)
    _prepared.update(zip(identities, zip(digests, sequences, states, strict=True), strict=True))


def _sequences(digests: list[bytes]) -> list[ReadySequence]:
    entropy = _words(digests)[:, :4]
    return list(map(ReadySequence, entropy, generate_states(entropy)))


def _words(digests: list[bytes]) -> Words:
    return np.frombuffer(b"".join(digests), _WORD).reshape(-1, 16)


def _digest(identity: str) -> bytes:
    return hashlib.sha512(identity.encode()).digest()


def seed_loading() -> None:
    """Make what a study draws from the global streams as it loads or prepares the same in every worker."""
    _adopted.clear()
    start("loading")


def adopt(generators: Iterable[Any]) -> None:
    """Seed these for each task too. A worker's copies would repeat another's numbers."""
    _adopted[:] = generators


def watch_for_reseeding() -> None:
    """Warn if the code since the last seeding has left a global stream where another task's did."""
    _numpy_final_states.note(_identity, np.random.random())
    _random_final_states.note(_identity, random.random())


def next_identity(kind: str) -> str:
    """For one more fork, process or job of the code that is running."""
    _started[kind] = _started.get(kind, 0) + 1
    return f"{kind}|{_identity}|{_started[kind]}"


# The processes of a pool would all draw the same numbers.
os.register_at_fork(
    before=lambda: next_identity("fork"), after_in_child=lambda: start(f"fork|{_identity}|{_started['fork']}")
)


def start(identity: str) -> Generator:
    """Make the stream, and seed the global ones too: library code often draws from those."""
    global _identity
    _identity = identity
    _started.clear()
    # A sequence counts what it has spawned, so each is used only once.
    digest, sequence, state = _prepared.pop(identity, None) or (_digest(identity), None, None)
    seed_numpy(digest[16:32], state)
    random.seed(int.from_bytes(digest[32:48]))
    for number, generator in enumerate(_adopted):
        own = [*np.frombuffer(digest[48:], _WORD).tolist(), number]
        if isinstance(generator, Generator):
            generator.bit_generator.state = type(generator.bit_generator)(own).state
        else:
            generator.seed(str(own) if isinstance(generator, random.Random) else own)
    return Generator(PCG64(sequence or SeedSequence(np.frombuffer(digest[:16], _WORD))))
