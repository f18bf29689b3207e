import numpy as np
import pandas as pd
import pytest
from scipy.stats import uniform

from itcq import Blocked, compare
from itcq.study.seeds import task_rng


def generate(cell, rng):
    return {"x": rng.normal(size=5)}


def noisy(data, cell, rng):
    return {"sum": data["x"].sum(), "own": rng.random(), "global": np.random.random()}


def vandal(data, cell, rng):
    data["x"][:] = rng.random() + np.random.random()
    raise ArithmeticError("did not converge")


def run(**methods):
    rows = compare(generate, methods)({"n": 1}, task_rng(1, "{}", 1, pilot=False))
    return {row.pop("method"): row for row in rows}


def test_methods_share_data_but_not_streams():
    rows = run(a=noisy, b=noisy)
    assert rows["a"]["sum"] == rows["b"]["sum"]
    assert len({row[name] for row in rows.values() for name in ("own", "global")}) == 4


def test_a_method_that_alters_data_and_raises_fails_alone():
    rows = run(new=vandal, a=noisy)
    assert rows["a"] == run(a=noisy)["a"]
    assert rows["new"] == {"error": "ArithmeticError: did not converge"}
    assert "in vandal" in rows["new"]["error"].traceback


def test_a_method_whose_row_cannot_be_stored_fails_alone():
    rows = run(bad=lambda data, cell, rng: data, a=noisy)
    assert "'x' is of type ndarray" in rows["bad"]["error"]
    assert rows["a"] == run(a=noisy)["a"]


def test_a_missing_tool_is_not_the_methods_failure():
    def needs_tool(data, cell, rng):
        raise Blocked("no tool")

    with pytest.raises(Blocked):
        run(a=needs_tool)


def test_a_frozen_distribution_in_the_data_draws_from_each_methods_own_stream():
    def draw(data, cell, rng):
        return pd.Series({"frozen": data.rvs(), "global": np.random.random()})

    def run(*names):
        methods = compare(lambda cell, rng: uniform(), dict.fromkeys(names, draw))
        return methods({}, task_rng(1, "{}", 1, pilot=False))[-1]

    assert run("a") == run("b", "a")
    assert run("a")["frozen"] != run("a")["global"]
