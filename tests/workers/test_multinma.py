"""sfw06-multinma. The tests that fit a model run only where multinma is installed."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from itcq import RFunction
from itcq.workers import sfw06
from itcq.workers.sfw06 import multinma
from itcq.workers.sfw06.data import simulate_network

REFERENCE = ROOT.parent / "shared" / "reference" / "mlnmr"
CELL = {
    "experiment": "E1",
    "outcome": "binomial",
    "effects": "fixed",
    "Q": 32,
    "S": 4,
    "p": 2,
    "regression": True,
}


@pytest.fixture(scope="module")
def has_multinma(rscript):
    return subprocess.run([rscript, "-e", "find.package('multinma')"], capture_output=True).returncode == 0


@pytest.fixture
def installed(has_multinma):
    if not has_multinma:
        pytest.skip("the R package multinma is not installed")


def test_it_has_the_design_and_the_rules_of_sfw06():
    assert multinma.study.design() == sfw06.study.design()
    assert multinma.study.decide.func is sfw06.study.decide.func


def test_r_is_given_the_simulated_network():
    network = simulate_network(CELL | {"outcome": "mspline"}, np.random.default_rng(1))
    people, arms, times = map(pd.DataFrame, multinma.data_frames(network).values())
    assert (len(people), len(arms), len(times)) == (400, 8, 800)

    own, arm = people.query("study == 'S0' and trt == 'A'"), network.individual[1]
    expected = np.column_stack([arm.covariates, arm.times, arm.events])
    assert np.array_equal(own[["x1", "x2", "time", "event"]], expected)

    last, arm = "study == 'S4' and trt == 'B'", network.aggregate[-1]
    summary = arms.query(last)[["x1_mean", "x2_mean", "x1_sd", "x2_sd", "events", "size"]]
    assert np.array_equal(summary, [[*arm.mean, *arm.sd, arm.events.sum(), 100]])
    assert np.array_equal(times.query(last)[["time", "event"]], np.column_stack([arm.times, arm.events]))


def test_without_multinma_the_tasks_stay_pending(itcq, has_multinma):
    if has_multinma:
        pytest.skip("the R package multinma is installed")
    itcq("init", "sfw06-multinma")
    assert 'install.packages("multinma")' in itcq("work", status=3).stderr
    assert itcq.progress("sfw06-multinma") == (434, 0, 0, 0)


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("change", "parameters"),
    [({}, 11), ({"regression": False}, 7), ({"outcome": "mspline", "effects": "random"}, 11 + 6 + 55)],
)
def test_a_timing_spends_its_budget_on_the_protocols_model(change, parameters):
    row = multinma.run(CELL | change | {"seconds": 0.1}, np.random.default_rng(1))
    assert row["n_parameters"] == parameters
    assert row["t_grad"] * row["gradients"] >= 0.1 - 1e-9
    assert set(row) == {"t_grad", "gradients", "n_parameters", "rows", "setup_cpu", "processor"}
    assert "R:multinma" in multinma.study.prepare()


@pytest.mark.usefixtures("installed")
@pytest.mark.filterwarnings("ignore::itcq.runtime.r.rfunction.RWarning")
def test_a_fit_converges_and_counts_its_leapfrogs():
    row = multinma.run(CELL | {"experiment": "E2", "S": 16}, np.random.default_rng(1))
    assert row["rhat"] < 1.05
    assert 1000 < row["leapfrogs_sampling"] < row["leapfrogs"]
    assert row["G"] == row["leapfrogs_sampling"] / row["ess_bulk"]


@pytest.mark.usefixtures("installed")
@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference values are not beside this clone")
def test_the_models_have_the_reference_gradients(tmp_path):
    (tmp_path / "gradient.R").write_text(f"""
        source({str(multinma.study.files[0])!r})
        gradient <- function(cell, data, point) {{
          fit <- fit_model(cell, build_network(cell, data), algorithm = "Fixed_param", chains = 2, iter = 1)
          data.frame(gradient = rstan::grad_log_prob(as.stanfit(fit), point))
        }}
    """)
    gradient = RFunction(tmp_path / "gradient.R", "gradient")
    names = {"y": "event", "status": "event", "r": "events", "n": "size"}
    for model in ("binomial_fixed", "binomial_random", "mspline_fixed", "mspline_random"):
        files = {path.stem: pd.read_csv(path).rename(columns=names) for path in (REFERENCE / model).iterdir()}
        expected = files["gradient"].query("point == 2")
        data = {"people": files["ipd"], "arms": files["agd"], "times": files.get("agd_times")}
        cell = CELL | dict(zip(("outcome", "effects"), model.split("_"), strict=True))
        rows = gradient(cell, np.random.default_rng(1), data=data, point=expected.value)
        assert [row["gradient"] for row in rows] == pytest.approx(list(expected.gradient), rel=1e-8)
