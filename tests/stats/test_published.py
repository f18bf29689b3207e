"""The measures against the values that rsimsum and Stata's simsum publish for two data sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from itcq import stats

REFERENCE = Path(__file__).parents[2].parent / "shared" / "reference" / "ademp"
pytestmark = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="the GPL reference data are not in ../shared/reference/ademp"
)
DATA = {"MIsim": (0.5, "CC", []), "relhaz": (-0.5, "Cox", ["n", "baseline"])}


def read(name):
    names = {"model": "method", "theta": "b", "dataset": "task_id"}
    return pd.read_csv(REFERENCE / f"{name}.csv").rename(columns=names)


def measure(cell, method, stat, truth, reference):
    b, b_reference = stats.paired(cell, "b", method, reference)
    se, _ = stats.paired(cell, "se", method, reference)
    limits = stats.interval(b, se)
    return {
        "bias": stats.bias(b, truth),
        "rbias": stats.relative_bias(b, truth),
        "empse": stats.empirical_se(b, truth),
        "mse": stats.mse(b, truth),
        "modelse": stats.model_se(se),
        "relerror": stats.relative_error(b, truth, se),
        "relprec": stats.relative_precision(b, b_reference, truth),
        "cover": stats.coverage(truth, *limits),
        "becover": stats.bias_eliminated_coverage(b, truth, *limits),
        "power": stats.power(*limits),
    }[stat]


def compared(name, source):
    """Each published row, with our value from shuffled data."""
    truth, reference, factors = DATA[name]
    data = read(name).sample(frac=1, random_state=1)
    for _, row in read(f"{name}_{source}").iterrows():
        cell = data[(data[factors] == row[factors]).all(axis=1)]
        yield row, measure(cell, row["method"], row["stat"], truth, reference)


@pytest.mark.parametrize(("name", "count"), [("MIsim", 30), ("relhaz", 80)])
def test_every_value_matches_rsimsum_to_its_four_decimals(name, count):
    rows = list(compared(name, "rsimsum"))
    assert len(rows) == count
    for row, ours in rows:
        assert ours[:2] == pytest.approx((row["est"], row["mcse"]), abs=5e-5), dict(row)


@pytest.mark.parametrize(("name", "count"), [("MIsim", 24), ("relhaz", 96)])
def test_every_value_matches_stata_to_single_precision(name, count):
    rows = list(compared(name, "stata"))
    assert len(rows) == count
    for row, ours in rows:
        # These values predate simsum 0.18, which changed this MCSE's divisor from n - 2 to n - 1.
        scale = np.sqrt((ours.n - 2) / (ours.n - 1)) if row["stat"] == "relprec" else 1
        slack = 1e-5 if row["stat"] in ("relprec", "relerror") else 0
        expected = pytest.approx((row["est"], row["mcse"] * scale), rel=1e-5, abs=slack)
        assert ours[:2] == expected, dict(row)


def test_relative_error_mcses_match_those_pinned_by_rsimsum():
    ours = [measure(read("MIsim"), name, "relerror", 0.5, "CC").mcse for name in ("CC", "MI_LOGT", "MI_T")]
    # The pinned values are single-precision numbers, 2.4e-7 apart at this size.
    assert ours == pytest.approx([2.205481529, 2.332338095, 2.269521713], abs=2.4e-7)
