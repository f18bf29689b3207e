"""sfw06-extended: its measurements on the real program, and its model on costs that are known."""

import io
import math

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

from itcq import plots
from itcq.workers.sfw06.data import simulate_network
from itcq.workers.sfw06.extended import study
from itcq.workers.sfw06.follow_up import cost, decision, design, integration, regression, tables, validation
from itcq.workers.sfw06.follow_up.figures import duration
from itcq.workers.sfw06.model import stan_data

CELL = {"outcome": "binomial", "effects": "fixed", "S": 4, "p": 10, "Q": 1024}


def t_grad(cell):
    a_row = {"normal": 1e-8, "binomial": 2e-8, "mspline": 1e-6}[cell["outcome"]]
    return 5e-6 + 1e-6 * cell["p"] + a_row * cell["S"] * cell["Q"]


def gradients(cell):
    return 30_000 * cell["p"] ** 0.3 * (3 if cell["effects"] == "random" else 1)


def true_cost(cell):
    return 1000 * t_grad(cell) * gradients(cell) / 500


def made_up(cell, rng, noise=0.0, limit=math.inf):
    if cell["experiment"] == "E1":
        return [{"t_grad": t_grad(cell), "processor": "A"}]
    if cell["experiment"] == "E3":
        return [{"method": f"Q={Q}", "shift": rng.choice([-2, 2]) * cell["p"] / Q} for Q in design.POINTS]
    cpu = t_grad(cell) * gradients(cell) * math.exp(rng.normal(0, noise))
    ended = {"fit_cpu": cpu, "censored": False, "ess_bulk": 500.0, "rhat": 1.0}
    return [(ended if cpu < limit else {"fit_cpu": limit, "censored": True}) | {"processor": "A"}]


def results(**options):
    rng = np.random.default_rng(0)
    tasks = [cell for cell in design.CELLS for _ in range(design.repeats(cell))]
    rows = [
        {"task_id": i, **cell, **row} for i, cell in enumerate(tasks) for row in made_up(cell, rng, **options)
    ]
    return pd.DataFrame(rows).assign(error=None)


def test_the_fractions_are_balanced_and_determine_the_whole_map():
    cells = pd.DataFrame(design.CELLS)
    timed = cells[cells.experiment == "E1"]
    for factor in ("effects", "S", "p", "Q"):
        assert timed.groupby(["outcome", factor]).size().nunique() == 1
    predicted = cost.predict(cost.finished(results()), pd.DataFrame(design.MAP))
    np.testing.assert_allclose(predicted.cost, list(map(true_cost, design.MAP)), rtol=1e-6)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), limit=st.floats(0, 2))
def test_censored_regression_is_scipys_censored_normal_fit(seed, limit):
    y = np.minimum(np.random.default_rng(seed).normal(0, 2, 50), limit)
    [mean] = regression.censored_regression(np.ones((50, 1)), y, y == limit)
    assert mean == pytest.approx(
        stats.norm.fit(stats.CensoredData.right_censored(y, y == limit))[0], abs=1e-3
    )


def test_censored_fits_count_as_lower_bounds_and_are_not_dropped():
    rows = cost.finished(results(noise=0.5, limit=20))
    slow = pd.DataFrame([{"outcome": "mspline", "effects": "random", "S": 4, "p": 2, "Q": 32}])
    predicted, dropped = (cost.predict(used, slow).cost[0] for used in (rows, rows[~rows.censored]))
    assert dropped < predicted / 1.2
    assert predicted == pytest.approx(true_cost(slow.iloc[0]), rel=0.3)
    assert f"{rows.censored.sum()} of the 202 fits hit the time limit" in decision.cost_model(rows).caveats[0]


def test_an_outcome_whose_every_fit_was_censored_is_left_off_the_map():
    rows = cost.finished(results(limit=3))
    assert set(tables.cost_map(rows).reset_index().outcome) == {"normal", "binomial"}
    assert "18 configurations are absent" in study.tables(results(limit=3))[0].caption


def test_the_reps_of_cells_that_cannot_be_predicted_do_not_count_towards_the_verdict():
    frame = results()
    frame.loc[(frame.experiment == "E1") & (frame.outcome == "mspline"), "error"] = "failed"
    finding = decision.cost_model(cost.finished(frame))
    assert finding.checks[0].value.n == 202 - 22
    assert finding.caveats == ["The error of the prediction is unknown in 11 of the 47 fitted cells."]


def test_a_held_out_cell_has_no_part_in_its_own_prediction():
    frame = results()
    odd = (
        (frame.outcome == "normal")
        & (frame.effects == "fixed")
        & (frame.S == 4)
        & (frame.p == 2)
        & (frame.Q == 32)
    )
    assert set(frame.experiment[odd]) == {"E1", "E2"}
    frame.loc[odd, ["t_grad", "fit_cpu"]] *= 10
    rows = cost.finished(frame)
    assert validation.held_out_costs(rows).ratio.min() == pytest.approx(0.1)
    assert validation.held_out_gradients(rows).ratio.min() == pytest.approx(0.1)


