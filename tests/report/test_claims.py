"""Checks that say what to compute, held against the same numbers from plain pandas and SciPy."""

import textwrap

import numpy as np
import pytest
from scipy.stats import binom

from itcq.errors import ItcqError
from itcq.store.stored_study import read_study

# `narrow` has the estimates of `good` plus noise, and half the right se. It fails in 4% of its reps.
TWO_METHODS = """
def generate(cell, rng):
    return {"x": rng.normal(0, 1 / cell["n"]), "flip": bool(rng.random() < 0.3)}

def good(data, cell, rng):
    return {"estimate": data["x"], "se": 1 / cell["n"], "truth": 0, "flip": data["flip"], "y": data["x"] ** 2}

def narrow(data, cell, rng):
    if rng.random() < 0.04:
        raise ValueError("no fit")
    x = data["x"] + rng.normal(0, 0.1 / cell["n"])
    return {"estimate": x, "se": 0.5 / cell["n"], "truth": 0, "flip": data["flip"], "y": x**2, "ess": 3}

def mean_y(rows):
    return stats.mean(rows.y)
"""


def study(run, checks, cells="grid(n=[1, 2])", repeats=40, extra=""):
    claims = ", ".join(f"Claim('c{n}', 'It is so.', [Check('x', {each})])" for n, each in enumerate(checks))
    return f"study = Study('s', {cells}, {repeats}, 1, {run}, claims=[{claims}], {extra})"


def two_methods(*checks, extra=""):
    run = "compare(generate, {'good': good, 'narrow': narrow})"
    return TWO_METHODS + study(run, checks, repeats=150, extra=extra)


def judged(bench, *checks):
    """Each claim's finding with its one check's keys, and the rows."""
    findings = bench.init(two_methods(*checks)).work().json()["findings"]
    return [{**each["checks"][0], **each} for each in findings], read_study(bench.db, "s").results


def mean(values):
    return pytest.approx((values.mean(), values.sem()))


def numbers(check):
    return check["estimate"], check["mcse"]


def test_where_selects_the_rows_and_the_registered_reps(bench):
    (one, both, any_one, function, count), rows = judged(
        bench,
        "'bias', where={'n': 2, 'method': 'narrow'}, within_mcse=3",
        "'coverage', at_least=0.85",
        "'coverage', at_least=0.85, cells='any'",
        "lambda rows: stats.proportion(rows.error.notna()), where={'method': 'narrow', 'n': 2}, at_most=0.1",
        "'n_failed', where={'method': 'narrow'}, at_most=0",
    )
    narrow = rows[(rows.n == 2) & (rows.method == "narrow")]
    assert numbers(one) == mean(narrow.estimate)
    assert (one["outcome"], one["n"], one["n_registered"]) == ("holds", narrow.estimate.count(), 150)
    covers = (rows.estimate.abs() <= 1.96 * rows.se)[rows.error.isna()].groupby([rows.n, rows.method]).mean()
    assert (both["outcome"], both["estimate"], both["near"]) == ("fails", covers.min(), False)
    assert both["tally"].items() >= {"total": 4, "outside": 2, "target": 0.95}.items()
    assert (both["n"], both["n_registered"]) == (300 - rows.error.count(), 300)
    assert (any_one["outcome"], any_one["estimate"]) == ("holds", covers.max())
    assert (function["estimate"], function["n"]) == (narrow.error.count() / 150, 150)
    assert (count["outcome"], count["estimate"]) == ("fails", rows.groupby("n").error.count().max())
    assert "Verdict: holds. It is so." in bench.words()
    assert "c1: fails This does not hold: “It is so.”" in bench.words()


def test_pooled_cells_count_equally_within_a_method(bench):
    (pooled,), rows = judged(bench, "'y', cells='pooled', at_most=1")
    cells = rows.groupby(["method", "n"]).y.agg(["mean", "sem"])
    worst = cells.loc[cells.groupby("method")["mean"].mean().idxmax()]
    assert numbers(pooled) == pytest.approx((worst["mean"].mean(), np.hypot(*worst["sem"]) / 2))
    assert (pooled["outcome"], pooled["tally"]["total"]) == ("holds", 2)


