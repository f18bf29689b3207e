"""The follow-up's data, second target and recovery, against values computed without the samplers."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from itcq.workers import mod11
from itcq.workers.mod11.data import Data
from itcq.workers.mod11.extended import study
from itcq.workers.mod11.follow_up.methods import METHODS, Sample, generate
from itcq.workers.mod11.follow_up.recovery import recovery

SIX = {"centres": 2, "D": 0.3, "J": 6, "ipd": "one"}
TRUE_CONTRAST = {"inside": (0.5, -0.4), "outside": (1.5, 0.0)}  # The covariate, and the contrast less theta.


def partitions(size):
    if size == 1:
        return [[0]]
    return [[*labels, label] for labels in partitions(size - 1) for label in range(max(labels) + 2)]


def rand_index(found, true):
    pairs = itertools.combinations(range(len(true)), 2)
    return np.mean([(found[i] == found[j]) == (true[i] == true[j]) for i, j in pairs])


def prior(labels, a):
    sizes = np.bincount(labels)
    return math.prod(a * math.factorial(n - 1) for n in sizes) / math.prod(a + i for i in range(len(labels)))


def evidence(data, eta, labels, target=None):
    """The DP's marginal likelihood for one partition, by dense matrices and quadrature in both scales.

    A `target`, as its covariate and contrast, joins as one more study that has no sampling error.
    """
    points, weights = np.polynomial.legendre.leggauss(14)
    z = 2.5 * (points + 1)
    weights = weights * np.exp(-0.5 * z**2)
    omega, s0 = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(0.25 * z, 0.5 * z))
    x, y, s = data.x, data.y, data.s
    if target:
        x, y, s = np.append(x, target[0]), np.append(y, target[1]), np.append(s, 0)
    ipd = eta / (2 * data.s[: len(data.b)]) ** 2
    beta_variance = 1 / (1 + ipd.sum())
    residual = y - beta_variance * (ipd * data.b).sum() * x
    covariance = 1 + beta_variance * np.outer(x, x) + np.diag(s**2 / eta)
    covariance = covariance + omega**2 * np.eye(len(x)) + s0**2 * np.equal.outer(labels, labels)
    distance = np.linalg.solve(covariance, residual) @ residual
    density = np.exp(-0.5 * distance) / np.sqrt(np.linalg.det(2 * np.pi * covariance))
    return density @ np.outer(weights, weights).ravel()


def chains(method, sample, count):
    rng = np.random.default_rng(30)
    rows = pd.DataFrame([row for _ in range(count) for row in METHODS[method](sample, {}, rng)])
    return rows.groupby("estimand")


@pytest.mark.parametrize(("method", "eta"), [("dp", 1.0), ("dp_0.75", 0.75)])
def test_both_targets_and_the_recovery_match_the_sum_over_all_partitions(method, eta):
    sample = generate(SIX, np.random.default_rng(3))
    data, rows = sample.data, chains(method, sample, 60)
    weights = np.array([prior(labels, 1) * evidence(data, eta, labels) for labels in partitions(6)])
    rand = np.average([rand_index(labels, sample.centres) for labels in partitions(6)], weights=weights)
    assert rand > 0.52  # The prior alone gives 0.5, which must not pass.
    for name, (covariate, shift) in TRUE_CONTRAST.items():
        target = covariate, data.theta + shift
        joint = sum(prior(labels, 1) * evidence(data, eta, labels, target) for labels in partitions(7))
        for metric, exact in {"log_score": np.log(joint / weights.sum()), "rand": rand}.items():
            found = rows.get_group(name)[metric]
            assert found.sem() < 0.002
            assert found.mean() == pytest.approx(exact, abs=4 * found.sem())


@pytest.mark.parametrize(("method", "eta"), [("re", 1.0), ("re_0.75", 0.75), ("re_0.5", 0.5)])
def test_random_effects_match_dense_matrices_at_both_targets(method, eta):
    sample = generate(SIX, np.random.default_rng(4))
    data, tau = sample.data, np.linspace(0, 2.5, 401)
    design, seen = np.vstack([np.column_stack([np.ones(6), data.x]), [0, 1]]), np.append(data.y, data.b)
    noise = np.append(data.s, 2 * data.s[0]) ** 2 / eta
    covariances = [design @ design.T + np.diag(noise + t**2 * design[:, 0]) for t in tau]
    weight = stats.norm.pdf(tau, 0, 0.5) * [stats.multivariate_normal.pdf(seen, cov=c) for c in covariances]
    for row in METHODS[method](sample, {}, None):
        covariate, shift = TRUE_CONTRAST[row["estimand"]]
        link = design @ [1, covariate]
        solved = np.array([np.linalg.solve(c, link) for c in covariances])
        given_tau = stats.norm(solved @ seen, np.sqrt(1 + covariate**2 - solved @ link + tau**2))
        expected = [given_tau.pdf(data.theta + shift), solved @ seen]
        expected += [given_tau.cdf(row["pred_lower"]), given_tau.cdf(row["pred_upper"])]
        found = [np.exp(row["log_score"]), row["estimate"], 0.025, 0.975]
        assert found == pytest.approx(np.average(expected, axis=1, weights=weight))


def test_the_t_fit_matches_importance_sampling_at_the_inside_target():
    data = Data(np.array([0.2, 0.5, 0.9]), np.array([-0.7, 0.8, 0.9]), np.full(3, 0.3), np.array([0.5]), 1.0)
    rng, n = np.random.default_rng(31), 500_000
    mu, beta, tau = rng.normal(0, [1, 1, 0.5], (n, 3)).T
    weight = stats.norm.pdf(0.5, beta, 0.6)
    for x, y in zip(data.x, data.y, strict=True):
        weight *= np.exp(-0.5 * ((y - mu - beta * x - tau * rng.standard_t(4, n)) / 0.3) ** 2)
    density = np.average(stats.t.pdf(0.6, 4, mu + 0.5 * beta, abs(tau)), weights=weight)
    row = chains("t", Sample(data, np.zeros(3)), 20).mean().loc["inside"]
    assert row["estimate"] == pytest.approx(np.average(mu + 0.5 * beta, weights=weight), abs=0.02)
    assert row["log_score"] == pytest.approx(np.log(density), abs=0.04)


@pytest.mark.parametrize("method", ["re", "t", "dp", "dp_low", "dp_high"])
def test_one_fit_gives_the_registered_prediction_and_the_new_one(method):
    sample = generate(SIX, np.random.default_rng(5))
    inside, outside = METHODS[method](sample, {}, np.random.default_rng(6))
    registered = mod11.methods.METHODS[method](sample.data, {}, np.random.default_rng(6))
    # The t model draws its quadrature nodes afresh for each target.
    same = ["theta", "truth", "estimate", "se"] if method == "t" else list(registered)
    assert [outside[name] for name in same] == [registered[name] for name in same]
    assert (inside["theta"], inside["truth"]) == pytest.approx((outside["theta"] - 0.4, -0.1))
    assert inside["pred_lower"] < inside["estimate"] < inside["pred_upper"]
    assert inside["se"] < outside["se"]


labellings = st.lists(st.integers(0, 2), min_size=4, max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(labellings, min_size=1, max_size=4), labellings, st.sampled_from([0.3, 1.0, 3.0]))
def test_recovery_and_its_baselines_match_plain_counting(draws, true, a):
    found = recovery(np.array(draws, np.int16), np.array(true, float), a)
    rand = np.mean([rand_index(draw, true) for draw in draws])
    chance = np.mean([rand_index(mixed, true) for draw in draws for mixed in itertools.permutations(draw)])
    by_prior = sum(prior(labels, a) * rand_index(labels, true) for labels in partitions(4))
    assert (found["rand"], found["rand_chance"], found["rand_prior"]) == pytest.approx(
        (rand, chance, by_prior)
    )
    assert (found["split"], found["true_clusters"]) == (len(set(true)) > 1, len(set(true)))
    if found["split"] and chance < 1:
        assert found["adjusted_rand"] == pytest.approx((rand - chance) / (1 - chance))
    else:
        assert found["adjusted_rand"] is None


@pytest.mark.parametrize(
    "cell", [cell for cell in study.cells if (cell["J"], cell["ipd"]) == (12, "half")], ids=str
)
def test_the_studies_and_the_target_lie_around_the_cells_centres(cell):
    rng = np.random.default_rng(32)
    samples = [generate(cell, rng) for _ in range(600)]
    centres = cell["D"] * np.linspace(-1, 1, cell["centres"])
    levels, counts = np.unique([each.centres for each in samples], return_counts=True)
    assert levels.tolist() == centres.tolist()
    assert counts / counts.sum() == pytest.approx(1 / len(centres), abs=0.025)
    errors = [(d.y + 0.3 - 0.4 * d.x - own) / np.hypot(d.s, 0.05) for d, own in samples]
    assert stats.kstest(np.ravel(errors), "norm").pvalue > 1e-3
    targets = np.array([each.data.theta - 0.3 for each in samples])
    assert stats.kstest(stats.norm.cdf(targets[:, None], centres, 0.05).mean(axis=1), "uniform").pvalue > 1e-3
