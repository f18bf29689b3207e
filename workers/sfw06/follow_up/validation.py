"""The cost model's errors, on each cell in turn when all of that cell's rows are held out from the fit."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..estimates import geometric_mean
from .cost import CELL, gradient_cpu, predict
from .design import COST_FACTOR

if TYPE_CHECKING:
    import pandas as pd

_MODEL = ["outcome", "effects"]


def _splits(rows: pd.DataFrame, metric: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each cell that has the metric: its rows with it, and the rows of all other cells."""
    cell = rows.groupby(CELL, observed=True).ngroup()
    for _, own in rows[rows[metric] > 0].groupby(cell):
        yield own, rows[cell != cell[own.index[0]]]


def _factors(rows: pd.DataFrame) -> dict[str, Any]:
    return {name: rows[name].iloc[0] for name in CELL}


def held_out_gradients(rows: pd.DataFrame) -> pd.DataFrame:
    """For each E1 cell, the `ratio` of predicted to measured CPU a gradient."""
    import pandas as pd

    lines = [
        _factors(own)
        | {"n_reps": len(own), "ratio": gradient_cpu(others, own)[0] / geometric_mean(own["t_grad"]).estimate}
        for own, others in _splits(rows, "t_grad")
    ]
    return pd.DataFrame(lines, columns=[*CELL, "n_reps", "ratio"])


def held_out_costs(rows: pd.DataFrame) -> pd.DataFrame:
    """For each E2 cell, the measured and the predicted cost, and their `ratio`.

    With a censored fit, a cell has no measured cost, and only a lower bound on its fits' CPU. It gets a
    `ratio`, of the predicted CPU to that bound, only if that proves the prediction too low.
    """
    import pandas as pd

    lines = []
    for own, others in _splits(rows, "fit_cpu"):
        predicted = predict(others, own[CELL].head(1)).iloc[0]
        line = {"n_reps": len(own), "censored": own["censored"].sum(), "predicted": predicted["cost"]}
        if not own["censored"].any():
            measured, mcse, _ = geometric_mean(own["cost"])
            line |= {"measured": measured, "measured_mcse": mcse, "ratio": predicted["cost"] / measured}
        elif (at_most := predicted["fit_cpu"] / geometric_mean(own["fit_cpu"]).estimate) < 1 / COST_FACTOR:
            line["ratio"] = at_most
        lines.append(_factors(own) | line)
    columns = [*CELL, "n_reps", "censored", "measured", "measured_mcse", "predicted", "ratio"]
    return pd.DataFrame(lines, columns=columns)


def spread(rows: pd.DataFrame) -> pd.Series[float]:
    """By outcome and effects, the SD of log cost between a cell's networks, in the fits that finished."""
    fits = rows[rows["cost"] > 0]
    by_cell = fits.assign(log=np.log(fits["cost"])).groupby(CELL, observed=True)["log"]
    freedom = by_cell.size() - 1
    squares = (by_cell.var() * freedom).groupby(_MODEL, observed=True).sum()
    return (squares / freedom.groupby(_MODEL, observed=True).sum()).dropna() ** 0.5


def perfect_share(rows: pd.DataFrame, cells: pd.DataFrame) -> float:
    """The share of these cells that the true cost would hit, given the noise in their measured costs."""
    from scipy.special import ndtr

    sds = spread(rows).to_dict()
    sd = np.array([sds.get(model, math.nan) for model in cells[_MODEL].itertuples(index=False, name=None)])
    with np.errstate(divide="ignore"):
        return float(
            np.mean(2 * ndtr(math.log(COST_FACTOR) * cells["n_reps"].to_numpy(float) ** 0.5 / sd) - 1)
        )
