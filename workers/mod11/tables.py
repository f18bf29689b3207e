"""The report's tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from itcq import Table
from itcq.stats import Estimate

from .data import MEAN_CONTRAST
from .design import CELLS, TEMPERED
from .measures import HIGH, LOW, Measures
from .methods import METHODS

if TYPE_CHECKING:
    import pandas as pd


def make_tables(results: pd.DataFrame) -> list[Table]:
    """Return the tables `cells`, `methods` and `tempering`, with a row wherever there is a result."""
    found = results.reindex(columns=list(CELLS[0])).drop_duplicates().to_dict("records")
    others = [{str(name): level for name, level in cell.items()} for cell in found if cell not in CELLS]
    cells = [Measures(results, cell) for cell in (*CELLS, *others)]
    return [
        table_of(
            "cells",
            [_comparison(measures) for measures in cells],
            "The models compared. gain: log score of the DP less random effects. t_gap: t less the DP. "
            f"R: the change in co-clustering from concentration {LOW:g} to {HIGH:g}, over the prior's own "
            "change. R_clusters: the same for the number of clusters, which no rule uses.",
        ),
        table_of(
            "methods",
            [_performance(measures, method) for measures in cells for method in METHODS],
            "Each fit. coverage, width and log_score are of the 95% prediction of the target's own contrast. "
            f"bias and mean_coverage are of the mean target contrast, {MEAN_CONTRAST}, and no rule uses "
            "them.",
        ),
        table_of(
            "tempering",
            [_tempering(measures, method) for measures in cells for method in ("re", "dp")],
            f"What tempering at {TEMPERED} changes. shift: the median move of the mean target contrast, in "
            "untempered SDs. se_ratio and tau_ratio: medians of tempered over untempered; a flat model's "
            f"se_ratio is {TEMPERED**-0.5:.3f}. ipd_share: the mean share of the interaction's posterior "
            "precision that comes from IPD. clusters_change: the mean change in occupied clusters.",
        ),
    ]


def _comparison(measures: Measures) -> dict[str, Any]:
    return row_of(
        measures.cell,
        gain=measures.gain(),
        t_gap=measures.t_gap(),
        R=measures.prior_dependence(),
        R_clusters=measures.prior_dependence_of_clusters(),
    )


def _performance(measures: Measures, method: str) -> dict[str, Any]:
    return row_of(
        {**measures.cell, "method": method},
        coverage=measures.coverage(method),
        width=measures.width(method),
        log_score=measures.mean("log_score", method),
        bias=measures.bias(method),
        mean_coverage=measures.mean_coverage(method),
    )


def _tempering(measures: Measures, method: str) -> dict[str, Any]:
    tempered = f"{method}_tempered"
    return row_of(
        {**measures.cell, "method": method},
        shift=measures.shift(method, tempered),
        se_ratio=measures.tempered_ratio("se", method, tempered),
        tau_ratio=measures.tempered_ratio("tau", method, tempered),
        ipd_share=measures.mean("ipd_share", method),
        ipd_share_tempered=measures.mean("ipd_share", tempered),
        clusters_change=measures.difference("clusters", tempered, method),
    )


def row_of(keys: Mapping[str, Any], **estimates: Estimate) -> dict[str, Any]:
    """Return a table's row, with each estimate's MCSE and reps."""
    row = {**keys, "n_reps": max(value.n for value in estimates.values())}
    for name, value in estimates.items():
        row |= {name: value.estimate, f"{name}_mcse": value.mcse, f"{name}_n": value.n}
    return row


def table_of(id: str, rows: list[dict[str, Any]], caption: str) -> Table:
    """Return a table of the rows that have a result."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    return Table(id, frame[frame["n_reps"] > 0].reset_index(drop=True), caption)
