import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from itcq.rounding import column_text, column_with_mcse, fixed, places_against, with_mcse

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("estimate", "mcse", "text"),
    [
        (0.04123, 0.0081, "0.041 (0.008)"),
        (0.9432, 0.0116, "0.943 (0.012)"),
        (-0.0001, 0.04, "0.00 (0.04)"),
        (123456.0, 4321.0, "123000 (4000)"),
        (1.2345e-5, 3.1e-7, "0.0000123 (0.0000003)"),
        (1.2345e-9, 3.1e-11, "1.23e-09 (3e-11)"),
        (0.1 + 0.2, 1e-17, "0.3 (0)"),
        (0.123456, math.nan, "0.123 (–)"),
        (math.inf, math.nan, "inf (–)"),
        (math.nan, math.nan, "–"),
    ],
)
def test_an_estimate_has_the_digits_that_its_mcse_supports(estimate, mcse, text):
    assert with_mcse(estimate, mcse) == text


def test_a_column_shares_its_decimals():
    assert column_with_mcse([0.9432, 0.85, 1], [0.012, 0.036, 0]) == [
        "0.94 (0.01)",
        "0.85 (0.04)",
        "1.00 (0.00)",
    ]
    assert column_text([0.5, 0.12345, None]) == ["0.500", "0.123", "–"]


@seeded
@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(1e-6, 1e6)), max_size=6))
def test_rounding_moves_an_estimate_by_less_than_its_mcse_and_never_hides_the_mcse(pairs):
    texts = column_with_mcse([pair[0] for pair in pairs], [pair[1] for pair in pairs])
    for (estimate, mcse), text in zip(pairs, texts, strict=True):
        shown, error = map(float, text.removesuffix(")").split(" ("))
        assert abs(shown - estimate) <= 0.53 * mcse
        assert error == pytest.approx(mcse, rel=0.35)


@seeded
@given(st.floats(), st.floats(min_value=0) | st.just(math.nan))
@example(1.7975e308, 0.0)
def test_any_number_can_be_shown(estimate, mcse):
    assert len(with_mcse(estimate, mcse, places_against(estimate, mcse, [0.05]))) < 80
    assert len(column_with_mcse([estimate, 1], [mcse, 0.1])) == 2


@seeded
@given(st.floats(1e-9, 0.04), st.sampled_from([-1, 1]), st.floats(1e-4, 1))
def test_a_check_is_never_rounded_onto_or_across_its_threshold(gap, side, mcse):
    estimate = 0.05 + side * gap
    assert side * (float(fixed(estimate, places_against(estimate, mcse, [0.05]))) - 0.05) > 0
