"""`np.random.seed` for many seeds at once. One by one, it spends most of its time checking its argument.

The seeding is Matsumoto and Nishimura's init_by_array. It cannot change, since NumPy has frozen this stream.
"""

import ctypes
from functools import lru_cache
from itertools import cycle
from typing import Any

import numpy as np
from numpy.random import MT19937, RandomState, mtrand

from itcq.study.sequences import Words

WORTHWHILE = 1_000  # Fewer seeds than this are quicker one by one.
_SIZE = 624  # Words in a state.


def twister_states(seeds: Words) -> Words:
    """The words of the state that `np.random.seed(row)` gives, for each row."""
    initial: Any = RandomState(19650218).get_state()
    words = np.repeat(initial[1][:, None], len(seeds), axis=1)  # A row has one word of every state.
    last = words[0]
    addends = cycle([column + np.uint32(number) for number, column in enumerate(seeds.T)])
    for place in [*range(1, _SIZE), 1]:
        last = _mix(words[place], last, 1664525)
        last += next(addends)
    for place in [*range(2, _SIZE), 1]:
        last = _mix(words[place], last, 1566083941)
        last -= place
    words[0] = 0x80000000
    return words.T


def _mix(row: Words, last: Words, multiplier: int) -> Words:
    row ^= (last ^ (last >> 30)) * multiplier
    return row


def seed_numpy(seed: bytes, state: Words | None) -> None:
    """Seed NumPy's global stream with these words. `state` is the outcome, if that is known already."""
    if state is not None and (live := _live_words(mtrand.get_bit_generator())) is not None:
        np.random.seed(0)  # An integer is quick, and leaves all but the words as any other seed does.
        live[:] = state
    else:
        np.random.seed(np.frombuffer(seed, "<u4"))


@lru_cache(1)  # This also keeps the generator alive.
def _live_words(generator: Any) -> Words | None:
    """The generator's own words, if they are where its address says. Setting its `state` is slow."""
    if type(generator) is not MT19937:
        return None
    live = np.ctypeslib.as_array((ctypes.c_uint32 * _SIZE).from_address(generator.ctypes.state_address))
    return live if np.array_equal(live, generator.state["state"]["key"]) else None
