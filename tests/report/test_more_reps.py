"""What the report says of stopping rules, extensions and the replay check."""

import pytest

from itcq.registration.extending import extend

# The first 20 reps give 0, and later ones give 1.
STEPS = """
from itertools import count
calls = count(START)

def run(cell, rng):
    return {"x": float(next(calls) >= 20) + rng.normal(0, 0.01)}

def decide(results):
    check = Check("x", stats.mean(results.x), at_least=0.5)
    return [Finding("own", "high" if check.passed else "low", "By code.", [check])]

claim = Claim("high", "The mean is high.", [Check("x", "x", at_least=0.5)])
study = Study("s", [{}], 20, 1, run, claims=[claim], decide=decide)
"""


@pytest.fixture
def extended(bench, monkeypatch):
    code = "import os\n" + STEPS.replace("START", "int(os.environ['START'])")
    monkeypatch.setenv("START", "0")
    bench.init(code).work()
    extend(bench.db, "s", "A near miss", 100, [])
    monkeypatch.setenv("START", "20")
    return bench.work()


def outcomes(report):
    return [(finding["outcome"], finding["checks"][0]["n"]) for finding in report["findings"]]


def test_after_an_extension_every_format_has_both_verdicts(extended):
    report = extended.json()
    assert outcomes(report) == [("holds", 100), ("high", 100)]
    assert outcomes(report["as_registered"]) == [("fails", 20), ("low", 20)]
    for format in ("text", "md", "html"):
        text = " ".join(extended.report(format).split())
        for words in ("Verdict: holds.", "Verdict as registered: fails.", "As registered: low.", "100 reps"):
            assert words in text
    extended.file.unlink()
    assert extended.json()["as_registered"] == report["as_registered"]


UNTIL = """
def run(cell, rng):
    return {"estimate": rng.normal(0, cell["sd"]), "se": cell["sd"], "truth": 0}

claim = Claim("c", "So.", [Check("coverage", "coverage", at_least=0.93)])
study = Study("s", grid(sd=[1, 9]), RULE, 1, run, claims=[claim], pilot=Pilot(repeats=100))
"""


def test_a_stopping_rule_is_registered_and_the_cells_that_it_capped_are_named(bench):
    bench.init(UNTIL.replace("RULE", "Until(0.2, 'bias', 10, 100)"))
    assert "Stopping rule. A cell starts with 10 reps" in bench.words()
    assert bench.work(20).json()["status"] == "provisional"  # No task is pending between two waves.
    assert (bench.work().json()["status"], bench.json()["capped"]) == ("final", [{"sd": 9}])
    assert "that the stopping rule asks for: sd = 9 (100 reps)." in bench.words()


@pytest.mark.parametrize(
    ("rule", "tasks", "chance"),
    [
        ("Until(0.05, 'bias', 50, 1000)", 1400, None),  # 400 reps, and the most.
        ("Until(0.005, 'coverage', 50, 9000)", 2 * 1900, 0.001),
    ],
)
def test_a_pilot_projects_the_reps_that_a_stopping_rule_will_ask_for(bench, rule, tasks, chance):
    report = bench.init(UNTIL.replace("RULE", rule), pilot=True).work().json()
    projection = report["projection"]
    assert 0.9 * tasks < projection["tasks"] == projection["cpu_seconds"] < 1.25 * tasks
    assert chance is None or report["tables"]["chance_of_failing"][0]["chance_of_failing"] < chance


def test_an_irreproducible_study_has_no_verdict(itcq):
    top = "from itertools import count\nfrom itcq import Claim\ncalls = count()"
    claims = "[Claim('c', 'It is so.', [Check('x', 'bias', at_least=0)])]"
    itcq(
        "init", itcq.study("return {'estimate': next(calls), 'truth': 0}", top=top, claims=claims, repeats=10)
    )
    itcq("work", "-j1", status=3)
    report = itcq.report()
    assert (report["status"], report["findings"][0]["outcome"]) == ("irreproducible", "undetermined")
    assert [notice["topic"] for notice in report["notices"]] == ["Irreproducible"]
    assert report["replay"]["differences"]
