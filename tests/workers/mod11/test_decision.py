"""Every branch of every rule, on constructed results."""

import numpy as np
import pytest

from itcq.workers.mod11 import study
from itcq.workers.mod11.data import Data

PRIMARY = {"heterogeneity": "small", "J": 6, "ipd": "one"}
NULL = {"heterogeneity": "one", "J": 12, "ipd": "half"}
POSITIVE = {"heterogeneity": "large", "J": 12, "ipd": "half"}


def finding(results, name):
    return {found.id: found for found in study.decide(results)}[name]


def failing(found):
    return [check.id for check in found.checks if not check.passed]


@pytest.mark.parametrize(
    ("values", "outcome", "failed"),
    [
        ({}, "established", []),
        ({"gain": 0.05, "ratio": 0.5, "coverage": {"dp": 0.93}}, "established", []),
        ({"coverage": {"dp": 0.97, "re": 0.5, "t": 0.5}}, "established", []),
        ({"gain": 0.049, "ratio": 0.8}, "refuted", ["gain", "R"]),
        ({"gain": 0.0, "ratio": 0.5}, "refuted", ["gain"]),
        ({"gain": -0.2, "ratio": 0.8, "coverage": {"dp": 0.8}}, "refuted", ["gain", "coverage", "R"]),
        ({"gain": 0.1, "gain_sd": 0.6, "ratio": 0.8}, "refuted", ["gain", "R"]),
        ({"gain": 0.1, "gain_sd": 0.6}, "mixed", ["gain"]),
        ({"gain": 0.0, "ratio": 0.49}, "mixed", ["gain"]),
        ({"ratio": 0.51}, "mixed", ["R"]),
        ({"coverage": {"dp": 0.92}}, "mixed", ["coverage"]),
        ({"coverage": {"dp": 0.98}}, "mixed", ["coverage"]),
    ],
    ids=str,
)
def test_the_primary_rule(construct, values, outcome, failed):
    found = finding(construct(PRIMARY, **values), "primary")
    assert (found.outcome, failing(found)) == (outcome, failed)


@pytest.mark.parametrize(
    ("values", "outcome", "failed"),
    [
        ({"t_gap": -0.05, "coverage": {"dp": 0.5}}, "recommend_t", []),
        ({"t_gap": 0.3}, "recommend_t", []),
        ({"t_gap": -0.06}, "no_recommendation", ["t_gap"]),
        ({"coverage": {"t": 0.92}}, "no_recommendation", ["coverage"]),
        ({"coverage": {"t": 0.98}}, "no_recommendation", ["coverage"]),
    ],
    ids=str,
)
def test_the_comparator(construct, values, outcome, failed):
    found = finding(construct(PRIMARY, **values), "comparator")
    assert (found.outcome, failing(found)) == (outcome, failed)


@pytest.mark.parametrize(
    ("values", "failed"),
    [
        ({"gain": 0.05}, []),
        ({"gain": -0.05}, []),
        ({"gain": 0.06}, ["gain"]),
        ({"gain": -0.06}, ["gain"]),
        ({"gain": 0, "coverage": {"dp": 0.99}}, ["coverage_dp"]),
        ({"gain": 0, "coverage": {"re": 0.9}}, ["coverage_re"]),
    ],
    ids=str,
)
def test_the_null_control(construct, values, failed):
    found = finding(construct(NULL, **values), "null_control")
    assert (found.outcome, failing(found), found.control) == ("failed" if failed else "passed", failed, True)


@pytest.mark.parametrize(
    ("values", "failed"),
    [
        ({"gain": 0.05, "gain_sd": 0.6, "ratio": 0.5, "coverage": {"dp": 0.5}}, []),
        ({"ratio": 0.51}, ["R"]),
        ({"gain": 0.04}, ["gain"]),
    ],
    ids=str,
)
def test_the_positive_control(construct, values, failed):
    found = finding(construct(POSITIVE, **values), "positive_control")
    assert (found.outcome, failing(found), found.control) == ("failed" if failed else "passed", failed, True)
    assert ("no regime in this design" in found.text) == bool(failed)


