"""However the streams are made, they equal their plain definition."""

import hashlib
import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from itcq.study.seeds import method_rng, task_rng


def defined(identity):
    """The task's own generator, then what NumPy's and Python's global ones must equal."""
    digest = hashlib.sha512(identity.encode()).digest()
    words = np.frombuffer(digest, "<u4")
    own = np.random.default_rng(words[:4])
    return own, np.random.RandomState(words[4:8]), random.Random(int.from_bytes(digest[32:48]))


def draws(own, numpy_global=np.random, python_global=random):
    """One normal draw leaves a spare one behind in each global stream, which seeding must discard."""
    return own.random(), own.spawn(1)[0].random(), numpy_global.normal(), python_global.gauss()


@given(
    st.integers(0, 2**70), st.lists(st.integers(1, 10**7), max_size=3), st.lists(st.text("aé|"), max_size=3)
)
def test_every_stream_of_tasks_and_methods_equals_its_definition(seed, reps, methods):
    for rep in reps:
        rng, expected = task_rng(seed, "{}", rep, pilot=False), defined(f"study|{seed}|{{}}|{rep}")
        assert draws(rng) == draws(*expected)
        words = expected[0].bit_generator.seed_seq.generate_state(4).tolist()
        for method in methods:
            assert draws(method_rng(rng, method)) == draws(*defined(f"method|{words}|{method}"))
