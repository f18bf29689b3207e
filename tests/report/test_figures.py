"""What the figures draw is what the tables say."""

import matplotlib.figure
import numpy as np
import pytest

from itcq import plots
from itcq.analysis.analysis import analyse
from itcq.report.figures.performance import performance_figures
from itcq.store.stored_study import read_study

# Cells are listed out of order. Each method's bias is a code for its cell and itself.
CODED = """
def run(cell, rng):
    code = 100 * cell["a"] + cell["b"]
    return [{"method": f"m{k}", "estimate": code + k / 10, "truth": 0} for k in range(METHODS)]

study = Study("s", grid(a=range(A, 0, -1), b=range(B, 0, -1), same="x"), 2, 1, run)
"""


def figures(bench, code):
    record = read_study(bench.init(code).work().db, "s")
    analysis = analyse(record, "unused", figures=True, target_mcse=0.01)
    return {figure.id: figure for figure in performance_figures(analysis)}, analysis.performance.table.frame


def axes(figure):
    with matplotlib.rc_context(plots.RC):
        canvas = matplotlib.figure.Figure()
        figure.draw(canvas)
    return canvas.axes


def test_200_cells_of_6_methods_are_all_drawn_in_nested_order(bench):
    drawn, _ = figures(bench, "A, B, METHODS = 5, 40, 6" + CODED)
    codes = np.array([100 * a + b for a in range(1, 6) for b in range(1, 41)])
    *panels, loops = axes(drawn["nested-loop-bias"])
    for k, ax in enumerate(panels):
        assert ax.get_title("left") == f"m{k}"
        np.testing.assert_allclose(ax.patches[-1].get_data().values, codes + k / 10)
    assert [text.get_text() for text in loops.texts] == ["a: 1, 2, 3, 4, 5", "b: 1, 2, 3, …, 40 (40 levels)"]

    assert [name for name in drawn if "lollipop" in name] == [f"lollipop-bias-{page}" for page in range(1, 6)]
    labels, *panels = axes(drawn["lollipop-bias-3"])
    assert [text.get_text() for text in labels.texts] == ["a", "3", "b", *map(str, range(1, 41))]
    for k, ax in enumerate(panels):
        np.testing.assert_allclose(ax.lines[0].get_xdata().astype(float), codes[80:120] + k / 10)


def test_beyond_200_cells_the_lollipop_shows_the_worst_and_says_so(bench):
    drawn, _ = figures(bench, "A, B, METHODS = 5, 50, 1" + CODED)
    assert "50 cells of 250" in drawn["lollipop-bias"].caption
    assert list(axes(drawn["lollipop-bias"])[1].lines[0].get_xdata()) == list(range(501, 551))


def test_many_methods_are_spread_over_pages(bench):
    drawn, _ = figures(bench, "A, B, METHODS = 1, 1, 10" + CODED)
    titles = [ax.get_title() for figure in drawn.values() for ax in axes(figure)[1:]]
    assert titles == [f"m{k}" for k in range(10)]


def test_a_zip_plots_dark_lines_are_the_intervals_that_miss(bench):
    code = """
        def run(cell, rng):
            truth = rng.normal(10, 5)
            estimate = truth + rng.normal()
            return {"estimate": estimate, "lower": estimate - 0.5, "upper": estimate + 2, "truth": truth}

        study = Study("s", [{}], 100, 1, run)
    """
    drawn, table = figures(bench, code)
    covering, missing = (line.get_xydata().reshape(-1, 3, 2) for line in axes(drawn["zip"])[0].lines[:2])
    assert len(covering) / 100 == table.coverage[0] == pytest.approx(1 - len(missing) / 100)
    assert (covering[:, 0, 0] * covering[:, 1, 0] <= 0).all()
    assert covering[:, 0, 1].max() < missing[:, 0, 1].min()


def test_each_estimand_has_its_own_figures_at_the_studys_level(bench):
    code = """
        def run(cell, rng):
            biases = {"x": cell["n"], "y": -cell["n"]}
            return [{"estimand": name, "estimate": b, "se": 1, "truth": 0} for name, b in biases.items()]

        study = Study("s", grid(n=[1.5, 1.8]), 2, 1, run, level=0.9)
    """
    drawn, table = figures(bench, code)
    assert list(table.coverage) == [1, 1, 0, 0]
    for name, sign in {"x": 1, "y": -1}.items():
        assert list(axes(drawn[f"lollipop-bias-{name}"])[1].lines[0].get_xdata()) == [1.5 * sign, 1.8 * sign]
        assert f"Estimand: {name}." in drawn[f"zip-{name}"].caption
    assert "dashed line, 90%" in drawn["zip-x"].caption
    assert list(axes(drawn["nested-loop-coverage-x"])[0].lines[-1].get_ydata()) == [0.9, 0.9]


def test_wild_estimates_are_marked_and_do_not_set_the_scale(bench):
    code = """
        def run(cell, rng):
            size = 1e6 if cell["rare"] and rng.random() < 0.1 else 1
            return {"estimate": size - 1 + rng.normal(), "se": size, "truth": 0}

        study = Study("s", grid(rare=[False, True]), 100, 1, run)
    """
    drawn, table = figures(bench, code)
    assert table.bias[1] > 1e4
    lollipop, nested_loop = axes(drawn["lollipop-bias"])[1], axes(drawn["nested-loop-bias"])[0]
    assert max(lollipop.get_xlim()[1], nested_loop.get_ylim()[1]) < 1
    for ax, arrowhead in ((lollipop, ">"), (nested_loop, "^")):
        [line] = [line for line in ax.lines if line.get_marker() == arrowhead]
        assert np.isfinite(line.get_xydata()).all(axis=1).sum() == 1
    assert all(ax.get_xlim()[1] < 10 for ax in axes(drawn["zip"]))


def test_a_dense_figure_of_the_studys_own_stays_small(bench):
    code = """
        def draw(figure):
            figure.subplots().scatter(*np.random.default_rng(1).normal(size=(2, 50_000)))

        study = Study("s", [{}], 1, 1, lambda c, rng: {"x": 1}, figures=lambda r: [Figure("dense", draw)])
    """
    page = bench.init(code).work().report("html")
    assert "<image" in page
    assert len(page) < 500_000


def test_series_differ_without_their_colour_and_intervals_are_95_percent():
    assert len({(plots.marker(index), plots.linestyle(index)) for index in range(24)}) == 24
    ax = matplotlib.figure.Figure().subplots()
    plots.intervals(ax, ["a"], [1.0], [0.5])
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 1], [0.02, 1.98], atol=1e-4)
