"""However the streams are made, they equal their plain definition."""

import hashlib
import pickle
import random
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.random import SeedSequence

from itcq.study import seeds
from itcq.study.seeds import method_rng, prepare_streams, task_identity, task_rng
from itcq.study.sequences import ReadySequence, generate_states
from itcq.study.twisters import WORTHWHILE, twister_states

names = st.lists(st.text("aé|"), max_size=3)


def defined(identity):
    """The task's own generator, then what NumPy's and Python's global ones must equal."""
    digest = hashlib.sha512(identity.encode()).digest()
    words = np.frombuffer(digest, "<u4")
    own = np.random.default_rng(words[:4])
    return own, np.random.RandomState(words[4:8]), random.Random(int.from_bytes(digest[32:48]))


def draws(own, numpy_global=np.random, python_global=random):
    """One normal draw leaves a spare one behind in each global stream, which seeding must discard."""
    return own.random(), own.spawn(1)[0].random(), numpy_global.normal(), python_global.gauss()


@given(st.integers(0, 2**70), st.lists(st.integers(1, 10**7), max_size=3), names, st.booleans())
def test_every_stream_of_tasks_and_methods_equals_its_definition(seed, reps, methods, prepared):
    if prepared:
        prepare_streams([task_identity(seed, "{}", rep, pilot=False) for rep in reps], methods)
    for rep in reps * 2:
        rng, expected = task_rng(seed, "{}", rep, pilot=False), defined(f"study|{seed}|{{}}|{rep}")
        assert draws(rng) == draws(*expected)
        words = expected[0].bit_generator.seed_seq.generate_state(4).tolist()
        for method in methods:
            assert draws(method_rng(rng, method)) == draws(*defined(f"method|{words}|{method}"))


@given(arrays(np.uint32, (3, 4)))
def test_states_that_are_made_together_equal_numpys(entropy):
    assert generate_states(entropy).tolist() == [
        SeedSequence(row).generate_state(8).tolist() for row in entropy
    ]


@settings(max_examples=10)
@given(arrays(np.uint32, (3, 4)))
def test_global_states_that_are_made_together_equal_numpys(words):
    assert twister_states(words).tolist() == [np.random.RandomState(w).get_state()[1].tolist() for w in words]


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64])
def test_a_large_batch_leaves_the_global_stream_as_seeding_it_would(kind):
    def state_after(identity):
        np.random.set_bit_generator(kind(1))
        np.random.normal()
        method_rng(seeds.start(identity), "a")
        return repr(np.random.get_state(legacy=False)), np.random.normal()

    tasks, original = [f"study|1|{{}}|{rep}" for rep in range(WORTHWHILE)], np.random.get_bit_generator()
    try:
        prepare_streams([], [])
        expected = list(map(state_after, tasks[::100]))
        prepare_streams(tasks, ["a"])
        assert list(map(state_after, tasks[::100])) == expected
    finally:
        np.random.set_bit_generator(original)


@pytest.mark.parametrize("through", [lambda rng: rng, deepcopy, lambda rng: pickle.loads(pickle.dumps(rng))])
def test_a_prepared_stream_has_all_that_its_seed_sequence_would(through):
    def described(rng):
        rng.spawn(2)
        sequence = through(rng).bit_generator.seed_seq
        return (
            isinstance(sequence, SeedSequence),
            repr(sequence),
            repr(sequence.state),
            sequence.generate_state(9, np.uint64).tolist(),
            np.random.default_rng(sequence).random(),
            np.random.Philox(sequence).random_raw(),
            sequence.spawn(1)[0].spawn_key,
        )

    prepare_streams(["study|1|{}|1"], [])
    rng = task_rng(1, "{}", 1, pilot=False)
    assert type(rng.bit_generator.seed_seq) is ReadySequence
    assert described(rng) == described(defined("study|1|{}|1")[0])
