"""Every value comes back exactly, from either database."""

import math
from functools import partial

import pandas as pd
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from store_support import claim, description, join, outcome, register, rows

from itcq.store import registry
from itcq.store.queue import exchange
from itcq.store.results import Results
from itcq.store.stored_study import read_study
from itcq.store.studies import study_id

text = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
values = st.one_of(st.none(), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), text)
names = st.sampled_from(
    ["x", 'a "b"', "it's", "?", "%s", ":name", "漢字", "select", "c1", "cell_id", "ordinal"]
)


def store(db, metrics, cells=({},), name="toy"):
    """A task for each dict of metrics, in the order of reps."""
    register(db, description(cells, len(metrics), name))
    worker = join(db)
    for job in claim(db, worker, 100):
        done = outcome(job, metrics=metrics[job.task.rep - 1])
        exchange(db, worker, [done], keep=range(job.id + 1, job.id + 100))


def read(db, name="toy"):
    def work(tx):
        results = Results(tx, study_id(tx, name))
        return [dict(zip(results.kinds, row, strict=True)) for row in results.rows()]

    return db.read(work)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(names, values), min_size=1, max_size=4))
@example(
    [
        {"x": 2**63 - 1},
        {"x": 0.1 + 0.2},
        {"x": -0.0},
        {"x": "007"},
        {"x": -math.inf},
        {"x": 5e-324},
        {"x": ""},
    ]
)
def test_metrics_come_back_exactly(db, metrics):
    store(db, metrics)
    try:
        for given_row, row in zip(metrics, read(db), strict=True):
            assert repr({name: row[name] for name in given_row}) == repr(given_row)
        assert len(rows(db, "SELECT * FROM results_toy")) == len(metrics)
    finally:
        db.write(partial(registry.drop, name="toy"))


def test_a_metric_that_is_first_whole_and_later_a_fraction_loses_nothing_in_sql(db):
    store(db, [{"x": 2**62 + 1}, {"x": 0.1 + 0.2}])
    [(whole,), (fraction,)] = rows(db, "SELECT x FROM results_toy ORDER BY rep")
    assert (whole, float(fraction)) == (2**62 + 1, 0.1 + 0.2)


def test_names_stay_names(db):
    name = "x\"; DROP 'it' -- %s :a"
    store(db, [{'m"?': 1}], cells=[{"f'%": "'); --", "df": math.inf}], name=name)
    view = '"results_x""; drop \'it\' __ %s :a"'
    assert rows(db, f'SELECT "f\'%", df, "m""?" FROM {view}') == [("'); --", math.inf, 1)]


def test_columns_have_one_order_whoever_came_first(db):
    store(db, [{"b": 1}, {"a": 1, "never": None}], cells=[{"z": 1, "n": 1}])
    expected = [
        "task_id",
        "z",
        "n",
        "rep",
        "method",
        "a",
        "b",
        "never",
        "error",
        "cpu_seconds",
        "load_average",
    ]
    assert list(read(db)[0]) == db.read(lambda tx: tx.stream("SELECT * FROM results_toy")[0]) == expected


def test_a_metric_that_differs_by_case_from_another_tasks_fails_its_task(db):
    store(db, [{"se": 1}, {"SE": 1}])
    assert rows(db, "SELECT done, failed FROM progress") == [(1, 1)]
    assert "SQL ignores case" in rows(db, "SELECT error FROM failures")[0][0]


def test_decide_gets_natural_types(db):
    first = {"flag": True, "maybe": False, "count": 1, "some": 1, "big": 2**62 + 1, "mixed": 1, "text": "a"}
    store(db, [first, {"flag": False, "count": 2, "mixed": 0.5}], cells=[{"fixed": True}])
    frame = read_study(db, "toy").results
    types = {name: str(frame[name].dtype) for name in ["fixed", *first] if name != "text"}
    assert types == {
        **{"fixed": "bool", "flag": "bool", "maybe": "boolean", "count": "int64"},
        **{"some": "float64", "big": "Int64", "mixed": "float64"},
    }
    assert frame.big[0] == 2**62 + 1
    assert frame.text[0] == "a"
    assert pd.isna(frame.text[1])