def test_a_censored_cell_counts_only_if_it_proves_a_miss():
    frame = results(limit=100)
    assert validation.held_out_costs(cost.finished(frame)).query("censored > 0").ratio.isna().all()
    cheap = (frame.experiment == "E2") & (frame.outcome == "normal") & (frame.Q == 32) & (frame.S == 4)
    frame.loc[cheap, ["fit_cpu", "censored", "ess_bulk"]] = [100, True, np.nan]
    cells = validation.held_out_costs(cost.finished(frame)).query("censored > 0 and outcome == 'normal'")
    assert len(cells) == 2
    assert (cells.ratio < 0.1).all()


@pytest.mark.parametrize(("noise", "outcome"), [(0.1, "holds"), (1.5, "fails")])
def test_the_verdict_follows_the_held_out_errors(noise, outcome):
    finding = decision.cost_model(cost.finished(results(noise=noise)))
    assert (finding.outcome, finding.checks[0].value.n) == (outcome, 202)
    reached = float(finding.text.rpartition(" ")[2].rstrip("."))
    assert (reached < design.COST_FACTOR) == (outcome == "holds")


def test_the_tables_say_what_fits_and_how_many_points_are_needed():
    made = {table.id: table.frame for table in study.tables(results())}
    cell = {"outcome": "mspline", "effects": "random", "S": 25, "p": 10}
    [row] = made["feasible"].merge(pd.DataFrame([cell])).to_dict("records")
    assert true_cost(cell | {"Q": 256}) < 3600 < true_cost(cell | {"Q": 512})
    assert [row[f"Q_{time}"] for time in design.BUDGETS] == [None, 256, 1024]
    assert (row["Q_needed"], row["seconds"]) == (256, pytest.approx(true_cost(cell | {"Q": 256})))
    assert (len(made["map"]), len(made["integration_error"]), len(made["held_out"])) == (54, 27, 47)


@pytest.mark.parametrize("keep", [0, 0.02, 0.3, 1])
def test_tables_and_figures_are_made_from_any_part_of_a_run(keep):
    frame = results(noise=0.2, limit=100).sample(frac=keep, random_state=1)
    assert len(study.tables(frame)) == 4 or keep < 1
    assert decision.cost_model(cost.finished(frame)).checks[0].value.n <= (frame.experiment == "E2").sum()
    with mpl.rc_context(plots.RC):
        for figure in study.figures(frame):
            canvas = Figure(layout="none")
            figure.draw(canvas)
            canvas.savefig(io.BytesIO(), format="svg")


def test_durations():
    assert list(map(duration, [0.24, 9.97, 59, 90, 7200, 200_000])) == [
        "0.2 s",
        "10 s",
        "59 s",
        "1.5 min",
        "2.0 h",
        "2.3 d",
    ]


def test_the_reference_points_agree_with_a_very_large_sobol_rule(tmp_path):
    cell = CELL | {"regression": True}
    network = simulate_network(cell, np.random.default_rng(1))
    few, many = (stan_data(network, cell | {"Q": Q}) for Q in (1024, 32_768))
    reference = few | {"points": integration.reference_points(1024, 10)}
    modes = [
        integration.posterior_mode(data, tmp_path).stan_variable("contrast") for data in (reference, many)
    ]
    assert modes[0] == pytest.approx(modes[1], abs=0.002)


def test_a_normal_outcomes_integration_error_is_that_of_weighted_least_squares():
    cell = CELL | {"outcome": "normal", "p": 2}
    rows = study.run(cell | {"experiment": "E3"}, np.random.default_rng(1))
    network = simulate_network(cell, np.random.default_rng(1))

    def least_squares(mean_point):
        x, y = [], []
        for arm in [*network.individual, *network.aggregate]:
            if arm.study:
                covariates, values = (
                    np.array([arm.mean + arm.sd * mean_point]),
                    arm.values.mean(keepdims=True),
                )
                weight = 1 / stats.sem(arm.values)
            else:
                covariates, values, weight = arm.covariates, arm.values, 1
            ones, treated = np.ones((len(values), 1)), np.array([arm.treatment == name for name in "AB"])
            terms = [
                ones * treated,
                (covariates[:, :1] - 0.5) * treated,
                covariates,
                ones * np.eye(5)[arm.study],
            ]
            x.append(weight * np.hstack(terms))
            y.append(weight * values)
        x, contrast = np.vstack(x), np.append([-1, 1], np.zeros(9))
        return contrast @ np.linalg.lstsq(x, np.hstack(y))[0], (
            contrast @ np.linalg.inv(x.T @ x) @ contrast
        ) ** 0.5

    exact, sd = least_squares(0)
    for Q, row in zip(design.POINTS, rows, strict=True):
        approximate, _ = least_squares(
            stan_data(network, cell | {"Q": Q, "regression": True})["points"].mean(axis=0)
        )
        assert row["shift"] == pytest.approx((approximate - exact) / sd, rel=0.1)


def test_a_fit_that_hits_its_limit_is_stored_as_censored():
    slow = CELL | {"experiment": "E2", "outcome": "mspline", "chain_limit": 1}
    row = study.run(slow, np.random.default_rng(1))
    assert (row["censored"], "ess_bulk" in row) == (True, False)
    assert 1 < row["fit_cpu"] < 2.5
    row = study.run(
        CELL | {"experiment": "E2", "outcome": "normal", "p": 2, "Q": 32}, np.random.default_rng(1)
    )
    assert (row["censored"], row["rhat"]) == (False, pytest.approx(1, abs=0.02))
    assert row.keys() - {"processor"} <= set(study.timings)
