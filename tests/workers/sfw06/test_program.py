"""The Stan program against multinma's reference values, and against the model written out plainly."""

import subprocess
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from itcq.workers.sfw06 import measure, model
from itcq.workers.sfw06.data import AggregateArm, IndividualArm, Network, simulate_network
from itcq.workers.sfw06.toolchain import PROGRAM, STANC_FLAGS, installation

REFERENCE = Path(__file__).parents[2] / "data" / "mlnmr"
MODELS = [(outcome, effects) for outcome in ("binomial", "mspline") for effects in ("fixed", "random")]


def read(*path):
    return pd.read_csv(REFERENCE.joinpath(*path))


def cell_of(outcome, effects, **changes):
    return {"outcome": outcome, "effects": effects, "Q": 32, "S": 4, "p": 2, "regression": True} | changes


def reference_network(outcome):
    def outcomes(rows):
        if outcome == "binomial":
            return rows.y.to_numpy(bool), None
        return rows.status.to_numpy(bool), rows.time.to_numpy()

    def aggregate(arm):
        if outcome == "binomial":
            people = pd.DataFrame({"y": np.arange(arm.n) < arm.r})
        else:
            people = read(outcome, "agd_times.csv").query("study == @arm.study and trt == @arm.trt")
        mean, sd = np.array([[arm.x1_mean, arm.x2_mean], [arm.x1_sd, arm.x2_sd]])
        return AggregateArm(int(arm.study[1:]), arm.trt, *outcomes(people), mean, sd)

    ipd = dict(list(read(outcome, "ipd.csv").groupby("trt")))
    arms = read(outcome, "agd.csv").sort_values(["study", "trt"], ascending=[True, False])
    return Network(
        [IndividualArm(0, trt, *outcomes(ipd[trt]), ipd[trt][["x1", "x2"]].to_numpy()) for trt in "PA"],
        [aggregate(arm) for arm in arms.itertuples()],
    )


def constrain(vector, data):
    shapes = model.parameter_shapes(data)
    *pieces, rest = np.split(vector, np.cumsum([np.prod(shape) for shape in shapes.values()]))
    assert not rest.size
    point = {name: piece.reshape(shapes[name], order="F") for name, piece in zip(shapes, pieces, strict=True)}
    return point | {name: np.exp(point[name]) for name in model.POSITIVE}


def stan_density(vector, data):
    row = measure.compiled_model().log_prob(constrain(vector, data), data, sig_figs=18).to_numpy()[0]
    return row[0], row[1:]


def log_mean_exp(values):
    top = values.real.max(axis=-1, keepdims=True)
    return top[..., 0] + np.log(np.exp(values - top).mean(axis=-1))


def log_expit(eta):
    sign = np.where(eta.real < 0, 1, -1)
    return np.where(sign > 0, eta, 0) - np.log(1 + np.exp(sign * eta))


def plain_density(vector, network, cell, data):
    """The log density, term by term on the log scale. It takes complex numbers, for exact derivatives."""
    at = constrain(vector, data)
    sds = {
        "mu": 100,
        "d": 10,
        "beta": 10,
        "gamma": 10,
        "z": 1,
        "tau": 5,
        "sigma": 1,
        "u": 1,
        "residual_sd": 5,
    }
    total = -sum(((at[name] / sd) ** 2).sum() for name, sd in sds.items()) / 2
    total += sum(np.log(at[name]).sum() for name in ("tau", "sigma", "residual_sd"))

    arms = [*network.individual, *network.aggregate]
    xs = [arm.covariates for arm in network.individual]
    xs += [arm.mean + arm.sd * data["points"] for arm in network.aggregate]
    centre = np.average([x.mean(axis=0) for x in xs], axis=0, weights=[len(arm.events) for arm in arms])
    for arm, x in zip(arms, xs, strict=True):
        j, k, events = arm.study, "PAB".index(arm.treatment), arm.events[:, None]
        eta = np.full(len(x), at["mu"][j] + np.append(0, at["d"])[k])
        if cell["regression"]:
            eta = eta + (x - centre) @ at["beta"] + (x - centre)[:, 0] * np.append(0, at["gamma"])[k]
        if k and cell["effects"] == "random":
            eta = eta + at["tau"][0] * at["z"][j]
        if cell["outcome"] == "normal":
            if j == 0:
                sd = at["residual_sd"][k]
                total -= (((arm.values - eta) / sd) ** 2 / 2 + np.log(sd)).sum()
            else:
                total -= (arm.values.mean() - eta.mean()) ** 2 / stats.sem(arm.values) ** 2 / 2
            continue
        eta = eta[:, None] if j == 0 else eta[None, :]  # people down, integration points across
        if cell["outcome"] == "binomial":
            total += log_mean_exp(log_expit(np.where(events, eta, -eta))).sum()
            continue
        pair = arms[2 * j : 2 * j + 2]
        knots = model.spline_knots(np.hstack([a.times for a in pair]), np.hstack([a.events for a in pair]))
        location, weight = model.random_walk(knots)
        spline = np.exp(np.append(0, location + at["sigma"][j] * np.cumsum(weight * at["u"][:, j])))
        spline = spline[:, None] / spline.sum()
        basis = model.m_splines(knots)
        hazard, cumulative = basis(arm.times) @ spline, basis.antiderivative()(arm.times) @ spline
        total += log_mean_exp(events * (np.log(hazard) + eta) - cumulative * np.exp(eta)).sum()
    return total


