"""Measures by cell, method and estimand, from frames of rows made by hand."""

import numpy as np
import pandas as pd
import pytest

from itcq.analysis.groups import Groups
from itcq.analysis.measures import Measures
from itcq.analysis.performance import metric_means, performance
from itcq.analysis.rows import KeyedRows
from itcq.stats.names import MEASURES
from itcq.study.description import About

pytestmark = pytest.mark.filterwarnings("error")


def grouped(rows, factors=(), **about):
    frame = pd.DataFrame(rows)
    frame = frame.reindex(columns=frame.columns.union(["method", "error"]))
    cell = frame.pop("cell").fillna(0).to_numpy(int) if "cell" in frame else np.zeros(len(frame), int)
    version = frame.pop("version").to_numpy() if "version" in frame else None
    cells = [dict.fromkeys(factors, number) for number in range(cell.max() + 1)]
    keyed = KeyedRows(frame, About(**{"edition": 2} | about), factors, cell, cells)
    if version is not None:
        keyed.version = version
    return Groups(keyed)


def table(rows, factors=(), **about):
    return performance(grouped(rows, factors, **about)).table.frame


def counts(frame):
    columns = [name for name in ("method", "estimand", "n_reps", "n_failed", "n_missing") if name in frame]
    return list(frame[columns].itertuples(index=False, name=None))


def row(task, method, estimand=None, **more):
    return {"task_id": task, "method": method, "estimand": estimand, "estimate": task, "truth": 0} | more


def failure(task, method=None, **more):
    return {"task_id": task, "method": method, "error": "Boom"} | more


def test_a_failed_method_fails_in_each_of_its_own_estimands_and_no_other():
    rows = [
        *(row(1, "a", "x"), row(1, "a", "y"), row(1, "b", "x")),
        *(failure(2, "a"), row(2, "b", "x")),
        *(row(3, "a", "x"), failure(3, "b")),
        *(row(4, "a", "x"), failure(4, "a", estimand="y"), {"task_id": 4, "method": "b"}),
        failure(5),
    ]
    assert counts(table(rows)) == [("a", "x", 3, 2, 0), ("a", "y", 1, 4, 1), ("b", "x", 2, 3, 1)]


def test_a_method_that_always_fails_in_one_cell_has_its_estimands_there():
    rows = [row(1, "a", "x"), row(1, "a", "y"), failure(2, "a", cell=1)]
    assert counts(table(rows))[2:] == [("a", "x", 0, 1, 0), ("a", "y", 0, 1, 0)]


def test_rows_beside_the_estimands_are_described_and_are_not_missing_estimates():
    rows = [row(1, "a", "x"), row(1, "a", "nuisance", truth=None), {"task_id": 1, "method": "a", "steps": 7}]
    assert counts(table(rows)) == [("a", "x", 1, 0, 0)]
    assert metric_means(grouped(rows), measured=True)["steps"].estimate[-1] == 7


def test_a_declared_method_without_a_row_has_not_run_unless_its_task_failed():
    rows = [row(1, "a"), row(1, "b"), row(2, "a"), failure(3), row(4, "a"), failure(4)]
    assert counts(table(rows, methods=["a", "b", "c"])) == [("a", 3, 1, 0), ("b", 1, 2, 0), ("c", 0, 2, 0)]
    assert counts(table(rows[:4])) == [("a", 2, 1, 0), ("b", 1, 2, 1)]


def test_in_the_first_edition_a_method_that_an_amendment_added_has_not_failed_before_it():
    before = [row(1, "a", version=0), failure(2, version=0)]
    after = [row(3, "a", version=1), row(3, "b", version=1), failure(4, version=1)]
    assert counts(table(before + after, edition=1)) == [("a", 2, 2, 0), ("b", 1, 1, 0)]
    sometimes = [*before, *after, row(5, "a", version=1)]
    assert counts(table(sometimes, edition=1))[1] == ("b", 1, 4, 2)


def test_term_names_the_estimand_only_where_estimand_is_absent():
    rows = [row(1, "a", "x", term="t"), row(1, "b", term="t"), row(1, "c", 0.5, term="t")]
    assert list(table(rows).estimand) == ["x", "t", None]


@pytest.mark.parametrize(
    ("estimand", "options"), [(0.5, {}), ("x", {"factors": ["estimand"]}), ("x", {"edition": 1})]
)
def test_a_number_a_factor_or_a_first_edition_metric_is_no_estimand(estimand, options):
    assert not grouped([row(1, "a", estimand)], **options).rows.has_estimands


