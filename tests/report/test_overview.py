"""A report leads with the answer, however many cells there are."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itcq.analysis.groups import Summary
from itcq.analysis.levels import level_labels
from itcq.analysis.overview import _shares
from itcq.analysis.variation import between_levels, is_off_on_average, off_target
from itcq.errors import ItcqError

# In `naive`, the bias is 0.6 * overlap + 0.3 * link. Those have variances 2/3 and 1/4 over the cells.
STUDY = """
    def run(cell, rng):
        error = rng.normal() / 10
        bias = 0.6 * cell["overlap"] + 0.3 * (cell["link"] == "-ve")
        shifts = [("naive", "slope", bias), ("fair", "slope", 0), ("naive", "mean", 0)]
        return [
            {"method": method, "estimand": estimand, "estimate": error + shift, "se": 0.1, "truth": 0.0}
            for method, estimand, shift in shifts
        ]

    cells = grid(overlap=[0, 1, 2], link=["logit", "-ve"], p=[0.400477566597125, 0.400912345678])
    study = Study("s", cells, 40, 1, run)
"""


def test_the_first_screen_says_which_method_is_biased_and_under_which_factor(bench):
    screen = " ".join(bench.init(STUDY).work().report().splitlines()[:24])
    assert "Bias for slope. naive is biased in 10 of 12 cells" in screen
    assert "That depends most on overlap (9" in screen
    assert "No bias shows beyond Monte Carlo error in fair." in screen
    assert "Bias for mean. No bias shows beyond Monte Carlo error in naive." in screen


def test_shares_and_extremes_are_those_that_were_built_in(bench):
    tables = bench.init(STUDY).work().json()["tables"]
    shares = [row for row in tables["factor_shares"] if row["measure"] == "bias"]
    assert {(row["estimand"], row["method"]) for row in shares} == {("slope", "naive")}
    overlap, link = 0.6**2 * 2 / 3, 0.3**2 / 4
    expected = {"overlap": overlap / (overlap + link), "link": link / (overlap + link), "p": 0}
    assert {row["factor"]: row["share"] for row in shares} == pytest.approx(expected, abs=0.02)
    [row] = [row for row in tables["across_cells"] if row["off_target"] and row["measure"] == "bias"]
    biases = [r["bias"] for r in tables["performance"] if (r["method"], r["estimand"]) == ("naive", "slope")]
    assert (row["median"], row["highest"]) == (np.median(biases), max(biases))
    assert row["highest_cell"].items() >= {"overlap": "2", "link": "-ve"}.items()


def test_a_factor_that_only_numbers_the_cells_explains_nothing(bench):
    code = """
        cells = [{"id": number, "shift": number % 2} for number in range(6)]
        study = Study("s", cells, 30, 1, lambda c, rng: {"estimate": rng.normal(c["shift"], 0.1), "truth": 0})
    """
    assert "depends most on shift" in bench.init(code).work().words()


@pytest.mark.parametrize(
    ("reps", "shift", "words"),
    [
        (2, "1", "too few reps to tell"),
        (25, "0", "too few reps to tell"),
        (8, "5", "is biased in 2 of 2 cells"),
        (20, "3", "is biased in 2 of 2 cells"),
        (20, "cell['sign']", "is biased in some cells. That depends most on sign"),
        (20, "np.inf", "is biased in 2 of 2 cells"),
    ],
)
def test_a_plain_bias_from_few_reps_is_never_called_none(bench, reps, shift, words):
    run = f'lambda cell, rng: {{"estimate": rng.normal() + {shift}, "truth": 0}}'
    assert words in bench.init(f'study = Study("s", grid(sign=[-1, 1]), {reps}, 1, {run})').work().words()


def test_a_noisy_cell_does_not_hide_a_gross_bias_in_a_precise_one(bench):
    run = 'lambda cell, rng: {"estimate": rng.normal(0.5, cell["sd"]), "truth": 0}'
    words = bench.init(f'study = Study("s", grid(sd=[0.05, 10]), 20, 1, {run})').work().words()
    assert "is biased in 1 of 1 cell" in words


def test_cells_with_few_reps_or_none_are_counted_apart(bench):
    code = """
        def run(cell, rng):
            shifts = {"all": 5, "one": 5, "fair": 0} if cell["n"] == 1 else {"all": 5}
            estimates = {"one": None, "fair": None} | {m: rng.normal(s) for m, s in shifts.items()}
            return [{"method": m, "estimate": e, "truth": 0} for m, e in estimates.items()]

        study = Study("s", grid(n=[1, 2, 3]), 40, 1, run)
    """
    words = bench.init(code).work().words()
    assert re.search(
        r"one is biased in 1 of 1 cell, at worst [^,]+, with too few reps to tell in 2 more", words
    )
    assert "all is biased in 3 of 3 cells" in words
    assert "Monte Carlo error in fair (1 cell; too few reps to tell in 2 more)." in words


@pytest.mark.parametrize("reps", [3, 10, 25])
def test_few_reps_of_a_skewed_or_discrete_estimator_seldom_look_biased(reps):
    rng, alarms, shape = np.random.default_rng(1), 0, (6, reps)
    for _ in range(100):
        for errors in (rng.lognormal(size=shape) - np.exp(0.5), (rng.random(shape) < 0.1) - 0.1):
            bias = Summary(errors.mean(axis=1), errors.std(axis=1, ddof=1) / reps**0.5, np.full(6, reps))
            alarms += (
                off_target(bias, 0, are_shares=False).any()
                or is_off_on_average(bias, 0, are_shares=False)
                or between_levels(bias, np.arange(6) % 2).is_clear
            )
    assert alarms <= 2


@pytest.mark.parametrize(
    ("cells", "bias", "words"),
    [
        ('[{"a": a, "b": a % 2} for a in range(6)]', "a", "most on a (100%"),
        ('[{"a": a, "b": a // 3} for a in range(6)]', "a", "most on a (100%"),
        ('[{"a": a, "b": -a} for a in range(6)]', "a", "most on a or b, which change together"),
        ("grid(a=[-1, 1], b=[-1, 1])", "a / 2 + a * b", "partly on a (20%"),
    ],
)
def test_no_factor_takes_the_credit_for_another(bench, cells, bias, words):
    run = f'lambda cell, rng: {{"estimate": rng.normal((lambda a, b: {bias})(**cell), 0.01), "truth": 0}}'
    found = bench.init(f'study = Study("s", {cells}, 30, 1, {run})').work().words()
    assert f"That depends {words}" in found


def test_monte_carlo_error_is_not_put_down_to_the_factors_jointly():
    rng, joint = np.random.default_rng(3), []
    codes = dict(zip("abc", np.indices((3, 6, 9)).reshape(3, -1), strict=True))
    for _ in range(100):
        cells = Summary(rng.normal(codes["a"]), np.ones(162), np.full(162, 60))
        shares, _ = _shares(cells, codes, is_crossed=True)
        joint.append(1 - sum(shares.values()))
    assert np.sum(np.array(joint) > 0.01) <= 1


def test_rough_mcses_of_skewed_errors_do_not_pass_for_variation(bench):
    run = 'lambda cell, rng: {"estimate": rng.exponential(), "truth": 1}'
    words = bench.init(f'study = Study("s", grid(x=range(20), y=range(20)), 4, 1, {run})').work().words()
    assert "Bias. The cells have too few reps to tell" in words
    assert "None of these shows clear variation" in words


def test_a_thousand_cells_fit_in_150_lines_that_say_where_the_rest_is(bench):
    code = """
        def run(cell, rng):
            shifts = {"a": 0, "b": cell["x"] / 10, "c": 0}
            same = {"se": 1, "truth": 0, "k": 1}
            rows = [{"method": m, "estimate": rng.normal(s), **same} for m, s in shifts.items()]
            return rows if rng.random() < 0.9 else 1 / 0

        study = Study("s", grid(x=range(10), y=range(10), z=range(10)), 4, 1, run)
    """
    text = bench.init(code).work().report()
    assert len(text.splitlines()) <= 150
    words = " ".join(text.split())
    assert "b is biased on average" in words
    assert "depends most on x" in words
    assert "too few reps to tell for a, c." in words
    assert "`itcq table`" in words


def test_monte_carlo_error_alone_seldom_passes_for_a_finding():
    rng, reps, alarms = np.random.default_rng(1), 100, []
    counts, levels = np.full(60, reps), np.arange(60) % 3
    for _ in range(300):
        errors = rng.normal(size=(60, reps)) * (1 + 4 * levels[:, None])
        bias = Summary(errors.mean(axis=1), errors.std(axis=1, ddof=1) / reps**0.5, counts)
        hits = rng.binomial(counts, 0.95) / reps
        coverage = Summary(hits, np.sqrt(hits * (1 - hits) / reps), counts)
        alarms += [
            off_target(bias, 0, are_shares=False).any(),
            off_target(coverage, 0.95, are_shares=True).any(),
            between_levels(bias, levels).is_clear,
        ]
    assert sum(alarms) <= 4  # About 1 is expected.


def test_the_excess_is_right_on_average_where_error_is_most_of_the_variation():
    rng, levels = np.random.default_rng(2), np.repeat([0, 1, 2], [4, 10, 16])
    true, variances = np.array([0, 0.5, 1])[levels], np.array([4, 1, 0.25])[levels]
    mcses, reps = variances**0.5, np.full(30, 100)
    found = [between_levels(Summary(rng.normal(true, mcses), mcses, reps), levels) for _ in range(2000)]
    assert np.mean([each.amount for each in found]) == pytest.approx(30 * true.var(), rel=0.15)
    assert found[0].noise > 30 * true.var()


def test_levels_are_just_long_enough_to_tell_apart():
    assert level_labels([0.400477566597125, 0.6, 0.99995, 0.1 * 3]) == ["0.400", "0.6", "0.99995", "0.3"]
    assert level_labels([0.400477566597125, 0.4]) == ["0.4005", "0.4"]
    assert level_labels([(1 / 3, 2), True, "x", 1234567]) == ["[0.333,2]", "True", "x", "1234567"]


@given(st.lists(st.floats(allow_nan=False) | st.floats(0.4, 0.4 + 1e-15), unique=True))
def test_different_levels_never_share_a_label(levels):
    labels = level_labels(levels)
    assert len(set(labels)) == len(levels)
    assert list(map(float, labels)) == pytest.approx(levels, rel=0.006)


def test_figures_show_any_measure_in_the_order_asked_for(bench):
    folder = bench.folder / "figures"
    bench.init(STUDY).work().report(figures=folder, measures=["mse", "estimate"], loops=["p", "link"])
    kinds = [f"{kind}-{name}" for kind in ("nested-loop", "lollipop") for name in ("mse", "estimate")]
    assert {file.stem for file in folder.glob("*-slope.svg")} == {f"s-{k}-slope" for k in (*kinds, "factors")}
    drawing = (folder / "s-nested-loop-mse-slope.svg").read_text()
    assert drawing.index("p: 0.400, 0.401") < drawing.index("link: logit") < drawing.index("overlap: 0")
    for options, message in [
        ({"measures": ["bais"]}, "Did you mean 'bias'"),
        ({"loops": ["q"]}, "no factor"),
    ]:
        with pytest.raises(ItcqError, match=message):
            bench.report(**options)


def test_a_browser_sorts_filters_and_prints_the_full_table(bench, browser):
    rows = bench.init(STUDY).work().json()["tables"]["performance"]
    bench.report("html")
    browser.get((bench.folder / "report.html").as_uri())
    block = browser.find_element("xpath", "//div[p[contains(., 'Performance by cell')]]")

    def column(name, part=".view"):
        script = """
            const heading = [...arguments[0].querySelectorAll(arguments[1] + " th")]
                .find((each) => each.textContent === arguments[2]);
            const rows = [...heading.closest("table").tBodies[0].rows];
            return rows.map((row) => row.cells[heading.cellIndex].textContent);
        """
        return browser.execute_script(script, block, part, name)

    assert len(column("bias")) == 36
    for name, level in {"method": "naive", "estimand": "slope", "link": "-ve"}.items():
        block.find_element("xpath", f".//label[starts-with(., '{name}')]//option[. = '{level}']").click()
        rows = [row for row in rows if row[name] == level]
    assert block.find_element("tag name", "output").text == "6 of 36 rows"
    for descending in (False, True):
        block.find_element("xpath", ".//th/button[. = 'bias']").click()
        expected = sorted((row["bias"] for row in rows), reverse=descending)
        assert [float(entry.split()[0]) for entry in column("bias")] == pytest.approx(expected, abs=0.005)
    browser.print_page()
    assert column("bias", ".panels") == column("bias")
    assert not browser.get_log("browser")
