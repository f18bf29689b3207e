"""Cells' identities and seeds. Released results rest on the pinned values, so they can never change."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itcq import grid
from itcq.study.cells import cell_key, keyed_cells
from itcq.study.seeds import method_rng, task_rng

scalars = st.one_of(
    st.none(), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.text()
)
cells = st.dictionaries(st.text("abcdefg", min_size=1, max_size=3), scalars, max_size=4)


def test_the_canonical_json_is_pinned():
    cell = {"z": 10.0, "a": 'é"', "b": True, "c": None, "d": 0.1, "e": float("inf"), "f": -0.0, "g": 1e22}
    assert cell_key(cell) == '{"a":"é\\"","b":true,"c":null,"d":0.1,"e":9e999,"f":0,"g":1e+22,"z":10}'


def test_the_streams_are_pinned():
    rng = task_rng(1, '{"n":10}', 1, pilot=False)
    assert rng.bit_generator.random_raw() == 8470588683918564960
    assert method_rng(rng, "mean").bit_generator.random_raw() == 12911166360469353101
    assert task_rng(1, '{"n":10}', 1, pilot=True).bit_generator.random_raw() == 14255414532625047602


@given(cells)
def test_a_key_ignores_order_and_survives_json(cell):
    key = cell_key(cell)
    assert key == cell_key(dict(reversed(cell.items()))) == cell_key(json.loads(key))
    assert json.loads(key) == cell


def test_booleans_differ_from_numbers_but_whole_floats_do_not():
    assert cell_key({"x": True}) != cell_key({"x": 1}) == cell_key({"x": 1.0}) != cell_key({"x": "1"})


def test_numpy_and_pandas_cells_are_the_same_cells():
    plain = keyed_cells(grid(n=[10, 20], sd=[0.5], link="logit", fixed=[True]))
    from_numpy = grid(n=np.array([10, 20]), sd=np.float32(0.5), link=np.str_("logit"), fixed=np.array([True]))
    for other in (keyed_cells(from_numpy), keyed_cells(pd.DataFrame(from_numpy))):
        assert repr(other) == repr(plain)


@pytest.mark.parametrize("change", [{"seed": 2}, {"cell_key": '{"n":2}'}, {"rep": 2}, {"pilot": True}])
def test_each_part_of_a_task_changes_its_stream(change):
    task = {"seed": 1, "cell_key": '{"n":1}', "rep": 1, "pilot": False}
    assert task_rng(**task).random() == task_rng(**task).random() != task_rng(**task | change).random()


def test_the_global_streams_are_seeded_and_distinct():
    def draws(rep):
        rng = task_rng(2**80, "{}", rep, pilot=False)
        return {rng.random(), np.random.random(), random.random()}

    assert draws(1) == draws(1)
    assert len(draws(1) | draws(2)) == 6
