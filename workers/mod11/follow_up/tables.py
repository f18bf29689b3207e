"""The follow-up's tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from itcq import Table

from ..measures import Measures
from ..tables import row_of, table_of
from .design import CELLS, TARGETS, TEMPERED_RATES, at_rate

if TYPE_CHECKING:
    import pandas as pd


def by_target(results: pd.DataFrame) -> dict[str, list[Measures]]:
    """Return each estimand's measures, cell by cell."""
    keys = [*CELLS[0], "estimand"]
    # Splitting the rows once is much quicker than a search of them all for each cell.
    rows = dict(iter(results.reindex(columns=[*{*results, *keys}]).groupby(keys)))
    return {
        name: [
            Measures(rows.get((*cell.values(), name), results[:0]), cell | {"estimand": name})
            for cell in CELLS
        ]
        for name in TARGETS
    }


def make_tables(results: pd.DataFrame) -> list[Table]:
    """Return the tables `cells`, `recovery` and `tempering`, with a row wherever there is a result."""
    targets = by_target(results)
    everywhere = [measures for pair in zip(*targets.values(), strict=True) for measures in pair]
    return [
        table_of(
            "cells",
            [_comparison(measures) for measures in everywhere],
            "The untempered models compared. gain: log score of the DP less random effects. coverage and "
            "re_coverage: of their 95% predictions. R: prior dependence, the same for both targets. t_gap: "
            "log score of t less the DP.",
        ),
        table_of(
            "recovery",
            [_recovery(measures) for measures in targets["outside"]],
            "The untempered DP's recovery of the true partition. rand: the share of pairs of studies that it "
            "gets right, beside that for the prior alone and for chance. adjusted: 0 at chance and 1 at the "
            "truth, in the reps with more than one true cluster. clusters and true_clusters: how many the "
            "studies occupy.",
        ),
        table_of(
            "tempering",
            [_tempering(measures, eta) for measures in everywhere for eta in TEMPERED_RATES],
            "Each tempered DP, beside random effects (re) at the same learning rate. gain, coverage and "
            "adjusted: the DP's, as above. shift: the median move of the mean target contrast, in untempered "
            "SDs. se_ratio: the median of tempered over untempered.",
        ),
    ]


def _comparison(measures: Measures) -> dict[str, Any]:
    return row_of(
        measures.cell,
        gain=measures.gain(),
        coverage=measures.coverage("dp"),
        R=measures.prior_dependence(),
        re_coverage=measures.coverage("re"),
        t_gap=measures.t_gap(),
    )


def _recovery(measures: Measures) -> dict[str, Any]:
    return row_of(
        {name: measures.cell[name] for name in CELLS[0]},
        rand=measures.mean("rand", "dp"),
        prior=measures.mean("rand_prior", "dp"),
        chance=measures.mean("rand_chance", "dp"),
        adjusted=measures.mean("adjusted_rand", "dp"),
        clusters=measures.mean("clusters", "dp"),
        true_clusters=measures.mean("true_clusters", "dp"),
    )


def _tempering(measures: Measures, eta: float) -> dict[str, Any]:
    dp, re = at_rate("dp", eta), at_rate("re", eta)
    return row_of(
        {**measures.cell, "method": dp},
        gain=measures.difference("log_score", dp, re),
        coverage=measures.coverage(dp),
        re_shift=measures.shift("re", re),
        dp_shift=measures.shift("dp", dp),
        re_se_ratio=measures.tempered_ratio("se", "re", re),
        dp_se_ratio=measures.tempered_ratio("se", "dp", dp),
        adjusted=measures.mean("adjusted_rand", dp),
    )
