"""What Monte Carlo error alone does to a rule, against enumeration and simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from itcq import Check, stats
from itcq.analysis.checks.chance import chances_outside
from itcq.analysis.checks.evidence import Evidence, Part

RULES = [
    {"at_least": 0.93, "at_most": 0.97},
    {"above": 0.9},
    {"at_least": 0.8, "clear_by_mcse": 2},
    {"within_mcse": 2, "target": 0.9},
]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(RULES), st.integers(20, 200), st.floats(0.8, 0.97))
def test_the_chance_for_a_share_is_that_of_every_count_that_fails(rule, n, target):
    check = Check("x", "coverage", **rule)
    values = [stats.proportion(np.arange(n) < hits) for hits in range(n + 1)]
    failing = [hits for hits, value in enumerate(values) if not check.admits(value)]
    (chance,) = chances_outside(check, target, values[:1], shares=True)
    assert chance == pytest.approx(binom.pmf(failing, n, target).sum(), abs=1e-9)


@pytest.mark.parametrize(
    ("measure", "rule", "draw"),
    [
        ("coverage", RULES[0], lambda rng: stats.proportion(rng.random((36, 200)) < 0.95)),
        ("bias", {"within_mcse": 2}, lambda rng: stats.mean(rng.normal(size=(36, 10)))),
    ],
)
def test_a_method_on_target_misses_as_often_as_stated_and_nearly_always_narrowly(measure, rule, draw):
    rng, check = np.random.default_rng(1), Check("x", measure, **rule)
    studies = [
        Evidence(
            check, [Part(stats.Estimate(*each), 1, 1, 1) for each in zip(*draw(rng), strict=True)], 36, 0.95
        )
        for _ in range(200)
    ]
    outside = stats.mean([len(study.outside) for study in studies])
    assert abs(outside.estimate - studies[0].chance.expected) < 3 * outside.mcse
    assert np.mean([study.passed or study.near for study in studies]) > 0.92
