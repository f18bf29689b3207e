"""Every branch of the decision rules, and the tables and figures, on constructed results."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

from itcq import plots
from itcq.workers.sfw06 import design, estimates, study

FINDINGS = [
    *("primary", "falsifier", "factorization", "positive_control"),
    *("null_control", "default_comparator", "product_sufficiency"),
]
FIXED = design.PRIMARY[0]


def proportional(cell):
    return 1e-8 * cell["S"] * (cell["Q"] if cell["regression"] else 1)


def results(t_grad=proportional, G=lambda cell: 15, overhead=lambda cell: 2, noise=0.0, seed=0, pilot=False):
    """Results in which each cell has these true values. `overhead` is whole-fit CPU over t_grad x G."""
    rng = np.random.default_rng(seed)
    rows = []
    for cell in design.PILOT_CELLS if pilot else design.CELLS:
        for rep in range(design.PILOT_REPEATS if pilot else design.repeats(cell)):
            timing, mixing = np.exp(rng.normal(0, noise, 2))
            metrics = {"t_grad": t_grad(cell) * timing}
            if cell["experiment"] == "E2":
                cpu = 1000 * G(cell) * t_grad(cell) * overhead(cell) * timing
                metrics = {
                    "G": G(cell) * mixing,
                    "fit_cpu": cpu,
                    "ess_bulk": 1000 / mixing,
                    "rhat": 1 + rep / 100,
                }
            rows.append(cell | {"rep": rep, "load_average": rng.uniform(1, 3), "processor": "A"} | metrics)
    return pd.DataFrame(rows).assign(error=None)


def findings(frame):
    return {finding.id: finding for finding in study.decide(frame)}


def tables(frame):
    return {table.id: table.frame for table in study.tables(frame)}


def power(fixed, random):
    return lambda cell: cell["Q"] ** {"fixed": fixed, "random": random}[cell["effects"]]


def line(switch_point):
    return lambda cell: 1e-7 * (switch_point(cell) + cell["Q"])


def draw_all(frame):
    figures = study.figures(frame)
    with mpl.rc_context(plots.RC):
        for figure in figures:
            canvas = Figure(layout="none")
            figure.draw(canvas)
            canvas.savefig(io.BytesIO(), format="svg")
    return [figure.id for figure in figures]


@pytest.mark.parametrize(
    ("e_g", "e_G", "outcome"),
    [
        ((0.9, 0.8), (0, 0), "rows_bind"),
        ((0.7, 0.7), (0, 0), "rows_bind"),
        ((0.5, 0.5), (0.25, 0.25), "rows_bind"),
        ((0.3, 0.1), (0, 0), "refuted"),
        ((0.9, 0.9), (-0.7, -0.7), "refuted"),
        ((0.69, 0.9), (0, 0), "mixed"),
        ((0.9, 0.9), (0, -0.3), "mixed"),
        ((0.1, 0.31), (0, 0), "mixed"),
        ((0.9, 0.1), (0, 0), "mixed"),
        ((0.5, 0.5), (0, 0), "mixed"),
    ],
)
def test_the_verdict_needs_both_kinds_of_effects_to_agree(e_g, e_G, outcome):
    primary = study.decide(results(power(*e_g), power(*e_G)))[0]
    assert (primary.id, primary.outcome) == ("primary", outcome)
    checks = {check.id: check.value for check in primary.checks}
    assert [checks["e_C_fixed"].estimate, checks["e_C_random"].estimate] == pytest.approx(np.add(e_g, e_G))
    assert checks["e_C_fixed"].n == 25 + 9
    assert "itcq's Stan program" in primary.text


@pytest.mark.parametrize(
    ("e_G", "outcome"),
    [((-0.19, 0.3), "not_triggered"), ((-0.21, 0), "triggered"), ((0, -0.21), "triggered")],
)
def test_either_kind_of_effects_can_trigger_the_falsifier(e_G, outcome):
    assert findings(results(G=power(*e_G)))["falsifier"].outcome == outcome


@pytest.mark.parametrize(
    ("gap", "outcome"), [((0.19, -0.19), "passed"), ((0.21, 0), "failed"), ((0, -0.21), "failed")]
)
def test_a_failed_factorization_is_reported_and_leaves_the_verdict_alone(gap, outcome):
    found = findings(results(G=power(0.1, -0.1), overhead=power(*gap)))
    assert (found["factorization"].outcome, found["factorization"].control) == (outcome, True)
    assert [check.value.estimate for check in found["factorization"].checks] == pytest.approx(gap)
    assert found["primary"].outcome == "rows_bind"


@pytest.mark.parametrize(("e_g", "outcome"), [(0.86, "passed"), (0.84, "failed")])
def test_a_failed_positive_control_flags_the_switch_points(e_g, outcome):
    def t_grad(cell):  # Flat, except in the control's own cells.
        return max(cell["Q"], 128) ** e_g if design.describe(cell) == "mspline fixed S=16 p=5" else 1

    frame = results(t_grad)
    found = findings(frame)
    assert found["positive_control"].outcome == outcome
    flags = [
        "the linear cost model is wrong" in found["positive_control"].text,
        bool(found["default_comparator"].caveats),
        any("positive control rejected" in table.caption for table in study.tables(frame)),
        any("positive control rejected" in figure.caption for figure in study.figures(frame)),
    ]
    assert flags == [outcome == "failed"] * 4


@pytest.mark.parametrize(
    ("ratio", "outcome"),
    [(0.79, "failed"), (0.81, "passed"), (1.24, "passed"), (1.26, "failed"), (16, "failed")],
)
def test_the_null_control_has_a_band(ratio, outcome):
    null = findings(results(lambda cell: ratio if not cell["regression"] and cell["Q"] == 512 else 1))[
        "null_control"
    ]
    assert (null.outcome, null.checks[0].value.estimate) == (outcome, pytest.approx(ratio))
    assert ("something other than the model" in null.text) == (outcome == "failed")


@pytest.mark.parametrize(
    ("at_S4", "at_S16", "outcome"), [(200, 65, "all"), (65, 63, "some"), (63, -5, "none")]
)
def test_the_comparator_names_the_configurations_that_switch_beyond_the_default(at_S4, at_S16, outcome):
    frame = results(line(lambda cell: at_S4 if cell["S"] == 4 else at_S16))
    comparator = findings(frame)["default_comparator"]
    assert (comparator.outcome, len(comparator.checks)) == (outcome, 8)
    assert ("binomial random S=4 p=5" in comparator.text) == (at_S4 > 64)
    assert ("binomial fixed S=16 p=2" in comparator.text) == (at_S16 > 64)
    table = tables(frame)["switch_points"]
    np.testing.assert_allclose(table.switch_point, np.where(table.S == 4, at_S4, at_S16))


def test_a_cost_that_falls_with_Q_has_no_switch_point_and_integration_never_dominates():
    frame = results(lambda cell: 1e-7 * (1000 - cell["Q"]))
    assert tables(frame)["switch_points"].switch_point.isna().all()
    assert findings(frame)["default_comparator"].outcome == "all"


@pytest.mark.parametrize(
    ("penalty", "outcome", "passed"),
    [((1.24, 0.81), "all", 24), ((1, 1.26), "some", 12), ((0.79, 4), "none", 0)],
)
def test_product_sufficiency_compares_cells_with_equal_rows(penalty, outcome, passed):
    def t_grad(cell):
        return proportional(cell) * (penalty[cell["outcome"] == "mspline"] if cell["S"] == 4 else 1)

    product = findings(results(t_grad))["product_sufficiency"]
    assert (product.outcome, sum(check.passed for check in product.checks)) == (outcome, passed)
    assert len({check.id for check in product.checks}) == 24
    assert product.checks[0].value.estimate == pytest.approx(penalty[0])


def test_the_verdict_says_where_the_refuting_sentence_holds_at_the_default():
    assert findings(results())["primary"].caveats == []
    frame = results(line(lambda cell: 100 if cell["S"] == 4 else 40))
    [caveat] = findings(frame)["primary"].caveats
    assert "in 4 of the 8 binomial configurations" in caveat
    assert ("random S=4 p=5" in caveat, "S=16" in caveat) == (True, False)
    assert findings(frame[frame.rep < 3])["primary"].caveats == []


def test_the_verdict_has_a_caveat_when_tasks_ran_on_different_processors():
    frame = results()
    frame.loc[:9, "processor"] = "Apple M2"
    [caveat] = findings(frame)["primary"].caveats
    assert "not comparable" in caveat
    assert "424 on A; 10 on Apple M2" in caveat


def test_a_fit_that_mixed_poorly_is_kept_and_named_beside_the_verdict():
    frame = results()
    frame.loc[frame.rhat.first_valid_index(), "rhat"] = 1.09
    primary = findings(frame)["primary"]
    assert (primary.outcome, primary.checks[0].value.n) == ("rows_bind", 34)
    assert "in 1 of the 18 fits" in primary.caveats[0]


def test_each_check_names_exactly_the_cells_that_it_used():
    for finding in study.decide(results(noise=0.05)):
        for check in finding.checks:
            assert check.value.n == sum(design.repeats(cell) for cell in design.CELLS if check.covers(cell))


def test_fits_are_least_squares_over_the_repeats_even_when_some_are_missing():
    rows = estimates.finished(results(line(lambda cell: 50), noise=0.1).sample(frac=0.7, random_state=1))
    timings = estimates.select(rows, estimates.cells_of("E1", FIXED))
    assert timings.Q.value_counts().nunique() > 1
    expected = stats.linregress(np.log(timings.Q), np.log(timings.t_grad)).slope
    assert estimates.slope(rows, "t_grad", FIXED).estimate == pytest.approx(expected)
    c, a = np.polyfit(timings.Q, 1e6 * timings.t_grad, 1, w=1 / timings.groupby("Q").t_grad.transform("mean"))
    assert [value.estimate for value in estimates.cost_line(rows, FIXED)] == pytest.approx(
        [a, c, a / c, a - 64 * c]
    )


def test_mcses_match_the_spread_over_repeated_studies_and_ignore_curvature():
    truth = estimates.finished(estimates.select(results(line(lambda cell: 50)), FIXED))
    assert estimates.slope(truth, "t_grad", FIXED).mcse == pytest.approx(0, abs=1e-12)
    rng = np.random.default_rng(1)
    draws = []
    for _ in range(100):
        timing, mixing = np.exp(rng.normal(0, [[0.05], [0.15]], (2, len(truth))))
        noisy = truth.assign(t_grad=truth.t_grad * timing, fit_cpu=truth.fit_cpu * timing)
        rows = estimates.finished(noisy.assign(G=truth.G * mixing, ess_bulk=truth.ess_bulk / mixing))
        ratio = estimates.ratio(rows.t_grad[rows.Q == 64], rows.t_grad[rows.Q == 32])
        draws.append([*estimates.elasticities(rows, FIXED), *estimates.cost_line(rows, FIXED), ratio])
    estimate, mcse, _ = np.moveaxis(draws, 2, 0)
    np.testing.assert_allclose(np.sqrt((mcse**2).mean(axis=0)), estimate.std(axis=0, ddof=1), rtol=0.25)


def test_tables_give_cpu_hours_and_the_effect_of_load():
    frame = results(lambda cell: 0.0036, G=lambda cell: 20)
    made = tables(frame)
    assert {name: len(table) for name, table in made.items()} == {
        "elasticities": 3,
        "switch_points": 16,
        "e2_cells": 8,
        "e1_cells": 82,
        "load": 1,
    }
    np.testing.assert_allclose(made["e1_cells"].t_grad_us, 3600)
    np.testing.assert_allclose(
        made["e2_cells"][["cpu_hours", "whole_fit_cpu_hours", "rhat"]], [[0.02, 0.04, 1.02]] * 8
    )
    load = 1.0 + frame.rep
    loaded = frame.assign(load_average=load, t_grad=frame.t_grad * np.exp(0.03 * load))
    [summary] = tables(loaded)["load"].to_dict("records")
    assert (summary["lowest"], summary["highest"], summary["residual_slope"]) == pytest.approx((1, 5, 0.03))
    load = np.random.default_rng(1).uniform(0, 9, len(frame))  # Now cells differ in their mean load too.
    loaded = frame.assign(load_average=load, t_grad=frame.t_grad * np.exp(0.03 * load))
    assert tables(loaded)["load"].residual_slope[0] == pytest.approx(0.03)


def test_a_whole_study_has_three_figures():
    assert draw_all(results(line(lambda cell: 800 / cell["S"]), noise=0.05)) == [
        "elasticity",
        "scaling_map",
        "load",
    ]


def test_the_pilot_reaches_the_verdict_and_every_control():
    frame = results(noise=0.02, pilot=True)
    found = findings(frame)
    assert [name for name in FINDINGS if found[name].outcome == "undetermined"] == FINDINGS[-2:]
    assert all(check.value.mcse > 0 for finding in found.values() for check in finding.checks)
    assert all(finding.checks for finding in found.values())
    assert len(draw_all(frame)) == 3


def test_a_slope_is_not_taken_over_a_shorter_range_when_an_end_cell_failed():
    frame = results()
    frame.loc[(frame.experiment == "E2") & (frame.Q == 512) & (frame.effects == "random"), "error"] = (
        "Timeout"
    )
    found = findings(frame)
    assert [name for name in FINDINGS if found[name].outcome == "undetermined"] == FINDINGS[:3]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(),
        results().iloc[:0],
        pd.DataFrame(design.CELLS).assign(error="RuntimeError", load_average=1.0),
        pd.DataFrame(design.CELLS).assign(error="RuntimeError", t_grad=None),
    ],
    ids=["no columns", "no rows", "all failed", "null metrics"],
)
def test_nothing_is_claimed_without_results(frame):
    assert [(finding.id, finding.outcome) for finding in study.decide(frame)] == [
        (name, "undetermined") for name in FINDINGS
    ]
    assert (study.tables(frame), study.figures(frame)) == ([], [])


@pytest.mark.filterwarnings("error")
@settings(max_examples=6)
@given(st.sampled_from([1, 3, 30, 150]), st.integers(0, 1000))
def test_any_part_of_a_study_can_be_reported(tasks, seed):
    frame = results(noise=0.1).sample(tasks, random_state=seed).dropna(axis="columns", how="all")
    for finding in study.decide(frame):
        assert "nan" not in finding.text
        assert all(np.isfinite(check.value.estimate) for check in finding.checks)
    assert tables(frame)["load"].tasks[0] == tasks
    if tasks < 30:
        draw_all(frame)


def test_the_mcse_of_e_c_has_the_degrees_of_freedom_of_the_few_fits_and_not_of_the_timings():
    frame = results(noise=0.001)
    fits = frame["G"].notna()
    frame.loc[fits, "G"] *= np.exp(np.random.default_rng(0).normal(0, 0.7, fits.sum()))
    for check in findings(frame)["primary"].checks:
        assert check.value.n > 30
        assert 2 <= check.value.df <= 6