def test_given_and_versus(bench):
    where = "where={'n': 1, 'method': 'narrow'}, at_most=9"
    (given, versus, both, function), rows = judged(
        bench,
        f"'y', given='flip', {where}",
        "'mse', versus='good', where={'n': 1}, at_most=9",
        f"'y', given='flip', versus='good', {where}",
        f"mean_y, versus='good', {where}",
    )
    good, narrow = (rows[(rows.n == 1) & (rows.method == m)].set_index("rep") for m in ("good", "narrow"))
    flipped, gain = good.flip.astype(bool), narrow.y - good.y
    assert numbers(given) == mean(narrow.y[flipped])
    assert (given["outcome"], given["n"], given["n_run"]) == (
        "holds",
        narrow.y[flipped].count(),
        gain.count(),
    )
    assert (numbers(versus), versus["n"]) == (mean(gain), gain.count())
    assert numbers(both) == mean(gain[flipped])
    assert function["estimate"] == pytest.approx(gain.mean())
    assert function["mcse"] == pytest.approx(gain.sem(), rel=0.25)


def test_what_only_the_results_can_show_is_refused_in_the_report(bench):
    reasons = {
        "'es', at_least=0": "neither a measure nor a metric. Did you mean 'ess'?",
        "'y', given='flop', at_least=0": "Did you mean 'flip'?",
        "'y', given='y', at_least=0": "values other than true and false",
        "'y', where={'estimand': 'slope'}, at_least=0": "names the estimand 'slope'",
        "'ess', at_least=0": "x (n = 1; good) has 0 of its 150 registered reps",
        "lambda rows: stats.mean(rows.y[rows.y > 1]), at_least=0": "select them with `given`",
    }
    findings, _ = judged(bench, *reasons)
    for finding, reason in zip(findings, reasons.values(), strict=True):
        assert (finding["outcome"], finding["sufficient"]) == ("undetermined", False)
        assert reason in finding["text"]


def test_estimands_and_undeclared_methods(bench):
    run = """lambda cell, rng: [
        {'method': 'ols', 'estimand': 'a', 'estimate': rng.normal(), 'truth': 0},
        {'method': 'ols', 'estimand': 'b', 'estimate': rng.normal(), 'truth': 5},
        {'method': 'ols', 'estimand': 'fit', 'rare': rng.random() < 0.3, 'coverage': 1.0}]"""
    checks = {
        "'bias', where={'estimand': 'a'}, within_mcse=4": "holds",
        "'bias', within_mcse=4": "fails",
        "'coverage', at_least=1": "holds",  # The measure has no values, so the metric is meant.
        "'coverage', given='rare', at_least=1": "undetermined",
        "'bias', where={'method': 'OLS'}, within_mcse=4": "undetermined",
    }
    findings = bench.init(study(run, checks)).work().json()["findings"]
    assert [finding["outcome"] for finding in findings] == list(checks.values())
    assert findings[1]["checks"][0]["tally"]["total"] == 4
    assert "reps in which rare is true; the minimum is 30" in findings[3]["text"]
    assert "Did you mean 'ols'?" in findings[4]["text"]


def test_a_row_about_the_data_can_stand_beside_the_methods_rows(bench):
    run = """lambda cell, rng: [
        {'flip': (flip := rng.random() < 0.5)}, {'method': 'ols', 'estimate': 1.0 + flip, 'truth': 0}]"""
    checks = ["'flip', at_most=0.8", "'bias', at_least=1", "'bias', given='flip', at_least=2"]
    findings = bench.init(study(run, checks, "[{}]", 100)).work().json()["findings"]
    assert [finding["outcome"] for finding in findings] == ["holds"] * 3
    share, _, given = (finding["checks"][0] for finding in findings)
    assert (given["n"], given["n_run"]) == (round(100 * share["estimate"]), 100)


@pytest.mark.parametrize("cells", ["every", "any", "pooled"])
def test_one_cell_without_results_among_many_leaves_a_claim_undetermined(bench, cells):
    run = "lambda cell, rng: {'x': 1 / cell['n']}"
    bench.init(study(run, [f"'x', at_least=0, cells={cells!r}"], "grid(n=range(20))", 3)).work()
    (finding,) = bench.json()["findings"]
    assert finding["outcome"] == "undetermined"
    assert "x (n = 0) has 0 of its 3" in finding["text"]