def assert_plain(vector, network, cell):
    data = model.stan_data(network, cell)
    density, gradient = stan_density(vector, data)
    steps = vector + 1e-100j * np.eye(len(vector))
    expected = np.array([plain_density(step, network, cell, data) for step in steps])
    assert np.isfinite(expected).all()
    assert density == pytest.approx(expected[0].real, rel=1e-8)
    np.testing.assert_allclose(gradient, expected.imag * 1e100, rtol=1e-8, atol=1e-6)


def random_vector(network, cell, rng, scale):
    shapes = model.parameter_shapes(model.stan_data(network, cell))
    return rng.uniform(-scale, scale, sum(np.prod(shape) for shape in shapes.values()))


@pytest.mark.parametrize(("outcome", "effects"), MODELS)
def test_log_density_and_gradient_are_multinmas(outcome, effects):
    data = model.stan_data(reference_network(outcome), cell_of(outcome, effects))
    gradients = read(outcome, effects, "gradient.csv").groupby("point")
    for (_, rows), target in zip(gradients, read(outcome, effects, "loglik.csv").stan_target, strict=True):
        density, gradient = stan_density(rows.value.to_numpy(), data)
        assert density == pytest.approx(target, rel=1e-8)
        np.testing.assert_allclose(gradient, rows.gradient, rtol=1e-8)


@pytest.mark.parametrize(("outcome", "effects"), [*MODELS, ("normal", "fixed"), ("normal", "random")])
@pytest.mark.parametrize("scale", [0.1, 2, 4])
def test_random_points_match_the_plain_model(outcome, effects, scale):
    rng = np.random.default_rng(int(10 * scale))
    cell = cell_of(outcome, effects, S=2, p=5, Q=20)
    network = simulate_network(cell, rng)
    assert_plain(random_vector(network, cell, rng, scale), network, cell)


@pytest.mark.parametrize(
    ("outcome", "mu", "beta"),
    [
        ("binomial", -900, 1),  # Every risk underflows.
        ("binomial", 900, 1),
        ("binomial", 25, 1),  # One minus the risk has lost half its digits.
        ("binomial", 0, 400),
        ("mspline", 12, 0.3),  # Every survival probability underflows.
        ("mspline", 40, 12),  # The points' hazards differ by a factor of e^70.
        ("mspline", 200, 1),
        ("mspline", -900, 1),
    ],
)
def test_an_aggregate_study_far_from_the_posterior_stays_finite_and_right(outcome, mu, beta):
    cell = cell_of(outcome, "fixed", S=1)
    rng = np.random.default_rng(1)
    network = simulate_network(cell, rng)
    vector = random_vector(network, cell, rng, 0.1)
    vector[1], vector[4:6] = mu, beta
    if outcome == "mspline":
        vector[0] = -8 * beta  # So that the individual data do not swamp the study under test.
    assert_plain(vector, network, cell)


