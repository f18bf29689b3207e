"""NumPy's `SeedSequence` for many seeds at once. One by one, it costs more than many a task does.

The hash is M. E. O'Neill's seed_seq_fe. It cannot change, since NumPy guarantees PCG64's stream for a seed.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

Words = NDArray[np.uint32]


def generate_states(entropy: Words) -> Words:
    """`SeedSequence(row).generate_state(8)` for each row of four words."""
    hash_in, hash_out = _hasher(0x43B0D7E5, 0x931E8875), _hasher(0x8B51F9DD, 0x58F38DED)
    pool = [hash_in(column) for column in entropy.T]
    for source, target in permutations(range(len(pool)), 2):
        pool[target] = _folded(pool[target] * 0xCA01F9DD - hash_in(pool[source]) * 0x4973F715)
    return np.stack([hash_out(column) for column in [*pool, *pool]], axis=1, dtype="<u4")


def _hasher(constant: int, multiplier: int) -> Callable[[Words], Words]:
    """A hash whose constant moves on with each call."""

    def hashed(words: Words) -> Words:
        nonlocal constant
        before, constant = constant, constant * multiplier % 2**32
        return _folded((words ^ before) * constant)

    return hashed


def _folded(words: Words) -> Words:
    return words ^ (words >> np.uint32(16))


class ReadySequence(ISpawnableSeedSequence):
    """Stands for `SeedSequence(entropy)`, which is made only if more is asked than to seed a generator."""

    def __init__(self, entropy: Words, state: Words) -> None:
        self._entropy, self._state = entropy, state

    @cached_property
    def _whole(self) -> SeedSequence:
        return SeedSequence(self._entropy)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if n_words == 4 and dtype is np.uint64:  # This is what PCG64 asks for.
            return self._state.view("<u8").astype(np.uint64)
        if n_words == 4 and dtype is np.uint32:
            return self._state[:4].astype(np.uint32)
        return self._whole.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._whole.spawn(n_children)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Libraries ask `isinstance` whether a seed is a `SeedSequence`."""
        return SeedSequence

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._whole.__reduce__()

    def __repr__(self) -> str:
        return repr(self._whole)
