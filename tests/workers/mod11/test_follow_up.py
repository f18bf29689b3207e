"""The follow-up as a study: its design, its registered code, and its report."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from itcq.runtime.loading import describe
from itcq.workers import mod11
from itcq.workers.mod11.extended import study

CELL = {"centres": 2, "D": 0.9, "J": 6, "ipd": "one"}

# The real claims, tables and figures, on rows that are quick to make. Coverage is nominal only at J = 6.
CONSTRUCTED = """
import dataclasses
from itcq.workers.mod11.extended import study as real

def run(cell, rng):
    clear, small = cell["centres"] == 2 and cell["D"] == 0.9, rng.normal(0, 1e-3, 2)
    own = {"dp": {"log_score": 0.3 * clear + small[0]}, "dp_high": {"scaled_co_clustering": 0}}
    own["dp_low"] = {"scaled_co_clustering": (0.3 if clear and cell["J"] == %d else 0.9) + small[1]}
    return [
        {"method": method, "estimand": estimand, "log_score": 0, "split": True, "adjusted_rand": 0.2}
        | {"covered": 0.95 if cell["J"] == 6 and estimand == "inside" else 1} | own.get(method, {})
        for method in real.methods
        for estimand in ("inside", "outside")
    ]

study = dataclasses.replace(real, name="made", repeats=3, run=run, prepare=None)
"""


def test_the_design_is_the_one_that_was_registered():
    design = study.design()
    assert (design.seed, len(design.cells), design.tasks) == (20270105, 20, 20_000)
    structures = {(cell["centres"], cell["D"]) for cell in study.cells}
    assert structures == {(1, 0), (2, 0.3), (2, 0.9), (3, 0.3), (3, 0.9)}
    assert [check.rule for check in study.claims[0].checks] == [
        ">= 0.05 by 3.23 MCSE",
        "0.93 to 0.97",
        "<= 0.5 by 3.23 MCSE",
    ]


def test_the_follow_up_registers_the_samplers_and_the_registered_study_none_of_its_files():
    registered, own = (describe(name, pilot=False).code.files for name in ("mod11", "mod11-extended"))
    assert not [name for name in registered if name.startswith(("extended", "follow_up"))]
    assert {"dirichlet.py", "partition.py", "heavy_tailed.py", "random_effects.py"} <= own.keys()


def test_the_authors_limits_are_told_apart_from_the_departures():
    for limit in "ML-NMR", "horseshoe", "diagnostics":
        assert limit in mod11.study.protocol.design
        assert limit in study.protocol.design
        assert limit not in "".join(mod11.study.departures)


@pytest.mark.parametrize(("studies", "outcome", "met"), [(6, "holds", 2), (12, "fails", 0)])
def test_gain_coverage_and_r_must_be_met_in_one_cell_and_for_one_target(itcq, studies, outcome, met):
    said = itcq("run", itcq.write("made.py", CONSTRUCTED % studies), "-j", 1, "--format", "json").stdout
    [report] = json.loads(said)["studies"]
    verdict = report["findings"][0]
    assert (verdict["outcome"], verdict["any_cell"]["total"], report["errors"]) == (outcome, 40, {})
    assert sorted(verdict["any_cell"]["met"]) == [
        f"centres = 2, D = 0.9, J = 6, ipd = {ipd}; inside" for ipd in ("half", "one")[:met]
    ]


@pytest.fixture(scope="module")
def results():
    """Real fits of one cell."""
    rows = [
        {"task_id": rep, **CELL, "rep": rep, **row, "error": None}
        for rep in range(8)
        for row in study.run(CELL, np.random.default_rng(rep))
    ]
    return pd.DataFrame(rows).astype({"adjusted_rand": float})


def drawn(results):
    canvases = {figure.id: (figure, Figure()) for figure in study.figures(results)}
    for figure, canvas in canvases.values():
        figure.draw(canvas)
    return {id: canvas for id, (_, canvas) in canvases.items()}


def test_the_tables_and_figures_show_what_plain_pandas_finds(results):
    means = results.groupby(["estimand", "method"]).mean(numeric_only=True).loc["inside"]
    tables = {table.id: table.frame for table in study.tables(results)}
    assert {id: len(frame) for id, frame in tables.items()} == {"cells": 2, "recovery": 1, "tempering": 4}
    cell, recovery, tempered = (frame.iloc[0] for frame in tables.values())
    scaled, score = means.scaled_co_clustering, means.log_score
    expected = [score.dp - score.re, means.covered.dp, scaled.dp_low - scaled.dp_high]
    assert [cell.gain, cell.coverage, cell.R] == pytest.approx(expected)
    assert [recovery.rand, recovery.adjusted] == pytest.approx([means.rand.dp, means.adjusted_rand.dp])
    wide = results.query("estimand == 'inside'").pivot(index="rep", columns="method")
    shift = ((wide.estimate["re_0.75"] - wide.estimate.re).abs() / wide.se.re).median()
    assert [tempered.gain, tempered.re_shift] == pytest.approx([score["dp_0.75"] - score["re_0.75"], shift])

    row = study.cells.index(CELL)
    panels = drawn(results)["three_conditions"].axes
    assert [ax.containers[0].lines[0].get_xdata()[row] for ax in panels] == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_without_results_the_tables_are_empty_and_the_figures_blank(results):
    failed = results[["task_id", *CELL, "rep"]].drop_duplicates().assign(method=None, error="Killed")
    assert [len(table.frame) for table in study.tables(failed)] == [0, 0, 0]
    for canvas in drawn(failed).values():
        canvas.savefig(io.BytesIO(), format="svg")
