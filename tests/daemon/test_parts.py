"""Each method of `compare`, and each cell's step, succeeds or fails by itself."""

import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import wait_for

from itcq import limits
from itcq.errors import StudyError
from itcq.study import cell_data

METHODS = """
    def sound(data, cell, rng):
        with open("calls.log", "a") as calls:
            calls.write("x")
        return {{"estimate": data}}
    def bad(data, cell, rng):
        if cell["n"] == 2 and not Path("mended").exists():
            {fault}
        return {{"estimate": data}}
"""
COMPARE = "compare(run, {'before': sound, 'bad': bad, 'after': sound})"


@pytest.mark.parametrize(
    ("fault", "limits", "kind", "tries"),
    [
        ("raise KeyboardInterrupt", {}, "error", 1),
        ("os.kill(os.getpid(), signal.SIGSEGV)", {}, "crash", 3),
        ("time.sleep(600)", {"timeout": 0.5}, "timeout", 2),
        ("np.ones(30_000_000)", {"max_memory": "'200MB'"}, "memory", 2),
    ],
)
def test_a_method_fails_alone_and_retry_queues_it(itcq, fault, limits, kind, tries):
    top = METHODS.format(fault=fault)
    itcq("init", itcq.study("return rng.random()", top=top, run=COMPARE, repeats=1, **limits))
    itcq("work")
    assert itcq.progress() == (0, 0, 2, 0)
    assert itcq.rows("SELECT n, method FROM results_toy WHERE error IS NOT NULL") == [(2, "bad")]
    assert itcq.rows("SELECT method, kind FROM failures") == [("bad", kind)] * tries
    assert itcq.rows("SELECT count(estimate), count(DISTINCT estimate) FROM results_toy") == [(5, 2)]

    itcq.write("mended", "")
    itcq.write("calls.log", "")
    assert "1 failed task queued" in itcq("retry").stderr
    itcq("work", "--max-tasks", 1)
    assert itcq.rows("SELECT count(estimate), count(DISTINCT estimate) FROM results_toy") == [(6, 2)]
    assert itcq.value("SELECT count(*) FROM superseded_toy") == 0


def test_retry_runs_the_whole_of_a_task_whose_methods_are_not_declared(either):
    body = "return [{'method': 'a', 'x': 1}, {'method': 'b', 'x': 2, 'error': os.getenv('ERROR')}]"
    either("run", either.study(body), env={"ERROR": "no"})
    assert "10 failed tasks queued" in either("retry").stderr
    either("work")
    assert either.rows("SELECT count(*), count(error) FROM results_toy") == [(20, 0)]


def test_methods_share_their_data_even_if_it_is_unseeded_and_one_crashes(itcq):
    top = METHODS.format(fault="os._exit(1)")
    itcq("init", itcq.study("return np.random.default_rng().random()", top=top, run=COMPARE, repeats=1))
    itcq("work")
    assert itcq.rows("SELECT count(estimate), count(DISTINCT estimate) FROM results_toy") == [(5, 2)]


STEP = """
    def step(cell, rng):
        with open("steps.log", "a") as steps:
            steps.write(f"{cell['n']}\\n")
        Path(f"began-{os.getppid()}").touch()
        while Path("hold").exists():
            time.sleep(0.02)
        if cell["n"] == 3 and not Path("mended").exists():
            raise ArithmeticError("no root")
        time.sleep(0.3)  # This is past the timeout of a task.
        return {"truth": rng.normal(), "truth_mcse": 0.5, "weights": np.arange(cell["n"])}
"""


