"""The performance table against rsimsum's output, which rsimsum.R recorded for the rows made here."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from itcq import stats
from itcq.analysis.groups import Groups
from itcq.analysis.performance import performance
from itcq.analysis.rows import KeyedRows
from itcq.study.description import About

TRUTH = 0.4
SIZES = {6: 150, 30: 1000}  # reps, by sample size
NAMES = {
    "bias": "bias",
    "empse": "empirical_se",
    "mse": "mse",
    "modelse": "model_se",
    "relerror": "relative_error",
    "relprec": "relative_precision",
    "cover": "coverage",
    "becover": "bias_eliminated_coverage",
    "power": "power",
}


def simulate():
    """The mean of a normal sample, and a shrunken mean of two thirds of it."""
    rng = np.random.RandomState(2019)  # NumPy never changes this generator's stream.
    parts = []
    for n, reps in SIZES.items():
        data = rng.normal(TRUTH, 1, (reps, n))
        for method, sample in {"a": data, "b": 0.8 * data[:, : 2 * n // 3]}.items():
            size = sample.shape[1]
            estimate, se = sample.mean(axis=1), sample.std(axis=1, ddof=1) / np.sqrt(size)
            keys = {"task_id": 10_000 * n + np.arange(reps), "n": n, "method": method}
            limits = {"from": estimate - 1.5 * se, "to": estimate + 2.5 * se}
            parts.append(pd.DataFrame(keys | {"estimate": estimate, "se": se, "dof": size - 1} | limits))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def recorded():
    return pd.read_csv(Path(__file__).with_name("rsimsum.csv"), comment="#")


@pytest.mark.parametrize(
    ("intervals", "level", "renamed"),
    [
        ("normal", 0.95, {}),
        ("normal", 0.8, {"se": "std.error"}),
        ("t", 0.9, {"dof": "df"}),
        ("own", 0.95, {"from": "conf.low", "to": "conf.high"}),
    ],
)
def test_every_measure_and_its_mcse_is_rsimsums(recorded, intervals, level, renamed):
    rows = simulate().rename(columns=renamed).assign(truth=TRUTH, error=None).sample(frac=1, random_state=1)
    cell = np.searchsorted(list(SIZES), rows.n)
    keyed = KeyedRows(rows, About(edition=2, level=level), ["n"], cell, [{"n": n} for n in SIZES])
    ours = performance(Groups(keyed)).table.frame.set_index(["n", "method"])
    theirs = recorded.query("intervals == @intervals and level == @level and stat in @NAMES")
    assert len(theirs) == len(ours) * len(NAMES)
    for row in theirs.itertuples():
        name = NAMES[row.stat]
        if name == "power" and intervals != "normal":
            continue  # rsimsum takes power from normal limits, whatever it takes coverage from.
        found = tuple(ours.loc[(row.n, row.method), [name, f"{name}_mcse"]])
        assert found == pytest.approx((row.est, row.mcse), rel=1e-9, abs=1e-6 if row.est == 0 else 0), row


def test_relative_bias_is_rsimsums(recorded):
    theirs = recorded.query("stat == 'rbias'").set_index(["n", "method"]).sort_index()
    for key, rows in simulate().groupby(["n", "method"]):
        estimate, mcse, _ = stats.relative_bias(rows.estimate, TRUTH)
        assert (estimate, mcse) == pytest.approx(tuple(theirs.loc[key].iloc[0][["est", "mcse"]]), rel=1e-9)


if __name__ == "__main__":
    simulate().to_csv(sys.stdout, index=False)