def covering(share):
    """36 cells of 50 reps, of which this share cover."""
    run = f"lambda cell, rng: {{'estimate': 9 * (rng.random() > {share}), 'se': 1, 'truth': 0}}"
    return study(run, ["'coverage', at_least=0.93, at_most=0.97"], "grid(n=range(36))", 50)


@pytest.mark.parametrize(
    ("share", "near"), [("0.95", True), ("0.84", False), ("(0.95 if cell['n'] else 0.3)", False)]
)
def test_misses_that_chance_explains_are_a_near_miss(bench, share, near):
    (finding,) = bench.init(covering(share)).work().json()["findings"]
    (check,) = finding["checks"]
    assert (finding["outcome"], check["near"]) == ("fails", near)
    assert check["tally"]["expected_outside"] == pytest.approx(36 * (1 - binom.pmf([47, 48], 50, 0.95).sum()))
    for format in ("text", "md", "html") if near else ["text"]:
        report = " ".join(bench.report(format).split())
        assert f"Not met in {check['tally']['outside']} of 36 cells; for a method exactly at 0.95" in report
        assert f"at {check['tally']['worst'][0]['name']}" in report
        assert ("Near miss." in report) == near


@pytest.mark.parametrize(("clear_misses", "near"), [(2, True), (9, False)])
def test_many_cells_that_each_clearly_miss_are_no_near_miss(bench, clear_misses, near):
    check = "lambda rows: stats.Estimate(rows.x.mean(), 1, len(rows)), at_most=0"
    run = f"lambda cell, rng: {{'x': 2.5 if cell['n'] < {clear_misses} else -5}}"
    (finding,) = bench.init(study(run, [check], "grid(n=range(27))", 40)).work().json()["findings"]
    assert (finding["outcome"], finding["checks"][0]["near"]) == ("fails", near)


def test_a_pilot_gives_the_chance_that_a_faultless_method_fails(bench):
    run = "lambda cell, rng: {'estimate': rng.normal(), 'se': 1, 'truth': 0}"
    checks = [
        "'coverage', at_least=0.93, at_most=0.97",
        "'coverage', where={'n': 30}, at_least=0.93",  # The pilot lacks this cell.
        "'bias', within_mcse=3",
        "'bias', cells='pooled', at_least=-0.02, at_most=0.02",
    ]
    code = study(run, checks, "grid(n=range(36))", 200, "pilot=Pilot(grid(n=[0, 1]), 200)")
    report = bench.init(code, pilot=True).work().json()
    band, one, bias, pooled = (row["chance_of_failing"] for row in report["tables"]["chance_of_failing"])
    assert band == pytest.approx(1 - binom.pmf(range(186, 195), 200, 0.95).sum() ** 36)
    assert one == pytest.approx(binom.cdf(185, 200, 0.95))
    assert bias == pytest.approx(1 - 0.99695**36, abs=0.002)
    assert pooled == pytest.approx(0.09, abs=0.03)  # 0.02 is 1.7 MCSE, if the SD is 1.
    assert "draws on no cell" in report["findings"][1]["text"]
    assert "Rule too strict. At the planned reps" in bench.words()


def test_decide_can_read_a_check_that_says_what_to_compute_and_follows_the_claims(bench):
    decide = """lambda results: [
        Finding('own', 'yes' if check.passed else 'no', f'It is {check.shown()}.', [check])
        for check in [Check('c', 'coverage', where={'method': 'narrow'}, at_least=0.9)]]"""
    first, own = bench.init(two_methods("'y', above=0", extra=f"decide={decide}")).work().json()["findings"]
    assert (first["id"], own["outcome"]) == ("c0", "no")
    assert own["text"] == f"It is {own['checks'][0]['estimate']:.2f}."


def test_claims_without_functions_need_no_files(bench):
    before = bench.init(two_methods("'y', above=0", "mean_y, above=0")).work(290).json()["findings"]
    bench.work().file.unlink()
    named, function = bench.json()["findings"]
    assert named["checks"][0]["n"] > before[0]["checks"][0]["n"]
    assert function == before[1]
    assert "Verdict: holds." in bench.words()
    assert "not computed now. That is true of: c1." in bench.words()


