"""Each method's performance across the cells, and the factors that it depends on."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from itcq.analysis.averages import average
from itcq.analysis.groups import Groups, Summary
from itcq.analysis.levels import ranked_levels
from itcq.analysis.quantity import Quantity
from itcq.analysis.rows import Indices
from itcq.analysis.variation import FALSE_ALARMS, FEWEST_REPS, between_levels, off_target
from itcq.stats import Estimate
from itcq.study.rule import widened


class Extreme(NamedTuple):
    """A measure in one cell or its average at one level, and the labels of those levels by factor."""

    value: Estimate
    levels: dict[str, str]


class Driver(NamedTuple):
    """The factor that explains most, and its levels with the lowest and the highest average."""

    factor: str
    lowest: Extreme
    highest: Extreme


@dataclass(frozen=True)
class Spread:
    """One quantity of one method and estimand, over the `cells` that have it.

    `cells_off` are clearly off its target. `shares` has the part of the variation beyond Monte Carlo error
    that each factor explains, and is empty if no such variation is clear.
    """

    quantity: Quantity
    method: str | None
    estimand: str | None
    cells: int
    median: float
    usual_mcse: float
    average: Estimate
    lowest: Extreme
    highest: Extreme
    cells_off: int
    is_off_on_average: bool
    shares: dict[str, float]
    is_crossed: bool  # If so, the factors' shares do not overlap, and the rest is their interactions.
    driver: Driver | None

    @property
    def is_off(self) -> bool:
        """Cells that differ with a factor cannot all be on target."""
        return self.quantity.target is not None and bool(
            self.cells_off or self.is_off_on_average or self.driver
        )

    @property
    def has_enough_reps(self) -> bool:
        return self.average.n >= FEWEST_REPS and not math.isnan(self.average.mcse)

    @property
    def worst(self) -> Extreme:
        """The cell farthest from the best value that there could be."""
        best = self.quantity.best or 0
        return max(self.highest, self.lowest, key=lambda cell: abs(cell.value.estimate - best))


def overview(groups: Groups, quantities: Sequence[Quantity]) -> list[Spread]:
    """By estimand, quantity and method, for those that have a value in several cells."""
    factors = _Factors(groups)
    order = np.lexsort((groups.method, groups.estimand))
    series = np.split(order, np.flatnonzero(np.diff(groups.series[order])) + 1)
    spreads = []
    for _, of_estimand in itertools.groupby(series, key=lambda members: groups.estimand[members[0]]):
        for quantity, members in itertools.product(quantities, of_estimand):
            having = members[~np.isnan(quantity.summary.estimate[members])]
            if len(having) > 1:
                spreads.append(_spread(groups, factors, quantity, having))
    return spreads


class _Factors:
    """The `labels` of the factors that vary, and the `codes` of each cell's levels among those."""

    def __init__(self, groups: Groups) -> None:
        self.labels: dict[str, list[str]] = {}
        self.codes: dict[str, Indices] = {}
        for name in groups.rows.factors:
            labels, codes = ranked_levels([cell.get(name) for cell in groups.rows.cells])
            if len(labels) > 1:
                self.labels[name], self.codes[name] = labels, codes

    def levels_of(self, cell: int) -> dict[str, str]:
        return {name: labels[self.codes[name][cell]] for name, labels in self.labels.items()}

    def among(self, cells: Indices) -> dict[str, Indices]:
        """The codes of the factors that can explain a difference among these cells.

        One that only numbers the cells, such as a scenario's id, would explain everything and say nothing.
        """
        codes = {name: each[cells] for name, each in self.codes.items()}
        counts = {name: len(np.unique(each)) for name, each in codes.items()}
        grouping = {name: each for name, each in codes.items() if 1 < counts[name] < len(cells)}
        return grouping or {name: each for name, each in codes.items() if counts[name] > 1}


