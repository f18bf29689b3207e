"""The reference data sets and values, under itcq's names, and constructed results."""

import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

from itcq.workers.mod11 import study
from itcq.workers.mod11.data import Data
from itcq.workers.mod11.methods import METHODS

# numba's cache misses an edit to a step in another file, so the tests compile afresh.
CACHE = tempfile.TemporaryDirectory()
numba.config.CACHE_DIR = CACHE.name

FOLDER = Path(__file__).parents[2] / "data" / "mod11"
ARMS = dict(zip(["re_1", "re_0.5", "t_1", "dp_1", "dp_0.5", "dplo_1", "dphi_1"], METHODS, strict=True))
QUANTITIES = {
    "pred_lo": "pred_lower",
    "pred_hi": "pred_upper",
    "logscore": "log_score",
    "mean_est": "estimate",
    "mean_sd": "se",
    "K": "clusters",
    "psame": "co_clustering",
}


def pytest_unconfigure():
    CACHE.cleanup()


def read(name):
    return pd.read_csv(FOLDER / name)


def by_fit(name):
    """A long reference table, indexed by data set, method and metric."""
    table = read(name).assign(method=lambda t: t.arm.map(ARMS), metric=lambda t: t.quantity.map(QUANTITIES))
    table.loc[(table.metric == "se") & (table.method != "t"), "metric"] = "se_conditional"
    return table.set_index(["dataset", "method", "metric"]).sort_index()


@pytest.fixture(scope="session")
def datasets():
    return {
        number: Data(*(rows[name].dropna().to_numpy() for name in "xysb"), theta=rows.thetaT.iloc[0])
        for number, rows in read("datasets.csv").groupby("dataset")
    }


@pytest.fixture(scope="session")
def exact_random_effects():
    table = read("re_exact.csv").assign(pred_lo=lambda t: t.pred_lo_tight, pred_hi=lambda t: t.pred_hi_tight)
    table = table.assign(method=table.arm.map(ARMS)).set_index(["dataset", "method"])
    return table.drop(columns=["arm", "eta", "pred_lo_tight", "pred_hi_tight"]).rename(columns=QUANTITIES)


@pytest.fixture(scope="session")
def exact_dp():
    return by_fit("dp_exact_J6.csv")["value"]


@pytest.fixture(scope="session")
def r_chains():
    return by_fit("gibbs_reference.csv")[["value", "se"]]


@pytest.fixture(scope="session")
def construct():
    """Build 100 reps of every cell, in which each measure has the value asked for.

    `only` confines the values to one cell, and leaves the defaults in the others.
    """
    rep = np.arange(100)
    wobble = np.where(rep % 2, 1.0, -1.0)

    def one_cell(
        cell, gain=0.1, gain_sd=0.1, t_gap=0.0, ratio=0.3, shift=0.2, coverage=(), mean_coverage=0.95
    ):
        luck = np.sin(rep)  # Shared by the methods, so it cancels only if reps are paired.
        dp_score = luck + gain + gain_sd * wobble
        own = {
            "re": {"log_score": luck, "tau": 0.2, "ipd_share": 0.8},
            "re_tempered": {"tau": 0.15, "ipd_share": 0.7, "se": 2.6, "move": 2 * shift * wobble},
            "t": {"log_score": dp_score + t_gap},
            "dp": {"clusters": 2.5, "co_clustering": 0.5},
            "dp_tempered": {"clusters": 2.25, "co_clustering": 0.55, "se": 2.4, "move": 0.1 * wobble},
            "dp_low": {"clusters": 2.0, "co_clustering": 0.25 + ratio * (1 / 1.3 - 1 / 4)},
            "dp_high": {"clusters": 3.0, "co_clustering": 0.25},
        }
        for method, metrics in own.items():
            covered = rep < round(100 * dict(coverage).get(method, 0.95))
            error = np.where(rep < round(100 * mean_coverage), 0.0, 10.0) + metrics.pop("move", 0.0)
            shared = {"theta": 1.0, "pred_lower": -1.0, "pred_upper": np.where(covered, 1.0, 0.5)}
            shared |= {"log_score": dp_score, "estimate": 0.3 + error, "se": 2.0, "truth": 0.3}
            yield pd.DataFrame(cell | {"rep": rep, "method": method} | shared | metrics | {"error": None})

    usual = [pd.concat(one_cell(cell)) for cell in study.cells]

    def build(only=None, **values):
        def chosen(cell):
            return values and (only is None or all(cell[name] == level for name, level in only.items()))

        frames = [
            pd.concat(one_cell(cell, **values)) if chosen(cell) else frame
            for cell, frame in zip(study.cells, usual, strict=True)
        ]
        return pd.concat(frames).sample(frac=1, random_state=0, ignore_index=True)

    return build