def test_a_function_that_raises_fails_its_own_claim_and_the_command(bench):
    with pytest.raises(ItcqError, match=r"`claim c1` raised .*must return an Estimate"):
        bench.init(two_methods("'y', above=0", "lambda rows: rows.y.mean(), above=0")).work().report()
    assert "Verdict: holds." in (bench.folder / "report.text").read_text()


def test_before_any_task_the_report_is_the_registration(bench):
    bench.init(two_methods("'coverage', where={'n': [1, 2]}, versus='good', at_least=-0.1, clear_by_mcse=2"))
    words, hashes = bench.words(), bench.json()["provenance"]
    for expected in (
        "this is the registration",
        "2 cells of 150 reps",
        "c0: It is so. - x: coverage less that of good is >= -0.1 by 2 MCSE in every cell where n = [1, 2].",
    ):
        assert expected in words
    assert hashes["design_hash"][:30] in words
    assert hashes["code_hash"][:30] in words


def test_an_amendment_shows_a_claim_before_and_after(bench):
    bench.init(two_methods("'y', above=1")).work(10).amend(two_methods("'y', above=0"), "Kinder")
    assert "before: It is so. x: y is > 1 in every cell after: It is so. x: y is > 0" in bench.words()


OWN = """
def run(cell, rng):
    if rng.random() < FAIL:
        raise ValueError("no fit")
    return [{"method": m, "pv": 0.01 if rng.random() < 0.83 else 0.5} for m in "ab"]

def decide(rows):
    a = rows[rows.method != "b"]
    check = Check("x", CHECK)
    return [Finding("primary", "yes" if check.passed else "no", "It is so.", [check])]

study = Study("s", grid(n=[1, 2]), 100, 1, run, decide=decide)
"""


def own(bench, check, fail=0.0):
    code = textwrap.dedent(OWN).replace("CHECK", check).replace("FAIL", str(fail))
    (finding,) = bench.init(code).work().json()["findings"]
    return {**finding["checks"][0], **finding}, read_study(bench.db, "s").results


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("stats.mean(a.pv), where={'n': 1}", "uses 100 rows outside its `where`, as at n = 2; a."),
        ("stats.mean(a.pv[a.n == 2]), where={'n': 1}", "outside its `where`"),
        ("stats.mean(rows.pv), where={'method': 'a'}", "uses 200 rows outside its `where`"),
        ("stats.mean(rows.pv.to_numpy()), where={'n': 1}", "uses 400 values, but the cells in its `where`"),
        ("stats.mean(a.pv[a.n == 2])", "its rows are from 1 of 2 cells"),
        ("stats.mean(a.pv[a.pv > 0.1])", "select them with `given`"),
        ("stats.mean(a.pv), where={'m': 1}", "'m' in `where`, which is not a factor"),
    ],
)
def test_an_estimate_from_other_rows_than_where_names_gives_no_verdict(bench, check, reason):
    finding, _ = own(bench, f"{check}, above=0")
    assert (finding["outcome"], finding["sufficient"]) == ("undetermined", False)
    assert reason in finding["text"]


@pytest.mark.parametrize("values", ["rows.pv", "rows.pv.to_numpy()"])
def test_reps_are_counted_in_tasks(bench, values):
    finding, rows = own(bench, f"stats.mean({values}), above=0", fail=0.52)
    assert rows.pv.count() >= 180  # As many values as the minimum of reps, from half as many tasks.
    assert (finding["outcome"], finding["n"]) == ("undetermined", rows.pv.count() / 2)


def test_a_failed_rep_is_not_a_no(bench):
    finding, rows = own(bench, "stats.proportion(a.pv < 0.05), at_least=0.5", fail=0.08)
    hits = rows.pv[rows.method == "a"] < 0.05
    assert (finding["outcome"], finding["estimate"], finding["n"]) == ("yes", hits.mean(), len(hits))
    assert len(hits) < 200


def test_an_array_that_must_count_failed_reps_gets_a_caveat(bench):
    run = "lambda cell, rng: {'pv': 1 / (rng.random() > 0.2)}"
    check = "Check('x', stats.proportion(rows.pv.to_numpy() < 2), above=0)"
    bench.init(
        f"study = Study('s', [{{}}], 40, 1, {run}, decide=lambda rows: [Finding('f', 'yes', '', [{check}])])"
    )
    assert "x has a value for reps that failed" in bench.work().words()
