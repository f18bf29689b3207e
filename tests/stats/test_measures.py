"""What the published values do not cover: missing and infinite values, varying truth, pairs, medians."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from itcq import stats

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)

# Each measure as a function of estimates b, a reference's estimates a, truths t and standard errors s.
MEASURES = {
    "mean": lambda b, a, t, s: stats.mean(b),
    "bias": lambda b, a, t, s: stats.bias(b, t),
    "relative_bias": lambda b, a, t, s: stats.relative_bias(b, t),
    "empirical_se": lambda b, a, t, s: stats.empirical_se(b, t),
    "mse": lambda b, a, t, s: stats.mse(b, t),
    "rmse": lambda b, a, t, s: stats.rmse(b, t),
    "model_se": lambda b, a, t, s: stats.model_se(s),
    "relative_error": lambda b, a, t, s: stats.relative_error(b, t, s),
    "coverage": lambda b, a, t, s: stats.coverage(t, *stats.interval(b, s)),
    "bias_eliminated": lambda b, a, t, s: stats.bias_eliminated_coverage(b, t, *stats.interval(b, s)),
    "power": lambda b, a, t, s: stats.power(*stats.interval(b, s)),
    "relative_precision": lambda b, a, t, s: stats.relative_precision(b, a, t),
}
each_measure = pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)


def simulate(shape, seed=1):
    rng = np.random.default_rng(seed)
    t = rng.uniform(1, 3, shape)
    error = rng.normal(0.2, 1, shape)
    return t + error, t + error + rng.normal(0, 0.7, shape), t, np.sqrt(rng.chisquare(20, shape) / 20)


@each_measure
@pytest.mark.parametrize("n", [0, 1])
def test_too_little_data_has_no_mcse_and_no_warning(measure, n):
    result = measure(*simulate(n))
    assert math.isnan(result.mcse)
    assert result.n == n
    assert [type(part) for part in result] == [float, float, int]


@each_measure
@seeded
@given(missing=st.lists(st.booleans(), max_size=30))
def test_missing_reps_are_as_if_they_were_never_run(measure, missing):
    missing = np.array(missing, dtype=bool)
    b, a, t, s = simulate(len(missing))
    holed = measure(np.where(missing, np.nan, b), a, t, np.where(missing, np.nan, s))
    assert holed == pytest.approx(measure(*(x[~missing] for x in (b, a, t, s))), nan_ok=True)


@each_measure
def test_a_stack_of_samples_gives_what_each_gives_alone(measure):
    b, a, t, s = simulate((4, 12))
    b[0, :3] = s[1, 2:] = b[2] = np.nan
    alone = [measure(*sample) for sample in zip(b, a, t, s, strict=True)]
    np.testing.assert_allclose(np.transpose(measure(b, a, t, s)), alone)


@pytest.mark.parametrize("name", [name for name in MEASURES if name != "bias_eliminated"])
def test_the_mcse_is_the_spread_over_repeated_studies_when_truth_varies(name):
    studies = MEASURES[name](*simulate((1500, 300)))
    assert np.sqrt(np.mean(studies.mcse**2)) == pytest.approx(studies.estimate.std(), rel=0.06)


@pytest.mark.parametrize("name", [n for n in MEASURES if n not in ("mean", "relative_bias", "power")])
def test_moving_each_rep_with_its_truth_changes_nothing(name):
    b, a, t, s = simulate(200)
    assert MEASURES[name](b, a, t, s) == pytest.approx(MEASURES[name](b - t, a - t, 0, s))


ERRORS = {
    "t": lambda rng, shape: rng.standard_t(6, shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape),
    "contaminated": lambda rng, shape: rng.normal(size=shape) * rng.choice([1, 5], shape, p=[0.95, 0.05]),
}


@pytest.mark.parametrize("draw", ERRORS.values(), ids=ERRORS)
def test_the_mcse_is_the_spread_over_repeated_studies_when_tails_are_heavy(draw):
    rng, shape = np.random.default_rng(1), (800, 600)
    b = draw(rng, shape)
    a, s = 0.7 * (b + draw(rng, shape)), np.sqrt(rng.chisquare(20, shape) / 20)
    for name in ("empirical_se", "rmse", "relative_error", "relative_precision"):
        studies = MEASURES[name](b, a, 0, s)
        assert np.sqrt(np.mean(studies.mcse**2)) == pytest.approx(studies.estimate.std(), rel=0.1), name


@pytest.mark.parametrize("n", [20, 200, 2000])
def test_normal_errors_nearly_always_get_the_mcse_of_normal_theory(n):
    sd, mcse, _ = stats.empirical_se(np.random.default_rng(n).normal(size=(1000, n)), 0)
    assert np.isclose(mcse, sd / np.sqrt(2 * (n - 1))).mean() > 0.98


def test_t_limits_are_missing_without_positive_degrees_of_freedom():
    _, upper = stats.interval(0, 1, df=[3, np.inf, np.nan, 0, -1])
    np.testing.assert_allclose(upper, [3.182446, 1.959964, np.nan, np.nan, np.nan], rtol=1e-6)


@each_measure
def test_an_infinite_value_is_counted(measure):
    b, a, t, s = simulate(10)
    b[0] = t[0] = s[0] = np.inf
    assert measure(b, a, t, s).n == 10


def test_an_infinite_value_shows_in_the_result():
    assert stats.mean([1, 2, -np.inf]).estimate == -np.inf
    assert math.isnan(stats.bias([1, 2, np.inf], [1, 2, np.inf]).estimate)
    assert math.isnan(stats.bias_eliminated_coverage([1, np.inf], 0, [0, 0], [2, 2]).estimate)
    assert stats.median([1, 2, np.inf])[::2] == (2, 3)


@pytest.mark.parametrize("dtype", [object, "boolean", "Float64"])
def test_every_kind_of_missing_value_is_missing(dtype):
    assert stats.proportion(pd.Series([True, None, pd.NA, False], dtype=dtype))[::2] == (0.5, 2)


def test_intervals_include_their_ends():
    assert stats.coverage([0, 1, 1.01], 0, 1).estimate == 2 / 3
    assert stats.power([0, 0.01], [1, 1]).estimate == 0.5


def test_an_interval_that_runs_backwards_is_missing():
    assert stats.coverage(0, [-1, -1, 1], [1, 1, -1]) == (1, 0, 2)
    assert stats.power([-1, -1, 1], [1, 1, -1]) == (0, 0, 2)


def test_mistaken_arguments_are_named():
    with pytest.raises(ValueError, match="wrong order"):
        stats.coverage([-1, -2], [1, 2], 0)
    with pytest.raises(ValueError, match=r"booleans.*0\.5"):
        stats.proportion([0, 0.5])
    with pytest.raises(ValueError, match="level"):
        stats.interval(0, 1, level=95)
    with pytest.raises(ValueError, match="one sample"):
        stats.median([[1, 2], [3, 4]])


@pytest.mark.parametrize("n", [2, 3, 10, 51])
def test_the_medians_mcse_is_that_of_resampling(n):
    rng = np.random.default_rng(n)
    x = rng.lognormal(size=n)
    resampled = np.median(rng.choice(x, (40_000, n)), axis=1)
    assert stats.median(x) == pytest.approx((np.median(x), resampled.std(), n), rel=0.04)


@seeded
@given(st.permutations([0.3, 1.5, -2.0, 7.0, 0.1, np.nan, 4.0]))
def test_the_median_ignores_row_order(values):
    assert stats.median(values) == stats.median([-2.0, 0.1, 0.3, 1.5, 4.0, 7.0])


ROWS = [(1, "a", 1.0), (1, "b", 0.5), (2, "a", 9.0), (3, "b", 2.0), (3, "a", 4.0), (4, None, None)]


def results(rows):
    return pd.DataFrame(rows, columns=["task_id", "method", "score"])


@seeded
@given(st.permutations(ROWS))
def test_pairs_join_on_the_task_whatever_the_row_order(rows):
    a, b = stats.paired(results(rows), "score", "a", "b")
    np.testing.assert_array_equal([a, b], [[1, 9, 4, np.nan], [0.5, np.nan, 2, np.nan]])
    assert stats.paired_difference(results(rows), "score", "a", "b") == (1.25, 0.75, 2)


def test_pairing_refuses_a_task_that_appears_twice():
    with pytest.raises(ValueError, match="more than one row"):
        stats.paired(results(ROWS * 2), "score", "a", "b")


def test_pairing_no_results_gives_no_estimate():
    assert stats.paired_difference(results([]), "score", "a", "b").n == 0


def test_the_statistics_and_the_style_import_only_numpy():
    code = "import sys, itcq.stats, itcq.plots; print({'pandas', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
