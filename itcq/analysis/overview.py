"""Each method's performance across the cells, and the factors that it depends on."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from itcq.analysis.averages import average
from itcq.analysis.groups import Groups, Summary
from itcq.analysis.levels import ranked_levels
from itcq.analysis.quantity import Quantity
from itcq.analysis.rows import Indices
from itcq.analysis.variation import (
    FEWEST_REPS,
    are_constant,
    between_levels,
    is_off_on_average,
    off_target,
    remainder,
)
from itcq.stats import Estimate


class Extreme(NamedTuple):
    """A measure in one cell or its average at one level, and the labels of those levels by factor."""

    value: Estimate
    levels: dict[str, str]


class Driver(NamedTuple):
    """The factor that explains most, and its levels with the lowest and the highest average.

    Its `twins` divide the cells in the same way, so their effects cannot be told from its own.
    """

    factor: str
    twins: list[str]
    lowest: Extreme
    highest: Extreme


@dataclass(frozen=True)
class Spread:
    """One quantity of one method and estimand, over the `cells` that have it.

    `cells_off` are clearly off its target, and `cells_on` have enough reps and are not. That leaves
    `cells_unknown`, with few reps or none. `shares` has the part of the variation beyond Monte Carlo error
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
    cells_on: int
    cells_unknown: int
    is_off_on_average: bool
    shares: dict[str, float]
    is_crossed: bool  # If so, the factors' shares do not overlap, and the rest is their interactions.
    driver: Driver | None

    @property
    def is_off(self) -> bool:
        """Cells that differ cannot all be on target."""
        return self.quantity.target is not None and bool(
            self.cells_off or self.is_off_on_average or self.shares
        )

    @property
    def worst(self) -> Extreme:
        """The cell farthest from the best value that there could be."""
        best = self.quantity.best or 0
        return max(self.highest, self.lowest, key=lambda cell: abs(cell.value.estimate - best))


def overview(groups: Groups, quantities: Sequence[Quantity]) -> list[Spread]:
    """By estimand, quantity and method, for those that have a value. A study of one cell has none."""
    if len(groups.rows.cells) < 2:
        return []
    factors = _Factors(groups)
    order = np.lexsort((groups.method, groups.estimand))
    series = np.split(order, np.flatnonzero(np.diff(groups.series[order])) + 1)
    spreads = []
    for _, of_estimand in itertools.groupby(series, key=lambda members: groups.estimand[members[0]]):
        for quantity, members in itertools.product(quantities, of_estimand):
            if not np.isnan(quantity.summary.estimate[members]).all():
                spreads.append(_spread(groups, factors, quantity, members))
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

    def among(self, cells: Indices, summary: Summary) -> dict[str, Indices]:
        """The codes of the factors that can explain a difference among these cells.

        One with a level for each cell, such as a scenario's id, explains everything. So it counts only if
        cells that agree in all the other factors clearly differ.
        """
        codes = {name: each[cells] for name, each in self.codes.items()}
        varying = {name: each for name, each in codes.items() if len(np.unique(each)) > 1}
        grouping = {name: each for name, each in varying.items() if len(np.unique(each)) < len(cells)}
        if not grouping or len(grouping) == len(varying):
            return varying
        alike = between_levels(summary, _combined(*grouping.values()))
        return varying if remainder(summary, [alike]).is_clear else grouping


def _combined(*codes: Indices) -> Indices:
    """A code for each combination of levels, from 0 up."""
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


@np.errstate(all="ignore")
def _spread(groups: Groups, factors: _Factors, quantity: Quantity, members: Indices) -> Spread:
    having = members[~np.isnan(quantity.summary.estimate[members])]
    summary, cells = quantity.summary.of(having), groups.cell[having]
    values = summary.estimate
    known = np.isfinite(values + summary.mcse)  # A cell with one rep has no MCSE.
    mean = average((summary.of(known) if known.any() else summary).estimates())
    lowest, highest = (
        Extreme(summary.at(place), factors.levels_of(cells[place]))
        for place in (int(values.argmin()), int(values.argmax()))
    )
    off, is_mean_off = np.zeros(len(having), bool), False
    if quantity.target is not None:
        off = off_target(summary, quantity.target, are_shares=quantity.is_share)
        is_mean_off = is_off_on_average(summary.of(known), quantity.target, are_shares=quantity.is_share)
    on = ~off & known & (summary.n >= FEWEST_REPS)
    if quantity.target is not None and not quantity.is_share:  # A constant error gives no test of its own.
        on &= ~are_constant(summary) | (values == quantity.target)
    precise = known & (summary.n >= (2 if quantity.is_mean else FEWEST_REPS))
    compared = summary.of(precise)
    if quantity.is_share:  # p (1 - p) / n is too small on average, and thousands of cells would show that.
        compared = compared._replace(mcse=compared.mcse * np.sqrt(compared.n / (compared.n - 1)))
    codes = factors.among(cells[precise], compared)
    is_crossed = all(_are_crossed(*pair) for pair in itertools.combinations(codes.values(), 2))
    shares, leader = _shares(compared, codes, is_crossed=is_crossed)
    return Spread(
        quantity,
        groups.rows.methods[groups.method[members[0]]],
        groups.rows.estimands[groups.estimand[members[0]]],
        cells=len(having),
        median=float(np.median(values)),
        usual_mcse=float(np.median(summary.mcse[known])) if known.any() else math.nan,
        average=mean,
        lowest=lowest,
        highest=highest,
        cells_off=int(off.sum()),
        cells_on=int(on.sum()),
        cells_unknown=len(members) - int(np.sum(off | on)),
        is_off_on_average=is_mean_off,
        shares=shares,
        is_crossed=is_crossed,
        driver=_driver(leader, summary.of(precise), codes, factors) if leader else None,
    )


def _shares(
    cells: Summary, codes: dict[str, Indices], *, is_crossed: bool
) -> tuple[dict[str, float], str | None]:
    """Each factor's share, and the factor that explains most of those that clearly explain any."""
    if not codes:
        return {}, None
    total = between_levels(cells, np.arange(len(cells.n)))
    parts = {name: between_levels(cells, levels) for name, levels in codes.items()}
    clear = [name for name, part in parts.items() if part.is_clear]
    # MCSEs that are a little too small must not pass for variation that no factor explains.
    if not clear and not (total.is_clear and total.amount > total.noise):
        return {}, None
    amounts = {name: max(part.amount, 0) for name, part in parts.items()}
    explained = sum(amounts.values())
    whole = max(total.amount, explained if is_crossed else max(amounts.values()))
    if clear and not remainder(cells, parts.values()).is_clear:  # What the factors leave may be chance.
        whole = min(whole, explained)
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


def _driver(factor: str, cells: Summary, codes: dict[str, Indices], factors: _Factors) -> Driver:
    own = codes[factor]
    levels, places, sizes = np.unique(own, return_inverse=True, return_counts=True)
    means = np.bincount(places, cells.estimate) / sizes
    lowest, highest = (
        Extreme(average(cells.of(own == level).estimates()), {factor: factors.labels[factor][level]})
        for level in levels[[means.argmin(), means.argmax()]]
    )
    twins = [
        name
        for name, other in codes.items()
        if name != factor and len(np.unique(other)) == len(levels) == _combined(own, other).max() + 1
    ]
    return Driver(factor, twins, lowest, highest)
