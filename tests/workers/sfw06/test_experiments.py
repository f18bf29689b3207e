"""E1 and E2, on the compiled program."""

import tempfile

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itcq import processor_model
from itcq.workers.sfw06 import measure, study
from itcq.workers.sfw06.data import simulate_network
from itcq.workers.sfw06.model import stan_data

CELL = {"outcome": "binomial", "effects": "fixed", "Q": 32, "S": 16, "p": 2, "regression": True}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The only place for temporary files, and the working folder."""
    study.prepare()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("changes", "n_parameters", "rows"),
    [
        ({}, 23, 1024),
        ({"regression": False, "Q": 512}, 19, 16_384),
        ({"outcome": "mspline", "effects": "random", "S": 4, "p": 5}, 14 + 6 + 55, 25_600),
    ],
)
def test_e1_spends_its_time_on_gradients_and_leaves_no_files(scratch, changes, n_parameters, rows):
    row = study.run(CELL | changes | {"experiment": "E1", "seconds": 0.1}, np.random.default_rng(1))
    assert row.keys() == {"t_grad", "gradients", "n_parameters", "rows", "setup_cpu", "processor"}
    assert (row["n_parameters"], row["rows"], row["processor"]) == (n_parameters, rows, processor_model())
    assert row["t_grad"] * row["gradients"] >= 0.1 - 1e-12
    assert not list(scratch.iterdir())


@given(t_grad=st.floats(1e-6, 0.05), setup=st.floats(0, 5))
def test_e1s_setup_is_left_out_and_little_is_wasted(t_grad, setup):
    runs = []

    def cpu_of(steps):
        runs.append(steps)
        return setup + steps * t_grad

    timing = measure.time_gradient(cpu_of, 1.0)
    assert timing["t_grad"] == pytest.approx(t_grad)
    assert timing["gradients"] * t_grad >= 1 - 1e-9
    assert sum(runs) * t_grad < 2.4


def test_the_trajectory_takes_the_steps_asked_for_and_stays_at_its_point(scratch):
    rng = np.random.default_rng(1)
    cell = CELL | {"outcome": "mspline", "effects": "random", "S": 4}
    data = stan_data(simulate_network(cell, rng), cell)
    point = measure.draw_point(data, rng)
    cmdstanpy.write_stan_json("data.json", data)
    cmdstanpy.write_stan_json("point.json", point)
    measure.leapfrog_cpu(scratch, 123)
    [end] = pd.read_csv("output.csv", comment="#").to_dict("records")
    assert end["int_time__"] // end["stepsize__"] == 123
    assert [end["tau.1"], end["u.3.2"]] == pytest.approx([point["tau"][0], point["u"][2, 1]], rel=1e-5)


def test_a_failure_of_cmdstan_is_an_error_and_not_a_timing(scratch):
    (scratch / "data.json").write_text("{}")
    with pytest.raises(RuntimeError, match=r"CmdStan ended with status \d+: .+"):
        measure.leapfrog_cpu(scratch, 1)


def test_e2_counts_leapfrogs_and_effective_draws_after_warm_up(scratch):
    row = study.run(CELL | {"experiment": "E2"}, np.random.default_rng(1))
    assert not list(scratch.iterdir())
    assert row["G"] == row["leapfrogs_sampling"] / row["ess_bulk"]
    # multinma took 15,784 leapfrogs of 34,134 after warm-up, for 1,099 effective draws, on another network.
    assert 10_000 < row["leapfrogs_sampling"] < 0.6 * row["leapfrogs"]
    assert 500 < row["ess_bulk"] < 1700
    assert (row["rhat"], row["divergence_rate"]) == pytest.approx((1, 0), abs=0.02)
    again = study.run(CELL | {"experiment": "E2"}, np.random.default_rng(1))
    assert again | {"fit_cpu": row["fit_cpu"]} == row


def test_cmdstans_summary_leaves_out_the_saved_warm_up(scratch):
    cmdstanpy.write_stan_json("data.json", stan_data(simulate_network(CELL, np.random.default_rng(1)), CELL))
    fit, _ = measure.sample(scratch, "fixed", seed=1)
    contrast = fit.stan_variable("contrast")
    assert len(contrast) == 1000
    assert fit.summary().loc["contrast", "StdDev"] == pytest.approx(contrast.std(ddof=1), rel=1e-4)
