"""What is refused when a claim is declared, and what the database keeps of one."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from itcq import Check, Claim, Study, compare, grid
from itcq.errors import StudyError
from itcq.stats import Estimate
from itcq.study.claims import claim_changes, describe_claims, restore_claim, validate_measures


def declare(value="bias", **options):
    run = compare(lambda cell, rng: 0, dict.fromkeys(["maic", "bucher"], lambda data, cell, rng: {}))
    cells = [*grid(n=60, rho=np.arange(-1, 1, 0.1)), {"n": 400, "rho": 0.5}]
    claim = Claim("c", "It is so.", [Check("x", value, **{"at_least": 0} | options)])
    return Study("s", cells, 5, 1, run, claims=[claim])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"N": 60}}, "'N' in `where`, which is not a factor. Did you mean 'n'?"),
        ({"where": {"methods": "maic"}}, "Did you mean 'method'?"),
        ({"where": {"n": [60, 40]}}, "n = 40 in `where`, and no cell has that level. Did you mean 60?"),
        ({"where": {"n": "400"}}, "Did you mean 400?"),
        ({"where": {"n": 400, "rho": 0.3}}, "no cell has those levels together"),
        ({"where": {"method": "miac"}}, "Did you mean 'maic'?"),
        ({"where": {"method": []}}, "empty list"),
        ({"versus": "Bucher"}, "Did you mean 'bucher'?"),
        ({"versus": "maic", "where": {"method": "maic"}}, "nothing to compare"),
        ({"value": "n_failed", "versus": "maic"}, "cannot apply"),
        ({"where": "n == 60"}, "factors and their levels"),
        ({"where": {"n": lambda n: n > 50}}, "no cell has that level"),
        ({"where": []}, "empty list"),
        ({"cells": "all"}, "not 'every', 'any' or 'pooled'"),
        ({"cells": {"n": 60}}, "`where` selects cells"),
        ({"at_least": "0.9"}, "needs a number for `at_least`"),
        ({"at_least": np.nan}, "needs a number for `at_least`"),
        ({"within_mcse": True}, "number of MCSEs"),
        ({"at_least": None, "within_mcse": 3, "clear_by_mcse": 2}, "threshold to clear"),
        ({"given": True}, "name of a metric"),
        ({"value": Estimate(0, 1, 1)}, "before there are results"),
        ({"value": Estimate(0, 1, 1), "given": "flip"}, "cannot apply"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(options, message):
    with pytest.raises(StudyError, match=re.escape(message)):
        declare(**options)


@pytest.mark.parametrize(
    ("options", "any_cell", "message"),
    [
        ({"cells": "any"}, True, "Leave `cells` out"),
        ({"where": {"n": 2}}, True, "no cell is in all its checks"),
        ({}, "yes", "true or false"),
    ],
)
def test_a_claim_that_cannot_search_for_one_cell_is_refused(options, any_cell, message):
    checks = [Check("x", "x", above=0, where={"n": 1}), Check("y", "y", above=0, **options)]
    with pytest.raises(StudyError, match=message):
        Study("s", grid(n=[1, 2]), 5, 1, print, claims=[Claim("c", "So.", checks, any_cell=any_cell)])


def test_rounding_in_a_level_is_no_mistake():
    assert declare(where={"rho": [0, 0.3, -0.7]}).claims


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("covrage", "coverage"),
        ("Coverage", "coverage"),
        ("coverge_mcse", "coverage_mcse"),
        ("bais", "bias"),
        ("MSE", "mse"),
        ("powr", "power"),
        ("empirical.se", "empirical_se"),
        ("emprical_se", "empirical_se"),
    ],
)
def test_a_near_miss_of_a_measure_is_refused_unless_the_code_makes_such_a_metric(name, meant):
    claims, source = declare(name).claims, f'Check("x", "{name}", at_least=0)\n'
    with pytest.raises(StudyError, match=f"Did you mean '{meant}'"):
        validate_measures(claims, source)
    for making in ('{"%s": 1}', "dict(%s=1)", 'row["%s"] = 1', "out$%s <- 1", 'names(x) <- c("%s")'):
        validate_measures(claims, source + making % name)


def test_honest_neighbours_of_measures_are_not_refused():
    for name in ("rmse", "mae", "se", "lower", "covered", "coverage_90", "abs_bias", "leverage", "failed"):
        validate_measures(declare(name).claims, "")


def test_a_description_survives_json_and_gives_the_claim_back():
    options = {"where": {"n": np.array([60]), "rho": {0.5, 0.3}}, "at_most": np.float32(2), "given": "flip"}
    described = describe_claims(declare(**options).claims)
    assert json.loads(json.dumps(described)) == described == describe_claims([restore_claim(described[0])])


def test_changes_show_each_claim_before_and_after():
    a, b, c = (Claim(id, "So.", [Check("x", "bias", within_mcse=3)]) for id in "abc")

    def changes(old, new):
        return list(claim_changes(describe_claims(old), describe_claims(new)))

    words = "    x: bias is within 3 MCSE of 0 in every cell"
    assert changes([a, b], [a, b]) == []
    assert changes([a, b], [a, c]) == [
        *("claim removed: b", "  before: So.", words),
        *("claim added: c", "  after: So.", words),
    ]
    assert "  after: (a control) So." in changes([a], [replace(a, control=True)])
    assert changes([a, b], [b, a]) == ["order of claims, of which the first is the verdict: a, b -> b, a"]
