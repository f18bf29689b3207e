import math

import pytest

from itcq import Check
from itcq.errors import StudyError
from itcq.stats import Estimate


@pytest.mark.parametrize(
    ("estimate", "limits", "rule", "passed", "near"),
    [
        (0.05, {"at_least": 0.05}, ">= 0.05", True, True),
        (0.05, {"above": 0.05}, "> 0.05", False, True),
        (0.041, {"at_least": 0.05}, ">= 0.05", False, True),
        (0.02, {"at_least": 0.05}, ">= 0.05", False, False),
        (0.4, {"below": 0.5}, "< 0.5", True, False),
        (1 - 0.07, {"at_least": 0.93, "at_most": 0.97}, "0.93 to 0.97", True, True),
        (0.995, {"at_least": 0.93, "at_most": 0.97}, "0.93 to 0.97", False, False),
        (0.015, {"at_least": 0.01, "beyond_mcse": 2}, ">= 0.01 and > 2 MCSE", False, True),
        (-0.05, {"at_most": 0, "beyond_mcse": 2}, "<= 0 and < -2 MCSE", True, False),
        (0.035, {"at_least": 0.01, "beyond_mcse": 2}, ">= 0.01 and > 2 MCSE", True, True),
        (0.021, {"at_least": 0.05, "beyond_mcse": 2}, ">= 0.05 and > 2 MCSE", False, False),
        (math.nan, {"at_most": 1}, "<= 1", False, False),
        (math.inf, {"above": 64}, "> 64", True, False),
    ],
)
def test_a_check(estimate, limits, rule, passed, near):
    check = Check("x", Estimate(estimate, 0.01, 100), **limits)
    assert (check.rule, check.passed, check.near) == (rule, passed, near)


def test_where_selects_cells():
    def covered(where):
        check = Check("x", Estimate(0, 1, 1), above=0, where=where)
        return [n for n in (1, 2, 3) if check.covers({"n": n, "link": "logit"})]

    assert covered({}) == covered({"link": "logit"}) == [1, 2, 3]
    assert covered({"n": [1, 3]}) == covered([{"n": 1}, {"n": 3.0}]) == [1, 3]
    assert covered([]) == covered({"link": "log"}) == []


def test_a_band_must_have_its_lower_limit_first():
    with pytest.raises(StudyError, match="can never pass"):
        Check("coverage", Estimate(0.95, 0.01, 400), at_least=0.97, at_most=0.93)


def test_a_check_needs_an_estimate_and_a_threshold():
    with pytest.raises(StudyError, match="needs an Estimate"):
        Check("x", 0.5, above=0)
    with pytest.raises(StudyError, match="needs a threshold"):
        Check("x", Estimate(0, 1, 1))


@pytest.mark.parametrize(
    ("estimate", "shown"), [(0.697, "0.697"), (0.7, "0.70"), (-0.4, "−0.40"), (0.30004, "0.30004")]
)
def test_a_sentence_never_rounds_across_a_threshold(estimate, shown):
    assert Check("x", Estimate(estimate, 0.01, 9), at_least=0.7).shown(2, 0.3) == shown


@pytest.mark.parametrize(
    ("value", "options", "rule", "passed", "near"),
    [
        ((0.025, 0.01, 100), {"within_mcse": 3}, "within 3 MCSE of 0", True, False),
        ((0.91, 0.01, 100), {"within_mcse": 3, "target": 0.95}, "within 3 MCSE of 0.95", False, True),
        ((1, 0, 50), {"within_mcse": 3, "target": 0.95}, "within 3 MCSE of 0.95", True, False),
        ((1, 0, 5000), {"within_mcse": 3, "target": 0.95}, "within 3 MCSE of 0.95", False, False),
        ((0.81, 0.01, 100), {"at_least": 0.8, "clear_by_mcse": 2}, ">= 0.8 by 2 MCSE", False, True),
        ((0.85, 0.01, 100), {"at_least": 0.8, "clear_by_mcse": 2}, ">= 0.8 by 2 MCSE", True, False),
        ((1, 0, 10), {"at_least": 0.8, "clear_by_mcse": 2}, ">= 0.8 by 2 MCSE", False, True),
        ((1, 0, 100), {"at_least": 0.8, "clear_by_mcse": 2}, ">= 0.8 by 2 MCSE", True, False),
        ((0, 0, 40), {"at_most": 0.05, "clear_by_mcse": 2}, "<= 0.05 by 2 MCSE", False, True),
        ((1, 0, 20), {"at_least": 0.93}, ">= 0.93", True, True),
        ((0.5, 0.01, 3), {"at_least": 0.54}, ">= 0.54", False, True),  # 4 MCSE is not far on 2 df.
        ((0.5, 0.01, 40), {"at_least": 0.54}, ">= 0.54", False, False),
        ((0.9, math.nan, 1), {"at_least": 0.8, "clear_by_mcse": 2}, ">= 0.8 by 2 MCSE", False, False),
    ],
)
def test_rules_in_mcses(value, options, rule, passed, near):
    check = Check("x", Estimate(*value), **options)
    assert (check.rule, check.passed, check.near) == (rule, passed, near)


def test_a_level_that_differs_only_by_rounding_is_the_same_level():
    def covered(wanted, levels):
        check = Check("x", "bias", above=0, where={"rho": wanted})
        return [number for number, level in enumerate(levels) if check.covers({"rho": level})]

    assert covered([0.3], [0.1, 0.1 * 3, 0.31]) == [1]
    assert covered(0.1 * 3, [0.3, "0.3"]) == [0]
    assert covered([1, 2], [1, (1, 2), (2, 1)]) == [0, 1]
