"""The tables and figures, on constructed, partial and missing results."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from itcq import plots
from itcq.workers.mod11 import study

KEYS = ["heterogeneity", "J", "ipd", "rep", "method", "error"]
PRIMARY = {"heterogeneity": "small", "J": 6, "ipd": "one"}


def tables(results):
    return {table.id: table.frame for table in study.tables(results)}


def row(frame, **keys):
    (found,) = [each for each in frame.to_dict("records") if keys.items() <= each.items()]
    return found


def has(found, **expected):
    return {name: found[name] for name in expected} == pytest.approx(expected, nan_ok=True)


def drawn(results):
    canvases = {}
    with mpl.rc_context(plots.RC):
        for figure in study.figures(results):
            figure.draw(canvases.setdefault(figure.id, Figure()))
            canvases[figure.id].savefig(io.BytesIO(), format="svg")
    return canvases


def test_the_tables_hold_each_measure_with_its_mcse(construct):
    found = tables(
        construct(PRIMARY, gain=0.2, t_gap=-0.1, ratio=0.6, coverage={"t": 0.9}, mean_coverage=0.8)
    )
    assert {name: len(frame) for name, frame in found.items()} == {
        "cells": 12,
        "methods": 84,
        "tempering": 24,
    }
    for frame in found.values():
        assert all(f"{name}_mcse" in frame for name in frame.select_dtypes(float) if "_mcse" not in name)

    # Under the prior, six studies fill 1.57848 clusters at concentration 0.3, and 3.65357 at 3.
    cell = row(found["cells"], **PRIMARY)
    assert has(cell, n_reps=100, gain=0.2, gain_mcse=0.1 / np.sqrt(99), t_gap=-0.1, R=0.6)
    assert cell["R_clusters"] == pytest.approx(1 / (3.65357 - 1.57848), rel=1e-4)
    t = row(found["methods"], **PRIMARY, method="t")
    assert has(t, coverage=0.9, coverage_mcse=0.03, width=1.95, bias=2.0, mean_coverage=0.8)
    assert has(t, log_score=np.sin(np.arange(100)).mean() + 0.1)
    re, dp = (row(found["tempering"], **PRIMARY, method=method) for method in ("re", "dp"))
    assert has(re, shift=0.2, se_ratio=1.3, tau_ratio=0.75, ipd_share=0.8, ipd_share_tempered=0.7)
    assert has(dp, shift=0.05, se_ratio=1.2, clusters_change=-0.25, tau_ratio=np.nan)


def test_the_figures_plot_each_cell_in_its_place(construct):
    canvases = drawn(construct(PRIMARY, gain=0.7, shift=0.4, ratio=1.0))
    place = study.cells.index(PRIMARY)

    def points(ax):
        return ax.containers[0].lines[0].get_xdata().astype(float)

    gain = canvases["gain_and_coverage"].axes[0]
    assert "primary" in gain.get_yticklabels()[place].get_text()
    assert points(gain) == pytest.approx(np.where(np.arange(12) == place, 0.7, 0.1))
    assert points(canvases["tempering"].axes[0]) == pytest.approx(np.where(np.arange(12) == place, 0.4, 0.2))
    lines = {line.get_label(): line.get_ydata() for line in canvases["co_clustering"].axes[0].lines}
    assert lines["Three, 0.3 apart"] == pytest.approx([1 / 1.3, 0.5, 0.25])
    assert [lines["Prior"][0], lines["Prior"][-1]] == pytest.approx([1 / 1.3, 0.25])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda results: pd.DataFrame(),
        lambda results: results[KEYS][:0],
        lambda results: results[KEYS].assign(error="ValueError"),
        lambda results: results[KEYS].assign(error="Killed", method=None).drop_duplicates(),
    ],
    ids=["no columns", "no rows", "every method failed", "every task failed"],
)
def test_without_results_nothing_is_claimed(construct, spoil):
    results = spoil(construct())
    outcomes = {found.id: found.outcome for found in study.decide(results)}
    assert outcomes.pop("flat_tempering") == "passed"  # It needs no task.
    assert set(outcomes.values()) == {"undetermined"}
    assert [len(frame) for frame in tables(results).values()] == [0, 0, 0]
    assert len(drawn(results)) == 3


@pytest.mark.filterwarnings("error")
def test_one_rep_of_some_cells_and_methods_is_shown_for_what_it_is(construct):
    results = construct().query("rep == 0 and J == 6 and method in ['re', 't']").dropna(axis=1, how="all")
    found = tables(results)
    assert {name: len(frame) for name, frame in found.items()} == {"cells": 0, "methods": 12, "tempering": 6}
    assert has(row(found["methods"], **PRIMARY, method="t"), n_reps=1, coverage=1, coverage_mcse=np.nan)
    assert len(drawn(results)) == 3


def test_a_cell_outside_the_registered_design_is_in_the_tables():
    cell = PRIMARY | {"J": 24}
    results = pd.DataFrame(
        [
            cell | {"rep": rep, "method": m, "log_score": rep * (m == "dp")}
            for rep in (1, 2)
            for m in ("dp", "re")
        ]
    )
    assert row(tables(results)["cells"], J=24)["gain"] == 1.5
