"""Slopes, ratios and switch points from the timings, each with its Monte Carlo standard error.

Each is a function of cell means, and its MCSE carries the variance within cells through that function.
A regression's own standard error would count the curvature of a + cQ as noise.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itcq.stats import Estimate, mean

from .design import ALL_POINTS, DEFAULT_POINTS, POINTS, Cell

if TYPE_CHECKING:
    import pandas as pd

    from .data import Floats

FACTORS = ["experiment", "outcome", "effects", "S", "p", "regression", "Q"]
_NUMBERS = [
    *("t_grad", "load_average"),
    *("G", "fit_cpu", "ess_bulk", "ess_tail", "rhat", "divergence_rate", "treedepth"),
]


def finished(results: pd.DataFrame) -> pd.DataFrame:
    """The rows of the tasks that succeeded, with every column that the analysis reads."""
    rows = results.reindex(columns=[*FACTORS, *_NUMBERS, "processor", "error"])
    rows = rows[rows["error"].isna()].astype(dict.fromkeys(_NUMBERS, float))
    whole_fit = rows["fit_cpu"] / rows["ess_bulk"]
    return rows.assign(whole_fit=whole_fit, fit_cpu_per_leapfrog=whole_fit / rows["G"])


def select(rows: pd.DataFrame, where: Cell) -> pd.DataFrame:
    """The rows at these factors' level, or list of levels."""
    keep = np.full(len(rows), True)
    for name, levels in where.items():
        keep &= np.any([rows[name].to_numpy() == level for level in np.atleast_1d(levels).tolist()], axis=0)
    return rows[keep]


def cells_of(experiment: str | list[str], configuration: Cell, span: tuple[int, int] = ALL_POINTS) -> Cell:
    """A `where` for a configuration's cells, from the first Q of `span` to the last."""
    return {"experiment": experiment, **configuration, "Q": [Q for Q in POINTS if span[0] <= Q <= span[1]]}


def logs(values: pd.Series[float]) -> Floats:
    """The logs of the values that have one."""
    return np.log(values[(values > 0) & (values < math.inf)].to_numpy())


def geometric_mean(values: pd.Series[float]) -> Estimate:
    """The geometric mean, with the delta method's MCSE."""
    return _exp(mean(logs(values)))


def ratio(numerator: pd.Series[float], denominator: pd.Series[float]) -> Estimate:
    """The ratio of two independent geometric means."""
    return _exp(add(mean(logs(numerator)), mean(logs(denominator)), sign=-1))


def add(first: Estimate, second: Estimate, *, sign: int = 1) -> Estimate:
    """The sum, or difference, of two independent estimates."""
    total = first.estimate + sign * second.estimate
    mcses = np.array([first.mcse, second.mcse])
    dfs = np.array([each.n - 1 if each.df is None else each.df for each in (first, second)])
    return Estimate(total, math.hypot(*mcses), first.n + second.n, df=_satterthwaite(mcses, dfs))


def _satterthwaite(mcses: Floats, dfs: Floats) -> float | None:
    """The degrees of freedom of the MCSE of a sum. A few noisy fits outweigh many steady timings."""
    if not (np.isfinite(mcses).all() and mcses.any() and (dfs > 0).all()):
        return None
    shares = (mcses / np.linalg.norm(mcses)) ** 2
    return float(1 / (shares**2 / dfs).sum())


def _exp(log: Estimate) -> Estimate:
    return log._replace(estimate=math.exp(log.estimate), mcse=math.exp(log.estimate) * log.mcse)


class _Means(NamedTuple):
    """One configuration's cell means, an element for each Q that has a result."""

    Q: Floats
    mean: Floats
    mcse: Floats
    n: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, metric: str, *, log: bool) -> _Means:
        cells = [(Q, logs(rows.loc[rows["Q"] == Q, metric])) for Q in POINTS]
        means = [(Q, *mean(values if log else np.exp(values))) for Q, values in cells if len(values)]
        return cls(*np.reshape(means, (-1, 4)).T)

    def spans(self, span: tuple[int, int]) -> bool:
        # A slope over a shorter range of Q is another quantity, not a noisier estimate of this one.
        return set(span) <= set(self.Q.tolist())

    def line(self, x: Floats, weights: Floats) -> Floats:
        """The weights on the means that give a least-squares line's intercept and slope, as two rows."""
        centre = np.average(x, weights=weights)
        slope = weights * (x - centre) / (weights * (x - centre) ** 2).sum()
        return np.array([weights / weights.sum() - centre * slope, slope])

    def combine(self, weights: Floats) -> Estimate:
        mcse, df = np.linalg.norm(weights * self.mcse), _satterthwaite(weights * self.mcse, self.n - 1)
        return Estimate(float(weights @ self.mean), float(mcse), int(self.n.sum()), df=df)

    def missing(self) -> Estimate:
        return Estimate(math.nan, math.nan, int(self.n.sum()))


