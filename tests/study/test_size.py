"""A design that is too large is refused at once."""

import tracemalloc
from collections.abc import Sequence

import pytest

from itcq import Study, grid
from itcq.errors import StudyError


def test_too_many_tasks_or_factors_are_refused_before_the_cells_are_looked_at():
    class Million(Sequence):
        def __len__(self):
            return 10**6

        def __getitem__(self, number):
            pytest.fail("a cell was looked at")

    with pytest.raises(StudyError, match="has 101,000,000 tasks"):
        Study("big", Million(), 101, 1, print)
    tracemalloc.start()
    try:
        with pytest.raises(StudyError, match="at most 100 factors"):
            grid(a=range(1000), b=range(1000), **{f"f{n}": 1 for n in range(99)})
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