@np.errstate(all="ignore")
def _spread(groups: Groups, factors: _Factors, quantity: Quantity, members: Indices) -> Spread:
    summary, cells = quantity.summary.of(members), groups.cell[members]
    values = summary.estimate
    known = np.isfinite(values + summary.mcse)  # A cell with one rep has no MCSE.
    mean = average((summary.of(known) if known.any() else summary).estimates())
    lowest, highest = (
        Extreme(summary.at(place), factors.levels_of(cells[place]))
        for place in (int(values.argmin()), int(values.argmax()))
    )
    cells_off, is_off_on_average = 0, False
    if quantity.target is not None:
        cells_off = int(off_target(summary, quantity.target, are_shares=quantity.is_share).sum())
        is_off_on_average = _is_off_on_average(summary.of(known), mean, quantity)
    precise = known & (quantity.is_mean | (summary.n >= FEWEST_REPS))
    codes = factors.among(cells[precise])
    is_crossed = all(_are_crossed(*pair) for pair in itertools.combinations(codes.values(), 2))
    shares, leader = _shares(summary.of(precise), codes, quantity, is_crossed=is_crossed)
    return Spread(
        quantity,
        groups.rows.methods[groups.method[members[0]]],
        groups.rows.estimands[groups.estimand[members[0]]],
        cells=len(members),
        median=float(np.median(values)),
        usual_mcse=float(np.median(summary.mcse[known])) if known.any() else math.nan,
        average=mean,
        lowest=lowest,
        highest=highest,
        cells_off=cells_off,
        is_off_on_average=is_off_on_average,
        shares=shares,
        is_crossed=is_crossed,
        driver=_driver(leader, summary.of(precise), codes[leader], factors) if leader else None,
    )


def _is_off_on_average(summary: Summary, mean: Estimate, quantity: Quantity) -> bool:
    """A small error that all cells share may show in none of them alone."""
    assert quantity.target is not None
    if summary.n.sum() < FEWEST_REPS:
        return False
    target, mcse = quantity.target, mean.mcse
    if quantity.is_share:
        mcse = math.sqrt(np.sum(target * (1 - target) / summary.n)) / len(summary.n)
    return abs(mean.estimate - target) > widened(-NormalDist().inv_cdf(FALSE_ALARMS / 2), mean) * mcse


def _shares(
    cells: Summary, codes: dict[str, Indices], quantity: Quantity, *, is_crossed: bool
) -> tuple[dict[str, float], str | None]:
    """Each factor's share, and the factor that explains most of those that clearly explain any."""
    if not codes or cells.n.sum() < FEWEST_REPS:
        return {}, None
    variances = cells.mcse**2
    if quantity.is_share:  # p (1 - p) / n is too small on average, and thousands of cells would show that.
        variances = variances * cells.n / (cells.n - 1)
    total = between_levels(cells.estimate, variances, np.arange(len(variances)))
    parts = {name: between_levels(cells.estimate, variances, levels) for name, levels in codes.items()}
    clear = [name for name, part in parts.items() if part.is_clear]
    # MCSEs that are a little too small must not pass for variation that no factor explains.
    if not clear and not (total.is_clear and total.amount > total.noise):
        return {}, None
    amounts = {name: max(part.amount, 0) for name, part in parts.items()}
    whole = max(total.amount, sum(amounts.values()) if is_crossed else max(amounts.values()))
    shares = {name: amount / whole for name, amount in amounts.items()}
    return shares, max(clear, key=shares.__getitem__, default=None)


def _are_crossed(first: Indices, second: Indices) -> bool:
    """Whether the levels of one factor come in the same proportions at every level of the other."""
    _, pair, together = np.unique(
        first * (second.max() + 1) + second, return_inverse=True, return_counts=True
    )
    return np.array_equal(
        together[pair] * len(first), np.bincount(first)[first] * np.bincount(second)[second]
    )


def _driver(factor: str, cells: Summary, codes: Indices, factors: _Factors) -> Driver:
    levels, places, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    means = np.bincount(places, cells.estimate) / sizes
    lowest, highest = (
        Extreme(average(cells.of(codes == level).estimates()), {factor: factors.labels[factor][level]})
        for level in levels[[means.argmin(), means.argmax()]]
    )
    return Driver(factor, lowest, highest)
