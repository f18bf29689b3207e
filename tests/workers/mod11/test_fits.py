"""Each fit against values that were computed without it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from itcq.workers.mod11 import dirichlet, heavy_tailed
from itcq.workers.mod11.data import Data
from itcq.workers.mod11.design import FEW_STUDIES
from itcq.workers.mod11.methods import METHODS

DP = {"dp": {}, "dp_tempered": {"eta": 0.5}, "dp_low": {"a": 0.3}, "dp_high": {"a": 3.0}}
# Four R chains can understate their error by chance, so it is taken as no less than a typical one.
TYPICAL_R_ERROR = {
    "dp": {"pred_lower": 0.015, "pred_upper": 0.015, "log_score": 0.022, "estimate": 0.004}
    | {"se_conditional": 0.002, "clusters": 0.013, "co_clustering": 0.004},
    "t": {"pred_lower": 0.007, "pred_upper": 0.007, "log_score": 0.01, "estimate": 0.001, "se": 0.001},
}


def fit_dp(data, rng, **options):
    return dirichlet.fit(data, [1.5], rng, **options).rows[0]


def fit_t(data, rng, **options):
    return heavy_tailed.fit(data, [1.5], rng, **options)[0]


def chains(fit, data, count, **options):
    """The mean of each metric over independent chains, and its Monte Carlo standard error."""
    rng = np.random.default_rng(20)
    rows = pd.DataFrame([fit(data, rng, **options) for _ in range(count)])
    return rows.mean(), rows.sem()


def assert_within_4_errors(found, expected, error):
    distance = ((found - expected) / error)[expected.index]
    assert (distance.abs() < 4).all(), distance


@pytest.mark.parametrize("method", ["re", "re_tempered"])
@pytest.mark.parametrize("number", range(1, 7))
def test_random_effects_match_r(datasets, exact_random_effects, number, method):
    expected = exact_random_effects.loc[number, method].to_dict()
    row = METHODS[method](datasets[number], {}, None)
    assert len(expected) == 7
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=0, abs=1e-8)


@pytest.mark.parametrize("method", DP)
@pytest.mark.parametrize("number", [1, 2, 3])
def test_long_dp_chains_match_the_sum_over_all_partitions(datasets, exact_dp, number, method):
    iterations = 31_000 if number == 3 else 7000  # Data set 3 has two rival explanations.
    mean, mcse = chains(fit_dp, datasets[number], 30, iterations=iterations, **DP[method])
    assert mcse["log_score"] < 0.003
    assert_within_4_errors(mean, exact_dp[number, method], mcse)


@pytest.mark.parametrize(("number", "method"), [(1, "dp_low"), (3, "dp"), (3, "dp_high")])
def test_the_sampler_for_more_studies_matches_it_too(datasets, exact_dp, number, method):
    # A seventh study that says nothing leaves the prediction as it was, but takes the other sampler.
    six = datasets[number]
    seven = six._replace(x=np.append(six.x, 0.5), y=np.append(six.y, 0), s=np.append(six.s, 1e4))
    assert len(seven.x) > FEW_STUDIES
    mean, mcse = chains(fit_dp, seven, 30, iterations=21_000, **DP[method])
    assert mcse["log_score"] < 0.003
    unchanged = ["pred_lower", "pred_upper", "log_score", "estimate"]
    assert_within_4_errors(mean, exact_dp[number, method][unchanged], mcse)


def test_registered_dp_chains_score_within_0_02_of_the_exact_values(datasets, exact_dp):
    rng = np.random.default_rng(21)
    errors = [
        METHODS[method](datasets[number], {}, rng)["log_score"] - exact
        for (number, method), exact in exact_dp.xs("log_score", level="metric").items()
        for _ in range(30)
    ]
    assert np.sqrt(np.mean(np.square(errors))) < 0.02


@pytest.mark.parametrize(
    ("number", "method"), [(n, "t") for n in range(1, 7)] + [(n, method) for n in (4, 5, 6) for method in DP]
)
def test_chains_match_those_of_r(datasets, r_chains, number, method):
    model, fit = ("t", fit_t) if method == "t" else ("dp", fit_dp)
    mean, mcse = chains(fit, datasets[number], 10, iterations=11_000, **DP.get(method, {}))
    expected = r_chains.loc[number, method]
    theirs = np.maximum(expected["se"], pd.Series(TYPICAL_R_ERROR[model])[expected.index])
    assert_within_4_errors(mean, expected["value"], np.sqrt(theirs**2 + mcse**2))


FEW = Data(np.array([0.2, 0.5, 0.9]), np.array([-0.7, 0.8, 0.9]), np.full(3, 0.3), np.array([0.5]), theta=2.5)


def weighted_sd(values, weight):
    return np.sqrt(np.cov(values, aweights=weight))


def test_the_dp_se_is_the_posterior_sd_of_the_random_measures_mean():
    # Importance sampling from the stick-breaking prior, which shares no algebra with the sampler.
    rng, n, atoms = np.random.default_rng(22), 150_000, 16
    sticks = np.column_stack([rng.beta(1, 1, (n, atoms - 1)), np.ones(n)])
    share = sticks * np.cumprod(np.column_stack([np.ones(n), 1 - sticks[:, :-1]]), axis=1)
    mu, beta, s0, omega = rng.normal(0, [1, 1, 0.5, 0.25], (n, 4)).T[..., None]
    psi = mu + s0 * rng.normal(size=(n, atoms))
    weight = stats.norm.pdf(FEW.b[0], beta[:, 0], 0.6)
    for x, y, s in zip(FEW.x, FEW.y, FEW.s, strict=True):
        weight *= (share * stats.norm.pdf(y, beta * x + psi, np.hypot(s, omega))).sum(axis=1)
    expected = weighted_sd(1.5 * beta[:, 0] + (share * psi).sum(axis=1), weight)

    row = fit_dp(FEW, rng, iterations=50_000)
    assert row["se"] == pytest.approx(expected, rel=0.02)
    assert row["se_conditional"] < 0.96 * expected


def test_the_t_fit_matches_importance_sampling_from_its_prior():
    rng, n = np.random.default_rng(23), 1_500_000
    mu, beta, tau = rng.normal(0, [1, 1, 0.5], (n, 3)).T
    weight = stats.norm.pdf(FEW.b[0], beta, 0.6)
    for x, y, s in zip(FEW.x, FEW.y, FEW.s, strict=True):
        weight *= np.exp(-0.5 * ((y - mu - beta * x - tau * rng.standard_t(4, n)) / s) ** 2)
    contrast = mu + 1.5 * beta
    density = np.average(stats.t.pdf(FEW.theta, 4, contrast, abs(tau)), weights=weight)

    row = fit_t(FEW, rng, iterations=50_000)
    assert row["estimate"] == pytest.approx(np.average(contrast, weights=weight), abs=0.02)
    assert row["se"] == pytest.approx(weighted_sd(contrast, weight), rel=0.02)
    assert row["log_score"] == pytest.approx(np.log(density), abs=0.06)
