"""The cost model: a gradient's CPU, times the gradients' worth of CPU in a fit, over its effective draws."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..data import Floats
from .design import CONFIGURATION, EFFECTIVE_DRAWS, OUTCOMES, STUDIES
from .regression import censored_regression, is_determined

if TYPE_CHECKING:
    import pandas as pd

CELL = [*CONFIGURATION, "Q"]
_NUMBERS = ["S", "p", "Q", "t_grad", "fit_cpu", "ess_bulk", "rhat", "shift"]


def finished(results: pd.DataFrame) -> pd.DataFrame:
    """The rows that succeeded, with every column that the analysis reads. A censored fit has no `cost`."""
    columns = ["task_id", "experiment", "method", "outcome", "effects", *_NUMBERS, "processor"]
    rows = results.reindex(columns=[*columns, "censored", "error"])
    rows = rows[rows["error"].isna()].astype(dict.fromkeys(_NUMBERS[3:], float))
    return rows.assign(
        censored=rows["censored"].isin([True]), cost=EFFECTIVE_DRAWS * rows["fit_cpu"] / rows["ess_bulk"]
    )


def gradient_cpu(rows: pd.DataFrame, cells: pd.DataFrame) -> Floats:
    """The predicted `t_grad` of each cell: for each outcome, a sum of terms that count the program's work."""
    from scipy.optimize import nnls

    timings = rows[rows["t_grad"] > 0]
    known, wanted, t_grad = _work(timings), _work(cells), timings["t_grad"].to_numpy()
    predicted = np.full(len(cells), np.nan)
    for outcome in timings["outcome"].unique():
        use, at = (timings["outcome"] == outcome).to_numpy(), (cells["outcome"] == outcome).to_numpy()
        # Timing noise is multiplicative, so the errors that are minimised are relative ones.
        coefficients, _ = nnls(known[use] / t_grad[use, None], np.ones(use.sum()))
        predicted[at] = np.where(is_determined(known[use], wanted[at]), wanted[at] @ coefficients, np.nan)
    return predicted


def _work(cells: pd.DataFrame) -> Floats:
    S, p, Q = cells[["S", "p", "Q"]].to_numpy(float).T
    rows = S * Q / 1000
    # The square allows for rows that no longer fit in the processor's cache.
    return np.column_stack([S**0, p, S, S * p, S * (cells["effects"] == "random"), rows, rows * p, rows**2])


def predict(rows: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The cells, with the geometric means over networks of a fit's CPU and of the `cost` of its draws.

    A prediction that the rows do not determine is missing.
    """
    fits = rows[rows["fit_cpu"] > 0]
    fits = fits.assign(gradients=fits["fit_cpu"] / gradient_cpu(rows, fits)).dropna(subset="gradients")
    gradients, draws = np.full((2, len(cells)), np.nan)
    for effects, own in fits.groupby("effects"):
        at = (cells["effects"] == effects).to_numpy()
        known, wanted, censored = _geometry(own), _geometry(cells[at]), own["censored"].to_numpy(bool)
        gradients[at] = wanted @ censored_regression(known, np.log(own["gradients"].to_numpy()), censored)
        ended = own["ess_bulk"].to_numpy() > 0
        coefficients = np.linalg.lstsq(known[ended], np.log(own["ess_bulk"].to_numpy()[ended]))[0]
        draws[at] = np.where(is_determined(known[ended], wanted), wanted @ coefficients, np.nan)
    fit_cpu = np.where(np.isnan(draws), np.nan, gradient_cpu(rows, cells) * np.exp(gradients))
    return cells.assign(fit_cpu=fit_cpu, cost=EFFECTIVE_DRAWS * fit_cpu / np.exp(draws))


def _geometry(cells: pd.DataFrame) -> Floats:
    """Q is no term, since SFW-06 found that the sampler's geometry barely depends on it."""
    S, p = np.log(cells[["S", "p"]].to_numpy(float).T)
    outcomes = [cells["outcome"] == outcome for outcome in OUTCOMES]
    return np.column_stack([*outcomes, *(cells["S"] == level for level in STUDIES[1:]), p, S * p])
