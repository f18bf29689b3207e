"""What a report claims, and what it sets beside the claim."""

import pytest

from itcq.errors import ItcqError

STUDY = """
def run(cell, rng):
    if rng.random() < FAIL:
        raise ValueError("no data")
    return {"x": cell["mu"] + rng.normal()}

def decide(results):
    value = stats.mean(results.x[results.mu == 1])
    check = Check("x", value, at_least=0.5, where={"mu": 1})
    return [Finding("primary", "large", "The mean is large.", [check])]

study = Study("demo", grid(mu=[0, 1]), 100, 1, run, decide=decide, departures=["We used NumPy."])
"""


def demo(fail=0.0):
    return f"FAIL = {fail}" + STUDY


def deciding(findings):
    """A finished study of 2 cells of 10 reps whose `decide` returns this expression."""
    return (
        "E = stats.Estimate\n"
        f"study = Study('s', grid(n=[1, 2]), 10, 1, lambda c, rng: {{'x': 1}}, decide=lambda r: {findings})"
    )


def beside_verdict(bench):
    return bench.words().split(" Findings -")[0]


def test_a_finished_study_is_final_and_has_the_documented_shape(bench):
    study = bench.init(demo()).work().json()
    assert (study["name"], study["status"]) == ("demo", "final")
    assert study["tasks"] == {"pending": 0, "running": 0, "done": 200, "failed": 0}
    (finding,) = study["findings"]
    assert finding.items() >= {"id": "primary", "outcome": "large", "text": "The mean is large."}.items()
    (check,) = finding["checks"]
    expected = {"id": "x", "n": 100, "n_registered": 100, "rule": ">= 0.5", "passed": True, "near": False}
    assert check.items() >= expected.items()
    row = study["tables"]["metrics"][1]
    assert (check["estimate"], check["mcse"]) == pytest.approx((row["x"], row["x_mcse"]), rel=1e-14)
    assert study["notices"] == []
    assert "Verdict: large. The mean is large." in beside_verdict(bench)
    assert "We used NumPy." in bench.words()


@pytest.mark.parametrize(("fail", "most"), [(0, 0), (0, 100), (0.5, 200), (1, 200)])
def test_too_few_reps_claim_nothing_in_any_format(bench, fail, most):
    study = bench.init(demo(fail)).work(most).json()
    assert study["status"] == ("final" if most == 200 else "provisional")
    assert [finding["outcome"] for finding in study["findings"]] in ([], ["undetermined"])
    for format in ("json", "text", "md", "html"):
        report = bench.report(format)
        assert "The mean is large" not in report
        assert study["status"] in report.lower()
        assert format == "json" or "erdict: undetermined." in report


def test_a_small_shortfall_and_the_failures_stand_beside_the_verdict(bench):
    study = bench.init(demo(fail=0.04)).work().json()
    n, failed = study["findings"][0]["checks"][0]["n"], study["tasks"]["failed"]
    assert 90 <= n < 100
    top = beside_verdict(bench)
    assert "Verdict: large." in top
    assert f"x has {n} of its 100 registered reps" in top
    assert f"Failed tasks. {failed} of 200." in top
    assert sum(row["n_failed"] for row in study["tables"]["failures"]) == failed


@pytest.mark.parametrize(
    ("check", "outcome", "reason"),
    [
        ("E(1, 0.1, 18), at_least=0", "yes", "It holds."),
        ("E(1, 0.1, 17), at_least=0", "undetermined", "17 of its 20 registered reps; the minimum is 90%"),
        ("E(1, 0.1, 10), at_least=0", "undetermined", "unless its `where` names some"),
        ("E(1, 0.1, 9), at_least=0, where={'n': 2.0}", "yes", "It holds."),
        ("E(1, 0.1, 10), at_least=0, where=[{'n': 1}, {'n': [2]}]", "undetermined", "10 of its 20"),
        ("E(1, 0.1, 10), at_least=0, where={'N': 1}", "undetermined", "draws on no cell"),
        ("E(np.nan, 0.1, 20), at_least=0", "undetermined", "has no estimate"),
        ("E(np.inf, np.nan, 20), at_least=0", "yes", "It holds."),
        ("E(1, 0, 0), at_least=0, where=[]", "yes", "It holds."),
    ],
)
def test_an_outcome_needs_the_registered_minimum(bench, check, outcome, reason):
    bench.init(deciding(f"[Finding('f', 'yes', 'It holds.', [Check('c', {check})])]")).work()
    (finding,) = bench.json()["findings"]
    assert finding["outcome"] == outcome
    assert reason in finding["text"]
    assert reason in bench.words()


def test_a_finding_without_checks_needs_the_whole_study(bench):
    bench.init(deciding("[Finding('f', 'yes', 'It holds.')]"))
    assert bench.work(17).json()["findings"][0]["outcome"] == "undetermined"
    assert bench.work(1).json()["findings"][0]["outcome"] == "yes"
    assert "Provisional verdict: yes." in bench.words()


def test_near_misses_failed_controls_and_caveats_stand_beside_the_verdict(bench):
    findings = """[
        Finding('f', 'mixed', 'So so.', [Check('gain', E(0.04996, 0.008, 20), at_least=0.05)]),
        Finding('null', 'failed', 'The harness is off.', control=True, caveats=['Two processors.'])]"""
    top = beside_verdict(bench.init(deciding(findings)).work())
    for words in ("Verdict: mixed.", "Near miss.", "null: The harness is off.", "Caveat. Two processors."):
        assert words in top
    assert "near miss gain = 0.04996 (" in bench.words()  # Not 0.050, which would seem to pass.