@pytest.mark.parametrize("outcome", ["binomial", "mspline"])
def test_arms_in_which_nobody_or_everybody_has_an_event(outcome):
    cell = cell_of(outcome, "fixed", S=1)
    rng = np.random.default_rng(2)
    network = simulate_network(cell, rng)
    for arms in (network.individual, network.aggregate):
        arms[0].events[:], arms[1].events[:] = False, True
    assert_plain(random_vector(network, cell, rng, 1), network, cell)


@pytest.mark.parametrize("Q", [32, 512])
def test_without_a_regression_the_model_ignores_the_points_it_is_given(Q):
    cell = cell_of("binomial", "fixed", S=16, Q=Q, regression=False)
    rng = np.random.default_rng(3)
    network = simulate_network(cell, rng)
    vector = random_vector(network, cell, rng, 1)
    assert len(vector) == 16 + 3
    assert_plain(vector, network, cell)


@pytest.mark.parametrize(("outcome", "effects"), MODELS)
def test_posterior_is_multinmas_within_monte_carlo_error(outcome, effects, tmp_path):
    data = model.stan_data(reference_network(outcome), cell_of(outcome, effects))
    cmdstanpy.write_stan_json(tmp_path / "data.json", data)
    fit, _ = measure.sample(tmp_path, effects, seed=1, draws=2500 if outcome == "binomial" else 300)
    names = {f"mu[{j + 1}]": f"mu[S{j}]" for j in range(5)} | {"contrast": "contrast_raw_x1"}
    for name, levels in {"d": "AB", "gamma": "AB", "beta": ["x1", "x2"]}.items():
        names |= {f"{name}[{i}]": f"{name}[{level}]" for i, level in enumerate(levels, start=1)}
    if effects == "random":
        names["tau[1]"] = "tau"
    ours = fit.summary().loc[list(names)]
    theirs = read(outcome, effects, "posterior.csv").set_index("name").loc[list(names.values())]

    errors = np.hypot(ours.MCSE.to_numpy(), theirs.mcse_mean.to_numpy())
    np.testing.assert_array_less(abs(ours.Mean.to_numpy() - theirs["mean"].to_numpy()), 4 * errors)
    # CmdStan gives no MCSE for an SD, so scale multinma's to the effective draws of this run.
    errors = theirs.mcse_sd.to_numpy() * np.sqrt(1 + theirs.ess_bulk.to_numpy() / ours.ESS_bulk.to_numpy())
    np.testing.assert_array_less(abs(ours.StdDev.to_numpy() - theirs.sd.to_numpy()), 4 * errors)


def test_integration_points_are_multinmas():
    points = read("mspline", "int_points.csv").groupby(["study", "trt"])
    for arm in reference_network("mspline").aggregate:
        expected = points.get_group((f"S{arm.study}", arm.treatment))[["x1", "x2"]]
        np.testing.assert_allclose(arm.mean + arm.sd * model.integration_points(32, 2), expected, atol=1e-12)


def test_knots_bases_and_random_walk_are_multinmas():
    people = pd.concat([read("mspline", "ipd.csv"), read("mspline", "agd_times.csv")])
    for study, rows in people.groupby("study"):
        listed, prior, bases = (
            read("mspline", f"{name}.csv").set_index("study").loc[study]
            for name in ("knots", "rw_prior", "basis_check")
        )
        knots = model.spline_knots(rows.time.to_numpy(), rows.status.to_numpy(bool))
        np.testing.assert_allclose(knots[3:-3], listed.knot, atol=1e-12)
        np.testing.assert_allclose(model.random_walk(knots), [prior.location, prior.weight], atol=1e-12)
        at = np.arange(len(bases)), bases["index"] - 1
        basis = model.m_splines(knots)
        np.testing.assert_allclose(basis(bases.time)[at], bases.M, atol=1e-12)
        np.testing.assert_allclose(basis.antiderivative()(bases.time)[at], bases.I, atol=1e-12)


def test_every_vector_and_matrix_is_a_struct_of_arrays(tmp_path):
    stanc = installation().folder / "bin" / "stanc"
    command = [stanc, STANC_FLAGS, "--debug-mem-patterns", PROGRAM, f"--o={tmp_path / 'program.hpp'}"]
    patterns = subprocess.check_output(command, text=True)
    assert "eta: SoA" in patterns
    assert "AoS" not in patterns
