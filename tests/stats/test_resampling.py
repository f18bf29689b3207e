"""The bootstrap and the area under the ROC curve."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from itcq import stats
from itcq.analysis.results import Results

pytestmark = pytest.mark.filterwarnings("error")


def results(reps=40, cells=(0,)):
    """Two methods that nearly agree in each task, in cells whose means are their levels."""
    rng = np.random.default_rng(1)
    rows = []
    for task, (rep, level) in enumerate(np.ndindex(reps, len(cells))):
        shared = rng.normal(cells[level])
        for method in "ab":
            keys = {"task_id": task, "level": cells[level], "rep": rep, "method": method}
            rows.append(keys | {"x": shared + rng.normal(0, 0.1), "error": None})
    return pd.DataFrame(rows)


def mean_x(rows):
    return rows.x.mean()


def test_the_rows_of_a_task_are_drawn_together():
    rows = results()
    expected = stats.mean(rows.groupby("task_id").x.mean())
    assert stats.bootstrap(rows, mean_x) == pytest.approx(expected, rel=0.07)


def test_methods_still_pair_up_in_a_resample():
    def difference(rows):
        assert not rows.duplicated(["rep", "method"]).any()
        return stats.paired_difference(rows, "x", "a", "b")

    rows = results().drop(index=[3, 10])
    assert stats.bootstrap(rows, difference, resamples=400) == pytest.approx(difference(rows), rel=0.1)


def test_tasks_are_drawn_within_their_cells_however_few_they_are():
    rows = results(reps=3, cells=range(0, 1000, 100)).query("method == 'a'")
    within = math.sqrt(rows.groupby("level").x.var().mean() / len(rows))
    assert stats.bootstrap(rows, mean_x).mcse == pytest.approx(within, rel=0.07)
    assert stats.bootstrap(rows, mean_x, by=[], resamples=50).mcse > 30


def test_cells_of_one_task_do_not_pass_for_certainty():
    rows = results(reps=1, cells=range(30)).query("method == 'a'")
    assert stats.bootstrap(rows, mean_x).mcse == pytest.approx(rows.x.sem(), rel=0.07)


def test_the_mcse_depends_on_the_seed_and_not_on_row_order():
    rows = results(cells=(0, 5))
    first = stats.bootstrap(rows, mean_x, resamples=20)
    assert stats.bootstrap(rows.sample(frac=1, random_state=1), mean_x, resamples=20) == first
    assert stats.bootstrap(rows, mean_x, resamples=20, seed=1).mcse != first.mcse


def test_a_bootstrap_knows_its_rows_and_does_not_count_failed_tasks():
    plain = results(reps=4)
    plain.loc[:1, ["x", "error"]] = [np.nan, "Boom"]
    rows = Results.of(plain)
    whole = stats.bootstrap(rows, mean_x, resamples=5)
    assert (whole.n, list(whole.rows)) == (3, [2, 3, 4, 5, 6, 7])
    part = stats.bootstrap(rows, lambda r: stats.mean(r.x[r.method == "b"]), resamples=5)
    assert list(part.rows) == [3, 5, 7]
    assert (
        list(stats.auroc(rows.x, rows.method == "b").rows)
        == list(stats.rmse(rows.x, 0).rows)
        == [*range(2, 8)]
    )


def test_too_little_data_has_no_mcse():
    assert stats.bootstrap(results()[:0], mean_x).n == 0
    assert math.isnan(stats.bootstrap(results(reps=1), mean_x).mcse)
    top = results().x.max()
    assert math.isnan(stats.bootstrap(results(), lambda r: r.x[r.x == top].mean(), resamples=50).mcse)
    assert math.isnan(stats.auroc([1, 2], [1, 1]).estimate)
    assert math.isnan(stats.auroc([1, 2, 3], [0, 0, 1]).mcse)


def test_mistaken_arguments_are_named():
    with pytest.raises(ValueError, match="task_id"):
        stats.bootstrap(results().x, mean_x)
    with pytest.raises(ValueError, match="one number"):
        stats.bootstrap(results(), lambda rows: rows.x)
    with pytest.raises(ValueError, match="as the outcome"):
        stats.auroc([0, 1], [0.2, 0.7])


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(*[st.lists(st.sampled_from([-np.inf, 0, 1, 2.5, np.inf]), min_size=1, max_size=8)] * 2)
def test_the_auroc_is_the_share_of_pairs_in_order_with_ties_as_halves(cases, controls):
    wins = [1 if case > control else 0.5 if case == control else 0 for case in cases for control in controls]
    area = stats.auroc([*cases, *controls, np.nan], [1] * len(cases) + [0] * len(controls) + [1])
    assert (area.estimate, area.n) == (pytest.approx(np.mean(wins)), len(cases) + len(controls))


def test_the_aurocs_mcse_is_its_spread_over_repeated_studies_with_many_ties():
    rng = np.random.default_rng(1)
    outcomes = rng.random((1500, 200)) < 0.2
    scores = np.round(rng.normal(outcomes * 1.0))
    areas, mcses, _ = np.transpose(list(map(stats.auroc, scores, outcomes)))
    assert np.sqrt(np.mean(mcses**2)) == pytest.approx(areas.std(), rel=0.06)
