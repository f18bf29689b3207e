"""The performance measures of one cell, shared by the findings, the tables and the figures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from itcq import stats
from itcq.stats import Estimate

from .data import Floats
from .design import CONCENTRATION

if TYPE_CHECKING:
    import pandas as pd

LOW, HIGH = CONCENTRATION["dp_low"], CONCENTRATION["dp_high"]


def prior_co_clustering(a: float) -> float:
    """Return the prior probability that two studies share a cluster."""
    return 1 / (1 + a)


PRIOR_FALL = prior_co_clustering(LOW) - prior_co_clustering(HIGH)


def prior_clusters(a: float, studies: int) -> float:
    """Return the prior mean number of occupied clusters."""
    return sum(a / (a + i) for i in range(studies))


class Measures:
    """One cell's results, paired on rep. A row that failed or a column that is absent counts as missing."""

    def __init__(self, results: pd.DataFrame, cell: Mapping[str, Any]) -> None:
        self.cell = cell
        keys = results.reindex(columns=[*cell, "rep", "method", "error"])
        wanted = keys[list(cell)].isin({name: [level] for name, level in cell.items()}).all(axis=1)
        wanted &= keys["error"].isna()
        # Within a cell, the rep identifies the task.
        self._rows = results.assign(task_id=keys["rep"], method=keys["method"])[wanted]

    def _with(self, metric: str) -> pd.DataFrame:
        return self._rows if metric in self._rows else self._rows.assign(**{metric: np.nan})

    def pair(self, metric: str, a: str, b: str) -> tuple[Floats, Floats]:
        """Return two methods' values of a metric. All arrays of one cell line up rep by rep."""
        return stats.paired(self._with(metric), metric, a, b)

    def values(self, metric: str, method: str) -> Floats:
        """Return one method's values of a metric."""
        return self.pair(metric, method, method)[0]

    def mean(self, metric: str, method: str) -> Estimate:
        """Return the mean of a metric."""
        return stats.mean(self.values(metric, method))

    def difference(self, metric: str, a: str, b: str) -> Estimate:
        """Return the mean of `a`'s metric less `b`'s."""
        return stats.paired_difference(self._with(metric), metric, a, b)

    def coverage(self, method: str) -> Estimate:
        """Return the predictive coverage of the target's own contrast, which is what the rules use."""
        return stats.coverage(*(self.values(name, method) for name in ("theta", "pred_lower", "pred_upper")))

    def width(self, method: str) -> Estimate:
        """Return the mean width of the predictive interval."""
        return stats.mean(self.values("pred_upper", method) - self.values("pred_lower", method))

    def bias(self, method: str) -> Estimate:
        """Return the bias of the mean target contrast."""
        return stats.bias(self.values("estimate", method), self.values("truth", method))

    def mean_coverage(self, method: str) -> Estimate:
        """Return the coverage of the mean target contrast, which enters no rule."""
        limits = stats.interval(self.values("estimate", method), self.values("se", method))
        return stats.coverage(self.values("truth", method), *limits)

    def gain(self) -> Estimate:
        """Return the DP's log score less that of random effects."""
        return self.difference("log_score", "dp", "re")

    def t_gap(self) -> Estimate:
        """Return the t model's log score less the DP's."""
        return self.difference("log_score", "t", "dp")

    def prior_dependence(self) -> Estimate:
        """Return R: how far co-clustering moves with the concentration, over how far its prior moves."""
        return self._against_prior("co_clustering", PRIOR_FALL)

    def prior_dependence_of_clusters(self) -> Estimate:
        """Return the same ratio for the number of occupied clusters."""
        studies = self.cell["J"]
        return self._against_prior("clusters", prior_clusters(LOW, studies) - prior_clusters(HIGH, studies))

    def _against_prior(self, metric: str, prior_difference: float) -> Estimate:
        return stats.mean(np.subtract(*self.pair(metric, "dp_low", "dp_high")) / prior_difference)

    def shift(self, method: str, tempered: str) -> Estimate:
        """Return the median distance that tempering moves the mean target contrast, in untempered SDs."""
        moved = np.subtract(*self.pair("estimate", tempered, method))
        return stats.median(abs(moved) / self.values("se", method))

    def tempered_ratio(self, metric: str, method: str, tempered: str) -> Estimate:
        """Return the median of a metric with tempering over the same without."""
        return stats.median(np.divide(*self.pair(metric, tempered, method)))