def simulated(cells=1, reps=60, seed=1):
    """Two methods and two estimands on very different scales, with errors that are skewed and correlated."""
    rng = np.random.default_rng(seed)
    task = np.arange(cells * reps)
    parts = []
    for estimand, scale in (("x", 1), ("y", 100)):
        shared = rng.gamma(4, 0.5, len(task)) - 2
        for method, noise in (("a", 0.2), ("b", 0.7)):
            error = scale * (shared + rng.normal(0, noise, len(task)))
            se = scale * np.sqrt(rng.chisquare(10, len(task)) / 10)
            keys = {"task_id": task, "cell": task // reps, "method": method, "estimand": estimand}
            parts.append(pd.DataFrame(keys | {"estimate": 1 + error, "truth": 1, "se": se}))
    return pd.concat(parts).sample(frac=1, random_state=seed).reset_index(drop=True)


def test_each_estimand_is_measured_as_if_it_were_the_only_one():
    rows = simulated(cells=3)
    together = table(rows)
    for name, own in rows.groupby("estimand"):
        found = together[together.estimand == name].drop(columns="estimand").reset_index(drop=True)
        pd.testing.assert_frame_equal(found, table(own.drop(columns="estimand")))


@pytest.mark.parametrize("name", [*MEASURES, "se"])
def test_a_measure_on_some_slots_is_that_of_those_rows_alone(name):
    rows = simulated(cells=2)
    groups, chosen = grouped(rows), (rows.task_id % 3 > 0).to_numpy()
    found = Measures(groups).summary(name, groups.slots_of(chosen))
    np.testing.assert_allclose(found, Measures(grouped(rows[chosen])).summary(name), atol=1e-9)


def test_the_mcse_of_a_paired_difference_is_its_spread_over_repeated_studies():
    measures = Measures(grouped(simulated(cells=400, reps=200)))
    own = (measures.groups.method == 1) & (measures.groups.estimand == 0)
    for name in MEASURES:
        estimate, mcse, _ = (part[own] for part in measures.difference(name, "a"))
        alone = measures.summary(name).estimate
        np.testing.assert_allclose(estimate, alone[own] - alone[measures.groups.partners("a")[own]])
        assert np.sqrt(np.mean(mcse**2)) == pytest.approx(estimate.std(), rel=0.12), name


def test_the_truths_mcse_enters_that_of_the_bias_once_and_cancels_between_methods():
    rows = [row(task, method, truth_mcse=3) for task in (0, 8) for method in "ab"]
    groups = grouped(rows)
    assert list(table(rows).bias_mcse) == [5, 5]
    assert list(Measures(groups).difference("bias", "a").mcse) == [0, 0]
    assert not metric_means(groups, measured=True)
    assert list(table(rows, edition=1).bias_mcse) == [4, 4]


def test_brooms_names_serve_only_a_method_that_never_gives_itcqs_own():
    rows = [row(1, "a", se=1), row(2, "a"), row(1, "b"), row(2, "b")]
    rows = [each | {"std.error": 9} for each in rows]
    assert table(rows)[["model_se", "model_se_n"]].to_numpy().tolist() == [[1, 1], [9, 2]]
    assert list(table(rows, edition=1).model_se_n) == [1, 0]
    assert list(table(rows, ["std.error"]).model_se_n) == [1, 0]


def test_df_gives_t_intervals_in_the_cells_that_have_it():
    rows = [row(3, "a", se=1, df=3), row(4, "a", se=1, df=3), row(0, "a", se=1), row(2, "a", se=1, cell=1)]
    assert table(rows)[["coverage", "coverage_n"]].to_numpy().tolist() == [[0.5, 2], [0, 1]]
    assert list(table(rows, edition=1).coverage) == list(table(rows, ["df"]).coverage) == [1 / 3, 0]


@pytest.mark.parametrize("name", ["p_value", "p.value"])
def test_a_study_of_tests_alone_has_its_rejection_rate(name):
    values = [0.01, 0.1, 0.11, 0.9, None, 7]
    rows = [{"task_id": task, "method": "a", name: value, "estimate": 2} for task, value in enumerate(values)]
    found = table([*rows, failure(9, "a")], level=0.9)
    assert (counts(found), found.power[0], found.bias_n[0]) == ([("a", 4, 3, 2)], 0.5, 0)
    assert metric_means(grouped(rows), measured=True)["estimate"].estimate == [2]
    assert performance(grouped(rows, edition=1)) is None


def test_power_is_from_a_methods_p_values_or_else_against_null():
    rows = [row(task, "a", se=1, null=9) for task in (5, 9)] + [row(task, "b", se=1) for task in (5, 9)]
    rows += [row(task, "c", se=1, p_value=0.5) for task in (5, 9)]
    assert list(table(rows).power) == [0.5, 1, 0]
    assert list(table(rows, edition=1).power) == [1, 1, 1]


def test_the_truth_can_be_a_factor_but_the_se_cannot():
    found = table([row(1, "a", se=1)], ["truth", "se"])
    assert (found.bias[0], found.model_se_n[0]) == (1, 0)


def test_an_interval_from_the_se_does_not_stand_in_for_half_of_a_methods_own():
    rows = [row(1, "a", se=1, lower=0.5)]
    assert (table(rows).coverage_n[0], table(rows, edition=1).coverage_n[0]) == (0, 1)
