"""Each mistake in a study gets a message that names its cause."""

import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from itcq import Pilot, Study, grid
from itcq.errors import StudyError
from itcq.study.rows import clean_rows

VALID = {"name": "toy", "cells": [{"n": 1}], "repeats": 3, "seed": 1, "run": print}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cells": [{"n": 10}, {"n": 10.0}]}, 'Duplicate cell: {"n":10}'),
        ({"cells": []}, "at least one cell"),
        ({"cells": {"n": [1, 2]}}, "list of dicts"),
        ({"cells": [{"n": {1, 2}}]}, "'n' is of type set"),
        ({"cells": [{"Rep": 1}]}, "reserved column 'rep'"),
        ({"cells": [{"n": 1}, {"N": 2}]}, "'N' collides with the factor 'n'"),
        ({"cells": [{"x" * 64: 1}]}, "longer than 63 bytes"),
        ({"cells": [{f"f{i}": 1 for i in range(101)}]}, "at most 100 factors"),
        ({"repeats": 0}, "`repeats` must be a whole number"),
        ({"repeats": lambda cell: 2.5}, "`repeats` must be a whole number"),
        ({"repeats": 10**12}, "the limit is 100,000,000"),
        ({"seed": None}, "`seed` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"run": "model.R"}, "`run` must be a function"),
        ({"name": "toy-pilot"}, "cannot end in '-pilot'"),
        ({"name": "a\nb"}, "printable"),
        ({"timeout": 0}, "`timeout`"),
        ({"max_memory": 500}, "such as '2GB'"),
        ({"min_complete": 90}, "`min_complete`"),
        ({"files": [3]}, "`files` must be a list"),
        ({"pilot": Pilot(repeats=0)}, "`repeats` must be"),
        ({"pilot": 5}, "must be a Pilot"),
    ],
)
def test_a_bad_declaration(change, message):
    with pytest.raises(StudyError) as raised:
        Study(**VALID | change)
    assert message in str(raised.value)


def test_too_large_a_grid_is_refused_before_it_is_built():
    with pytest.raises(StudyError, match="at most 1,000,000 cells"):
        grid(a=range(10**4), b=range(10**4), c=itertools.count())


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "not NoneType"),
        (0.3, "not float"),
        ([], "no rows"),
        ({"x": np.ones(2)}, "'x' is of type ndarray"),
        ({"x": 1j}, "'x' is of type complex"),
        ({"x": Decimal(1)}, "'x' is of type Decimal"),
        ({"x": np.uint64(2**63)}, "64-bit"),
        ({"x": "a\0b"}, "NUL"),
        ({"x": "\ud800"}, "broken Unicode"),
        ({"x": "a" * 1_000_001}, "limit of 1,000,000"),
        ({"x": "a" * 600_000, "y": "a" * 600_000}, "limit of 1,000,000"),
        ({f"m{i}": 1 for i in range(900)}, "limit is 800"),
        ({"N": 1}, "collides with the factor 'n'"),
        ({"se": 1, "SE": 1}, "collides with the metric 'se'"),
        ({"task_id": 1}, "reserved"),
        ({"error": 0.1}, "reserved column 'error'"),
        ({1: 1}, "printable text"),
        ({"method": 1}, "must be text"),
        ([{"x": 1}, {"x": 2}], "have no `method`"),
        ([{"method": "a"}, {"method": "a"}], "have the method 'a'"),
        (({"method": str(i)} for i in itertools.count()), "at most 10,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_row_that_cannot_be_stored(returned, message):
    with pytest.raises(StudyError) as raised:
        clean_rows(returned, ("n",))
    assert message in str(raised.value)


def test_every_kind_of_missing_value_is_none():
    row = {"a": float("nan"), "b": np.float32("nan"), "c": pd.NA, "d": None, "e": np.ma.masked}
    assert clean_rows(row, ()) == [dict.fromkeys(row)]


def test_a_frame_or_series_is_rows():
    rows = [{"method": "a", "x": 1}, {"method": "b", "x": 2}]
    assert clean_rows(pd.DataFrame(rows), ()) == rows
    assert clean_rows(pd.Series({"x": 0.5}), ()) == [{"x": 0.5}]


def test_a_pilot_is_small_by_default_or_as_declared():
    study = Study("toy", grid(n=[1, 5, 100, 9000]), lambda cell: cell["n"], 1, print)
    assert list(study.design(pilot=True).repeats.values()) == [1, 2, 10, 20]
    study = Study(**VALID, pilot=Pilot(cells=[{"n": 7}], repeats=4))
    assert study.design(pilot=True).repeats == {'{"n":7}': 4}