def slope(
    rows: pd.DataFrame, metric: str, configuration: Cell, span: tuple[int, int] = ALL_POINTS
) -> Estimate:
    """The least-squares slope of the log of `metric` on log Q, over a configuration's repeats."""
    where = cells_of("E1" if metric == "t_grad" else "E2", configuration, span)
    means = _Means.of(select(rows, where), metric, log=True)
    return means.combine(means.line(np.log(means.Q), means.n)[1]) if means.spans(span) else means.missing()


class Elasticities(NamedTuple):
    """Slopes on log Q of the gradient's cost, of leapfrogs per effective draw, and of their product."""

    e_g: Estimate
    e_G: Estimate
    e_C: Estimate
    whole_fit: Estimate
    gap: Estimate  # whole_fit - e_C


def elasticities(rows: pd.DataFrame, configuration: Cell, span: tuple[int, int] = ALL_POINTS) -> Elasticities:
    """The elasticities of a configuration that both experiments ran."""
    e_g, e_G, whole_fit, per_leapfrog = (
        slope(rows, metric, configuration, span)
        for metric in ("t_grad", "G", "whole_fit", "fit_cpu_per_leapfrog")
    )
    # whole_fit and e_G share each fit's ESS. It cancels in their difference, and so does its noise.
    return Elasticities(e_g, e_G, add(e_g, e_G), whole_fit, add(per_leapfrog, e_g, sign=-1))


class CostLine(NamedTuple):
    """t_grad = a + cQ, in microseconds."""

    a: Estimate
    c: Estimate
    switch_point: Estimate  # a / c; missing unless c is positive
    margin_at_default: Estimate  # a - 64c: positive when integration is under half of the cost


def cost_line(rows: pd.DataFrame, configuration: Cell) -> CostLine:
    """Fit a configuration's timings with relative weights, since their noise is multiplicative."""
    means = _Means.of(select(rows, cells_of("E1", configuration)), "t_grad", log=False)
    if not means.spans(ALL_POINTS):
        return CostLine(*[means.missing()] * 4)
    for_a, for_c = 1e6 * means.line(means.Q, means.n / means.mean**2)
    a, c = means.combine(for_a), means.combine(for_c)
    switch_point = means.missing()
    if c.estimate > 0:
        Q = a.estimate / c.estimate
        switch_point = means.combine((for_a - Q * for_c) / c.estimate)._replace(estimate=Q)
    return CostLine(a, c, switch_point, means.combine(for_a - DEFAULT_POINTS * for_c))


def timing_residuals(rows: pd.DataFrame) -> pd.DataFrame:
    """Each timing's `load_average`, and its `residual` from its cell's mean, on the log scale."""
    timings = rows[rows["t_grad"] > 0]
    cells = timings.assign(log=np.log(timings["t_grad"])).groupby(FACTORS)["log"]
    residuals = timings.assign(residual=np.log(timings["t_grad"]) - cells.transform("mean"))
    # A cell's only timing has a residual of zero whatever the load.
    return residuals[cells.transform("size") > 1].dropna(subset="load_average")


def load_slope(residuals: pd.DataFrame) -> Estimate:
    """The least-squares slope of the residuals on the load average within cells, with its standard error."""
    # Load is centred as the residuals are. Centring it overall would shrink the slope by (n - 1) / n.
    usual = residuals.groupby(FACTORS)["load_average"].transform("mean")
    load, residual = (
        (residuals["load_average"] - usual).to_numpy(float),
        residuals["residual"].to_numpy(float),
    )
    freedom = len(load) - len(residuals[FACTORS].drop_duplicates()) - 1  # Each cell spent one on its mean.
    if freedom < 1 or np.allclose(load, 0):
        return Estimate(math.nan, math.nan, len(load))
    estimate = load @ residual / (load @ load)
    variance = (residual - residual.mean() - estimate * load).var() * len(load) / freedom
    return Estimate(float(estimate), math.sqrt(variance / (load @ load)), len(load))
