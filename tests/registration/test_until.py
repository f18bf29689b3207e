"""Reps that go on until the answer is precise, and extensions."""

import json

import numpy as np
import pandas as pd
import pytest
from support import Itcq, wait_for

from itcq import Study, Until, compare, grid
from itcq.analysis.rows import KeyedRows
from itcq.analysis.stopping import judge
from itcq.errors import StudyError
from itcq.study.description import About

METHODS = """
    def narrow(data, cell, rng): return {"estimate": data / 2, "truth": 0.0}
    def wide(data, cell, rng): return {"estimate": data, "truth": 0.0}
"""


def write(itcq, methods="'narrow': narrow, 'wide': wide", until="Until(0.1, 'bias', 20, 1000)", **more):
    more = {"cells": "grid(sd=[0.1, 0.3, 0.5, 2, 50])", "run": f"compare(run, {{{methods}}})"} | more
    return itcq.study("return rng.normal(0, cell['sd'])", top=METHODS, repeats=until, **more)


def reps(itcq):
    return {float(sd): n for sd, n in itcq.rows("SELECT sd, max(rep) FROM results_toy GROUP BY 1")}


def rows(itcq):
    return [row | {"task_id": 0} for row in itcq.export()]


def test_the_reps_depend_on_nothing_but_the_results(either, tmp_path):
    quiet = Itcq(tmp_path / "quiet")
    quiet("init", write(quiet))
    quiet("work")
    either("init", write(either))
    assert "more may come" in either("status").stdout
    either("work", "--max-tasks", 100)
    assert either.report()["status"] == "provisional"
    killed = either.start("work", "-j", 2)
    wait_for(lambda: either.progress()[2] > 150)
    killed.kill()
    assert [worker.wait() for worker in [either.start("work", "-j", 2) for _ in range(2)]] == [0, 0]
    assert either.export() == quiet.export()

    report, final = either.report(), reps(either)
    assert (report["status"], final[0.1], final[50]) == ("final", 20, 1000)
    assert all(row["bias_mcse"] <= 0.1 for row in report["tables"]["performance"] if row["sd"] < 50)
    assert [notice for notice in report["notices"] if "sd = 50" in notice["text"]]
    # One fixed number would have to be that of the noisiest cell, (2 / 0.1) ** 2.
    assert sum(final.values()) - final[50] < 4 * 400 / 2


def test_the_eta_counts_the_reps_that_are_likely_to_come(itcq):
    itcq("init", write(itcq, cells="grid(sd=2)"))
    itcq("work", "--max-tasks", 22)
    [study] = json.loads(itcq("status", "--json").stdout)["studies"]
    assert study["more_may_come"]
    assert sum(study["tasks"].values()) == 25
    assert 200 < study["expected_tasks"] <= 1000


def test_after_an_amendment_cells_are_judged_again_from_their_first_wave(itcq, tmp_path):
    itcq("run", write(itcq))
    before = reps(itcq)
    itcq("amend", write(itcq, "'narrow': narrow"), "--reason", "Drop one")
    itcq("work")
    fresh = Itcq(tmp_path / "fresh")
    fresh("run", write(fresh, "'narrow': narrow"))
    assert rows(itcq) == rows(fresh)
    assert reps(itcq)[2] < before[2] / 2