def test_per_cell_runs_once_and_a_failure_fails_its_cell_alone(either):
    body = "return {'estimate': rng.normal(), 'total': cell['weights'].sum()}"
    design = {"cells": "grid(n=[3, 4, 5])", "repeats": 40, "timeout": 0.25}
    either("init", either.study(body, top=STEP, per_cell="step", **design))
    assert either.progress() == (120, 0, 0, 0)
    workers = [either.start("work", "-j", 2) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert sorted((either.folder / "steps.log").read_text().split()) == ["3", "4", "5"]
    assert either.progress() == (0, 0, 80, 40)
    assert either.rows("SELECT DISTINCT n, total, error FROM results_toy ORDER BY n") == [
        (3, None, "per_cell failed: ArithmeticError: no root"),
        (4, 6, None),
        (5, 10, None),
    ]
    stored = [
        json.loads(data)["truth"] for (data,) in either.rows("SELECT data FROM per_cell WHERE state = 'done'")
    ]
    assert sorted(stored) == [
        x for (x,) in either.rows("SELECT DISTINCT truth FROM results_toy WHERE n > 3 ORDER BY 1")
    ]
    assert all(row["bias_mcse"] > 0.5 for row in either.report()["tables"]["performance"] if row["n"] > 3)

    either.write("mended", "")
    either("retry")
    either("work")
    assert either.progress() == (0, 0, 120, 0)
    assert "It matches" in either("replay", 1).stdout
    assert len((either.folder / "steps.log").read_text().split()) == 4


def test_a_step_whose_worker_is_killed_runs_again_unblamed(itcq):
    itcq("init", itcq.study(top=STEP, per_cell="step"))
    hold = itcq.write("hold", "")
    worker = itcq.start("work")
    wait_for((itcq.folder / f"began-{worker.pid}").exists)
    assert "per_cell n=" in itcq("status").stdout
    assert itcq.progress() == (10, 0, 0, 0)
    os.killpg(worker.pid, signal.SIGKILL)
    hold.unlink()
    itcq("work")
    assert (itcq.progress(), itcq.value("SELECT count(*) FROM failures")) == ((0, 0, 10, 0), 0)


@pytest.mark.parametrize(
    ("truth", "served"),
    [("{'a': 1, 'b': 2}", [("a", 1.0, 0), ("b", 7.0, 0)]), ("1.5", [("a", None, 1), ("b", 7.0, 0)])],
)
def test_a_truth_is_named_by_estimand_where_there_are_several(itcq, truth, served):
    body = "return [{'estimand': 'a', 'estimate': 0.0}, {'estimand': 'b', 'estimate': 0.0, 'truth': 7.0}]"
    itcq("run", itcq.study(body, per_cell=f"lambda cell, rng: {{'truth': {truth}}}", cells="[{}]", repeats=1))
    assert itcq.rows("SELECT estimand, truth, error IS NOT NULL FROM results_toy ORDER BY 1") == served
    assert list(itcq.export()[0])[:4] == ["task_id", "rep", "method", "estimand"]


def test_a_lone_truth_serves_rows_without_an_estimand_whatever_its_name(itcq):
    step = "lambda cell, rng: {'truth': {'x': 0.3}, 'truth_mcse': {'y': 0.1}}"
    itcq("run", itcq.study("return {'estimate': 0.0}", per_cell=step, cells="[{}]", repeats=1))
    assert itcq.rows("SELECT truth, truth_mcse, error FROM results_toy") == [(0.3, 0.1, None)]


def test_no_task_can_alter_what_the_step_returned(itcq):
    step = "lambda cell, rng: {'list': [1], 'array': np.ones(1), 'table': pd.DataFrame({'a': [1]})}"
    body = """
        cell["list"].append(2); cell["table"].loc[0, "a"] += 1
        if cell["n"] == 2: cell["array"][0] = 2
        return {"x": len(cell["list"]) + cell["table"].a[0]}
    """
    itcq("run", itcq.study(body, top="import pandas as pd", per_cell=step))
    assert itcq.rows("SELECT DISTINCT n, x, error LIKE '%read-only%' FROM results_toy ORDER BY n") == [
        (1, 4, None),
        (2, None, 1),
    ]


plain_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text("a$") | st.integers(0, 2), inner)
    ),
    max_leaves=8,
)


@given(plain_values)
def test_what_a_step_returns_comes_back_exactly(value):
    text = cell_data.encode({"x": value}, ())
    json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))
    assert repr(cell_data.decode(text)["x"]) == repr(value)


def test_arrays_and_tables_keep_their_types():
    table = pd.DataFrame(
        {
            "f": [0.1, np.nan],
            "i": pd.array([2**62 + 1, None], "Int64"),
            "s": ["é", None],
            "c": pd.Categorical(["z", "a"], ["z", "a", "unused"], ordered=True),
            "t": pd.to_datetime(["2020-01-01", "2021-02-03"]),
        }
    ).set_index(["s", "f"], drop=False)
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    back = cell_data.decode(cell_data.encode({"table": table, "series": table.i, "array": array}, ()))
    pd.testing.assert_frame_equal(back["table"], table)
    pd.testing.assert_series_equal(back["series"], table.i)
    np.testing.assert_array_equal(back["array"], array, strict=True)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (0.3, "must return a dict"),
        ({"n": 1}, "which is a factor"),
        ({"fit": print}, "cannot be stored"),
        ({"truth": [1, 2]}, "one number"),
        ({"x": np.zeros(limits.CELL_BYTES // 8 + 1)}, "limit of 16 MB"),
    ],
)
def test_what_a_step_cannot_return(returned, message):
    with pytest.raises(StudyError, match=message):
        cell_data.encode(returned, ["n"])
