"""Summaries of a mixture of normals."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from itcq.workers.mod11.compiled import bell
from itcq.workers.mod11.heavy_tailed import with_t_effect
from itcq.workers.mod11.predictive import EXACT, SAMPLED, Mixture

components = st.tuples(st.floats(1e-3, 10), st.floats(-3, 3), st.floats(1e-3, 4))


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(components, min_size=1, max_size=40))
@example([(1.0, 0.0, 0.25), (1.0, 3.0, 0.03125)])
@example([(5.5, 0.0, 0.00390625), (9.5, 0.0, 0.00390625), (0.875, 0.0, 2.0)])
def test_the_interval_leaves_out_2_5_percent_on_each_side_however_lumpy_the_mixture(parts):
    weight, mean, variance = np.array(parts).T.copy()
    for tolerance, allowed in (EXACT, 1e-10), (SAMPLED, 2e-4):
        limits = Mixture(weight, mean, variance).interval(tolerance)
        below = [np.average(stats.norm.cdf(at, mean, np.sqrt(variance)), weights=weight) for at in limits]
        assert below == pytest.approx([0.025, 0.975], rel=0, abs=allowed)


@pytest.mark.parametrize("at", [0.3, 60.0])
def test_the_log_density_is_right_even_where_the_density_underflows(at):
    mixture = Mixture(np.array([1.0, 3.0]), np.array([0.0, 1.0]), np.array([0.04, 0.25]))
    expected = np.logaddexp(*(np.log([0.25, 0.75]) + stats.norm.logpdf(at, [0, 1], [0.2, 0.5])))
    assert mixture.log_density(at) == pytest.approx(expected)


def test_the_targets_own_effect_is_t_on_4_degrees_of_freedom():
    n = 50_000
    mixture = with_t_effect(np.zeros(n), np.zeros(n), np.full(n, 0.5), np.random.default_rng(1))
    t = stats.t(4, scale=0.5)
    assert mixture.interval(SAMPLED) == pytest.approx(t.interval(0.95), rel=0.005)
    assert [mixture.log_density(at) for at in (0, 1, 5)] == pytest.approx(t.logpdf([0, 1, 5]), abs=0.01)


def test_the_tabulated_normal_density_is_as_accurate_as_it_claims():
    squares = np.append(np.random.default_rng(1).uniform(0, 130, 5000), [0, 120, np.inf])
    assert [bell(square) for square in squares] == pytest.approx(np.exp(-squares / 2), rel=3e-9, abs=1e-26)