def test_extensions_survive_amendments_and_leave_the_registered_verdict_in_sight(itcq):
    claims = "[Claim('c', 'Unbiased.', [Check('bias', 'bias', where={'method': 'wide'}, below=9)])]"
    design = {"until": 10, "cells": "grid(sd=[0.5, 1])", "claims": claims}
    itcq("run", write(itcq, **design))
    registered = itcq.report()["findings"]
    extend = ("extend", "toy", "--reason", "More")
    assert "already have 10" in itcq(*extend, "--repeats", 10, status=1).stderr
    assert (
        "Did you mean 'bias'"
        in itcq(*extend, "--until-mcse", 1, "--of", "bais", "--most", 99, status=1).stderr
    )
    itcq(*extend, "--repeats", 30, "--where", "sd=0.5")
    itcq(
        *extend,
        "--until-mcse",
        0.1,
        "--of",
        "bias",
        "--most",
        500,
        "--where",
        "sd=1",
        "--where",
        "method=narrow",
    )
    itcq("work")
    extended = reps(itcq)
    assert extended[0.5] == 30
    assert 20 < extended[1] < 70
    itcq("amend", write(itcq, **design | {"cells": "grid(sd=[0.5, 1, 2])"}), "--reason", "A cell")
    itcq("work")
    assert reps(itcq) == extended | {2: 10}
    itcq("amend", write(itcq, **design), "--reason", "No cell")
    itcq("work")
    assert itcq.report()["as_registered"]["findings"] == registered


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"mcse": 0}, "positive number"),
        ({"most": 5}, "`most` must be a whole number, 10 or more"),
        ({"where": {"method": "meen"}}, "Did you mean 'mean'"),
        ({"where": {"m": 1}}, "not a factor"),
        ({"most": 10**9}, "may reach"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(StudyError, match=message):
        until = Until(**{"mcse": 0.1, "of": "bias", "least": 10, "most": 99} | rule)
        Study("toy", grid(n=[1]), until, 1, compare(print, {"mean": print}))


def stop(rule, **metrics):
    """The final reps of each cell, where each metric has a row of `most` values for each cell."""
    cells, most = next(iter(metrics.values())).shape
    frame = pd.DataFrame({name: values.ravel() for name, values in metrics.items()})
    frame = frame.assign(task_id=frame.index, rep=frame.index % most + 1, method=None, error=None, truth=0.0)
    keyed = KeyedRows(frame, About(edition=2), [], np.repeat(np.arange(cells), most))
    return np.array([each.reps for each in judge(keyed, [[rule]] * cells, [most] * cells)])


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95, 0.99])
def test_stopping_moves_coverage_and_bias_by_under_a_fifth_of_their_mcse(coverage):
    """Each mean is set against that of a fixed number of the same draws, which cancels most noise."""
    from scipy.stats import norm

    estimate = np.random.default_rng(1).normal(size=(1000, 400))
    se = np.full_like(estimate, norm.ppf((1 + coverage) / 2) / norm.ppf(0.975))
    covers = abs(estimate) <= norm.ppf(0.975) * se
    rules = [(Until(0.03, "coverage", 20, 400), covers), (Until(0.08, "bias", 20, 400), estimate)]
    for rule, values in rules[: 2 if coverage == 0.5 else 1]:
        final = stop(rule, estimate=estimate, se=se)
        assert 20 < final.min() <= np.median(final) < 400
        running = values.cumsum(axis=1) / np.arange(1, 401)
        stopped, fixed = running[np.arange(len(final)), final - 1], running[:, int(np.median(final)) - 1]
        assert abs((stopped - fixed).mean()) < stopped.std() / 5


def test_a_cell_is_no_longer_capped_once_an_extension_meets_its_rule():
    estimate = np.random.default_rng(1).normal(size=400)
    frame = pd.DataFrame({"task_id": range(400), "rep": range(1, 401), "estimate": estimate})
    keyed = KeyedRows(
        frame.assign(method=None, error=None, truth=0.0), About(edition=2), [], np.zeros(400, int)
    )
    rule = Until(0.1, "bias", 20, 50)
    assert judge(keyed, [[rule]], [400]) == [(50, "capped", 50, 50)]
    assert judge(keyed, [[rule, 400]], [400]) == [(400, "precise", 50, 400)]


def test_a_first_wave_in_which_every_interval_covers_does_not_stop_a_cell():
    estimate = np.zeros((1, 200))
    assert stop(Until(0.2, "coverage", 100, 200), estimate=estimate, se=estimate + 1) > 100
