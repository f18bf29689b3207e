"""Which estimates are wild, on samples where the answer is known."""

import numpy as np
import pytest

from itcq.stats.outliers import wild_estimates, wild_sizes

pytestmark = pytest.mark.filterwarnings("error")

ORDINARY = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "t": lambda rng, shape: rng.standard_t(5, shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "chi-squared": lambda rng, shape: rng.chisquare(1, shape),
    "rare events": lambda rng, shape: rng.poisson(0.02, shape) / 50 - 0.0004,
    "odds ratio": lambda rng, shape: (
        (rng.binomial(20, 0.4, shape) + 0.5) / (rng.binomial(20, 0.15, shape) + 0.5)
    ),
    "on a boundary": lambda rng, shape: np.maximum(rng.normal(-1, 1, shape), 1e-10 * rng.random(shape)),
    "near a boundary": lambda rng, shape: (
        np.maximum(rng.normal(-0.1, 0.2, shape), 1e-4 * rng.random(shape)) - 0.1
    ),
    "constant": lambda rng, shape: np.full(shape, 0.3),
    "missing": lambda rng, shape: np.full(shape, np.nan),
}


@pytest.mark.parametrize("draw", ORDINARY.values(), ids=ORDINARY)
def test_skewed_and_discrete_estimators_hardly_ever_raise_an_alarm(draw):
    rng = np.random.default_rng(1)
    alarms = [wild_estimates(draw(rng, (200, n))).any(axis=1) for n in (1, 2, 10, 50, 200, 1000)]
    assert np.mean(alarms) < 0.002


@pytest.mark.parametrize("share", [0.01, 0.1, 0.4])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e9])
def test_a_cluster_of_separated_fits_is_found_exactly(share, scale):
    rng, shape = np.random.default_rng(1), (50, 400)
    planted = rng.random(shape) < share
    errors = scale * (rng.normal(size=shape) + 40 * planted * rng.choice([-1, 1], shape))
    np.testing.assert_array_equal(wild_estimates(errors), planted)


def test_wild_values_of_many_sizes_do_not_hide_each_other():
    planted = [-30, 200, 1e4, -1e9, 1e200, np.inf]
    errors = np.array([[*planted, np.nan, *np.random.default_rng(1).normal(size=100)]])
    assert list(errors[wild_estimates(errors)]) == planted


def test_a_huge_standard_error_is_wild_and_a_tiny_one_is_not():
    sizes = np.array([[4000, np.inf, 0, 1e-5, np.nan, *np.random.default_rng(1).uniform(0.5, 1, 30)]])
    assert list(sizes[wild_sizes(sizes)]) == [4000, np.inf]