def test_amendments_and_changed_rules_stand_beside_the_verdict(bench):
    bench.init(demo()).work(150).amend(demo().replace("at_least=0.5", "at_least=0.1"), "A kinder rule").work()
    top = beside_verdict(bench)
    for words in ("A kinder rule", "rules changed after registration, with 150 tasks"):
        assert words in top
    assert "at_least=0.1" in bench.words()
    assert [each["rules_changed"] for each in bench.json()["amendments"]] == [True]


@pytest.mark.parametrize(("findings", "message"), [("1 / 0", "ZeroDivisionError"), ("['yes']", "Findings")])
def test_a_broken_rule_is_an_error_only_on_final_results_and_after_writing(bench, findings, message):
    assert message in bench.init(deciding(findings)).work(5).words()
    with pytest.raises(ItcqError, match=message):
        bench.work().report()
    written = (bench.folder / "report.text").read_text()
    assert "No verdict." in written
    assert "Means of the metrics" in written


def test_a_rule_cannot_alter_what_the_tables_see(bench):
    study = bench.init(deciding("r.__setitem__('x', 5) or []")).work().json()
    assert [row["x"] for row in study["tables"]["metrics"]] == [1, 1]


@pytest.mark.parametrize("edit", [lambda file: file.unlink(), lambda file: file.write_text("study = None")])
def test_without_its_code_a_study_shows_its_stored_findings_as_such(bench, edit):
    before = bench.init(demo()).work().json()
    edit(bench.file)
    after = bench.json()
    assert (after["findings"], after["tables"]) == (before["findings"], before["tables"])
    assert (before["findings_stored"], after["findings_stored"]["tasks"]["done"]) == (None, 200)
    assert "Stored verdict: large." in beside_verdict(bench)
    assert "study.py" in after["code_unavailable"]


def test_edited_code_is_named_but_its_rules_are_not_applied(bench):
    bench.init(demo()).work().write(demo().replace("The mean is large", "Rewritten"))
    assert "file changed: study.py" in bench.words()
    assert "Rewritten" not in bench.words()


def test_findings_stored_before_the_end_are_not_passed_off_as_final(bench):
    bench.init(demo()).work(195).json()
    bench.work().file.unlink()
    assert "out of date. They rest on 195 of 200 tasks" in beside_verdict(bench)


def test_without_code_or_stored_findings_there_is_no_verdict(bench):
    bench.init(demo()).work().file.unlink()
    assert "No verdict." in bench.words()
    assert bench.json()["tables"]["metrics"]


def test_a_pilot_projects_the_cost_and_the_reps_for_a_target(bench):
    code = """
        def run(cell, rng):
            return {"estimate": rng.normal(0, cell["cost"]), "se": 100, "truth": 0}

        pilot = Pilot(cells=grid(cost=[1, 3], k=1), repeats=10)
        study = Study("s", grid(cost=[1, 3], k=[1, 2]), 450, 1, run, pilot=pilot)
    """
    study = bench.init(code, pilot=True).work().json(target_mcse=0.005)
    assert study["status"] == "pilot"
    assert study["projection"].items() >= {"tasks": 1800, "cells_measured": 2, "cpu_seconds": 3600}.items()
    needed = {row["quantity"]: row["reps_needed"] for row in study["tables"]["reps_needed"]}
    spread = max(row["empirical_se"] for row in study["tables"]["performance"])
    assert needed == {"bias": pytest.approx((spread / 0.005) ** 2, abs=1), "coverage": 1900}
    assert "about 60 min of CPU time" in bench.words()


@pytest.mark.parametrize(
    ("outcome", "estimate", "notice"),
    [
        ("fail", 0.3, "Failed control. null: Off."),
        ("broken", 0.3, "Failed control. null is broken: Off."),
        (
            "failed",
            0.49,
            "Failed control. null: Off. Near miss. Within 2 MCSE of a threshold: c (rule > 0.5).",
        ),
        ("detected", 0.7, "! Control. null is detected: Off."),
        ("passed", 0.7, None),
    ],
)
def test_a_control_that_does_not_pass_stands_beside_the_verdict(bench, outcome, estimate, notice):
    check = f"Check('c', E({estimate}, 0.01, 20), above=0.5)"
    findings = f"[Finding('f', 'yes', 'On.'), Finding('null', {outcome!r}, 'Off.', [{check}], control=True)]"
    top = beside_verdict(bench.init(deciding(findings)).work())
    assert top.endswith(notice or "Verdict: yes. On.")


def test_an_mcse_from_few_values_does_not_pass_for_a_sure_one(bench):
    bench.init(deciding("[Finding('f', 'yes', 'So.', [Check('c', E(1, 0.1, 20, df=2), above=0.6)])]")).work()
    assert "Rough MCSE" in beside_verdict(bench)
    assert "narrow pass c = 1.00 (0.10)" in bench.words()
    assert "0.57 to 1.43 (t, 2 df)" in bench.words()


def test_a_study_that_ended_without_its_replay_check_says_so(bench):
    bench.init('study = Study("s", [{}], 2, 1, lambda cell, rng: {"x": 1})').work(finish=False)
    assert [notice["topic"] for notice in bench.json()["notices"]] == ["Not replayed yet"]
    assert not bench.work().json()["notices"]
