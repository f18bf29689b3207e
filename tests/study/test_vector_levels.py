"""A level may be a short vector."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itcq import grid
from itcq.errors import StudyError
from itcq.study.cells import cell_key, keyed_cells, parse_cell

SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(allow_nan=False) | st.text('a,]"é')
)


@pytest.mark.parametrize("level", [(1, 0.5), [1.0, 0.5], np.array([1, 0.5])])
def test_a_vector_is_a_tuple_in_the_cell_and_an_array_in_its_key(level):
    assert keyed_cells(grid(n=(10,), p=[level])) == {'{"n":10,"p":[1,0.5]}': {"n": 10, "p": (1, 0.5)}}


@given(level=SCALARS | st.lists(SCALARS, max_size=4).map(tuple))
def test_a_key_gives_its_cell_back(level):
    [(key, cell)] = keyed_cells([{"x": level}]).items()
    assert parse_cell(key) == cell
    assert cell_key(parse_cell(key)) == key


@pytest.mark.parametrize(("level", "cause"), [([0] * 101, "101 values"), ([(1, 2)], "of type tuple")])
def test_a_long_or_nested_level_is_refused(level, cause):
    with pytest.raises(StudyError, match=cause):
        keyed_cells([{"x": level}])