@pytest.mark.parametrize(("predictive", "of_the_mean"), [(0.95, 0.8), (0.8, 0.95)])
def test_rules_use_predictive_coverage_where_that_of_the_mean_disagrees(construct, predictive, of_the_mean):
    coverage = dict.fromkeys(["re", "t", "dp"], predictive)
    results = construct(gain=0.05, coverage=coverage, mean_coverage=of_the_mean)
    outcomes = [found.outcome for found in study.decide(results)[:3]]
    nominal = predictive == 0.95
    assert outcomes == (
        ["established", "recommend_t", "passed"] if nominal else ["mixed", "no_recommendation", "failed"]
    )


@pytest.mark.parametrize(
    ("only", "shift", "outcome", "failed"),
    [
        ({}, 0.1, "material", []),
        ({"J": 12}, 0.01, "material", []),
        ({"ipd": "one"}, 0.01, "material", []),
        ({"J": 6, "ipd": "half"}, 0.09, "immaterial", ["shift_one", "shift_small", "shift_large"]),
        ({"heterogeneity": "large"}, 0.09, "mixed", ["shift_large"]),
    ],
    ids=str,
)
def test_the_tempering_rule(construct, only, shift, outcome, failed):
    found = finding(construct(only, shift=shift), "tempering")
    assert (found.outcome, failing(found)) == (outcome, failed)


def test_a_few_large_shifts_do_not_make_tempering_material(construct):
    results = construct(shift=0.05)
    results.loc[(results.method == "re_tempered") & (results.rep < 30), "estimate"] += 5
    assert finding(results, "tempering").outcome == "immaterial"


def test_the_flat_control_passes_and_would_catch_untempered_ipd(construct, monkeypatch):
    assert finding(construct(), "flat_tempering").outcome == "passed"
    real = Data.variances
    monkeypatch.setattr(Data, "variances", lambda data, eta: (real(data, eta)[0], real(data, 1.0)[1]))
    found = finding(construct(), "flat_tempering")
    assert (found.outcome, failing(found)) == ("failed", ["shift", "variance_ratio"])


def test_methods_are_paired_on_rep_when_some_rows_are_absent_or_failed(construct):
    results = construct()
    results = results[~((results.method == "dp") & (results.rep < 10))].copy()
    results.loc[(results.method == "re") & (results.rep >= 80), "error"] = "ValueError"
    gain, coverage, ratio = finding(results, "primary").checks
    assert gain.value == pytest.approx((0.1, 0.1 / np.sqrt(69), 70))
    assert (coverage.value.n, ratio.value.n) == (90, 100)


def test_a_finding_without_its_cell_or_its_method_is_undetermined(construct):
    results = construct().query("heterogeneity != 'large' and method != 't'")
    assert {found.id: found.outcome for found in study.decide(results)} == {
        "primary": "established",
        "comparator": "undetermined",
        "null_control": "failed",
        "positive_control": "undetermined",
        "flat_tempering": "passed",
        "tempering": "undetermined",
    }


def test_each_check_names_the_cell_that_it_draws_on(construct):
    where = {found.id: [check.where for check in found.checks] for found in study.decide(construct())}
    assert where["primary"] + where["comparator"] == [PRIMARY] * 5
    assert where["null_control"] + where["positive_control"] == [NULL] * 3 + [POSITIVE] * 2
    assert where["flat_tempering"] == [[], []]
    assert where["tempering"] == [
        {"heterogeneity": h, "J": 6, "ipd": "half"} for h in ("one", "small", "large")
    ]


def test_a_failed_control_says_which_checks_failed_and_on_which_side(construct):
    found = finding(construct(NULL, gain=0.1, coverage={"dp": 0.99, "re": 0.9}), "null_control")
    assert found.text == (
        "With one cluster, the two log scores differ by more than 0.05, the DP's predictive coverage is "
        "above 0.97, and random effects' predictive coverage is below 0.93."
    )
