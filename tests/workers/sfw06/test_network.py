"""The registered design, and the networks that it simulates."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from itcq.workers.sfw06 import design, study
from itcq.workers.sfw06.data import simulate_arm, simulate_network, summarise

# The protocol's effect and interaction for each treatment.
TREATMENTS = [("P", 0.0, 0.0), ("A", -0.3, 0.2), ("B", -0.5, 0.3)]


def test_the_design_is_the_registered_one():
    assert Counter((cell["experiment"], design.repeats(cell)) for cell in design.CELLS) == {
        ("E1", 5): 82,
        ("E2", 3): 8,
    }
    assert (study.design().tasks, study.seed) == (434, 20261606)
    assert all(cell in design.CELLS for cell in design.PILOT_CELLS)
    assert {design.timing_seconds(cell) for cell in design.CELLS} == {1.0}


def test_rows_count_arms_for_a_binary_outcome_and_people_for_survival():
    assert design.integration_rows({"outcome": "binomial", "S": 16, "Q": 512}) == 16_384
    assert design.integration_rows({"outcome": "mspline", "S": 16, "Q": 512}) == 1_638_400


@settings(max_examples=25)
@given(st.sampled_from(design.OUTCOMES), st.integers(2, 16), st.integers(1, 5), st.integers(0, 2**32))
def test_a_network_has_one_individual_study_and_S_aggregate_ones(outcome, S, p, seed):
    network = simulate_network({"outcome": outcome, "S": S, "p": p}, np.random.default_rng(seed))
    assert [(arm.study, arm.treatment, arm.covariates.shape) for arm in network.individual] == [
        (0, "P", (200, p)),
        (0, "A", (200, p)),
    ]
    assert [(arm.study, arm.treatment, arm.events.shape, arm.sd.shape) for arm in network.aggregate] == [
        (j, treatment, (100,), (p,)) for j in range(1, S + 1) for treatment in "PB"
    ]
    for arm in (*network.individual, *network.aggregate):
        if outcome == "binomial":
            assert arm.times is None
        else:
            assert 0 < arm.times.min() <= arm.times.max() <= 40
            assert (arm.times[~arm.events] >= 5).all()


def test_covariate_means_spread_evenly_over_the_aggregate_studies():
    rng = np.random.default_rng(1)
    networks = [simulate_network({"outcome": "binomial", "S": 5, "p": 4}, rng) for _ in range(100)]
    means = np.mean([[arm.mean for arm in network.aggregate] for network in networks], axis=(0, 2))
    np.testing.assert_allclose(means, np.repeat([-1, -0.5, 0, 0.5, 1], 2), atol=4 / 200)
    x = np.vstack([arm.covariates for network in networks for arm in network.individual])
    np.testing.assert_allclose(x.mean(axis=0), 0, atol=4 / 200)
    np.testing.assert_allclose(np.cov(x.T), np.eye(4), atol=6 / 200)


def test_an_aggregate_arm_reports_its_sample_mean_and_sd():
    arm = simulate_arm({"outcome": "binomial", "p": 1}, 1, "B", 0.0, 3, np.random.default_rng(1))
    arm.covariates[:, 0] = [1, 2, 6]
    summary = summarise(arm)
    assert (summary.mean[0], summary.sd[0]) == pytest.approx((3, 7**0.5))


@pytest.mark.parametrize(("treatment", "d", "g"), TREATMENTS)
def test_logistic_regression_recovers_the_coefficients(treatment, d, g):
    arm = simulate_arm({"outcome": "binomial", "p": 3}, 1, treatment, 0.5, 200_000, np.random.default_rng(2))
    x = np.column_stack([np.ones(200_000), arm.covariates])
    fitted = optimize.root(lambda b: x.T @ (arm.events - special.expit(x @ b)), np.zeros(4)).x
    np.testing.assert_allclose(fitted, [-0.5 + d, 0.3 + g, 0.3, 0.3], atol=0.025)


@pytest.mark.parametrize(("treatment", "d", "g"), TREATMENTS)
def test_survival_times_are_weibull_with_uniform_censoring(treatment, d, g):
    arm = simulate_arm({"outcome": "mspline", "p": 2}, 1, treatment, 0.5, 100_000, np.random.default_rng(3))
    x1, x2 = arm.covariates.T
    hazard_ratio = np.exp(-0.5 + d + (0.3 + g) * x1 + 0.3 * x2)
    cumulative_hazard = (arm.times / 20) ** 1.3 * hazard_ratio
    # Under the right model these are censored unit exponentials, whatever the covariates.
    residual = arm.events - cumulative_hazard
    for weight in (1, x1, x2):
        assert abs(stats.ttest_1samp(weight * residual, 0).statistic) < 4
    curve = stats.ecdf(stats.CensoredData.right_censored(cumulative_hazard, ~arm.events)).sf
    np.testing.assert_allclose(curve.evaluate([0.1, 0.5, 1]), np.exp([-0.1, -0.5, -1]), atol=0.01)
    censored = integrate.quad(lambda t: np.exp(-((t / 20) ** 1.3) * hazard_ratio).mean() / 35, 5, 40)[0]
    assert 1 - arm.events.mean() == pytest.approx(censored, abs=0.006)


@pytest.mark.parametrize("level", [{"outcome": "poisson"}, {"effects": "Random"}, {"experiment": "E3"}])
def test_a_level_that_the_models_lack_is_refused(level):
    with pytest.raises(ValueError, match="SFW-06 has no"):
        study.run(design.CELLS[0] | level, np.random.default_rng(1))
