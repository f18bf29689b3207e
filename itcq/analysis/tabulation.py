"""Performance by some of the factors, averaged over the others."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from itcq.analysis.analysis import Analysis
from itcq.analysis.averages import average
from itcq.analysis.checks.evidence import MISSING
from itcq.analysis.checks.quantities import Quantities
from itcq.analysis.groups import Groups
from itcq.analysis.levels import ranked_levels
from itcq.analysis.measures import Measures
from itcq.analysis.quantity import Quantity, chosen
from itcq.errors import ItcqError
from itcq.study.selection import ROW_KEYS, Selector, levels_in
from itcq.study.spelling import suggestion

_USUAL = ("bias", "empirical_se", "model_se", "mse", "coverage")
_SUFFIXES = ("", "_mcse", "_n", "_min", "_max", "_cells")


@dataclass(frozen=True)
class Tabulation:
    """`frame` has the `keys`, the counts `n_cells`, `n_reps` and `n_failed`, and the `quantities`.

    Each of those has the columns `x`, `x_mcse` and `x_n`. If any factors were `averaged` over, `x_cells`
    counts the cells that have a value, which alone are averaged, and `x_min` and `x_max` give their range.
    """

    frame: pd.DataFrame
    keys: list[str]
    quantities: list[Quantity]
    averaged: list[str]
    wild: int  # The wild estimates among the reps.


@dataclass(frozen=True)
class _Row:
    """`groups` has one entry for each of the `cells`, which is -1 where the cell has no results."""

    cells: list[int]
    method: int
    estimand: int
    groups: list[int]


def tabulate(
    analysis: Analysis, by: Sequence[str] | None, measures: Sequence[str], where: Mapping[str, Any]
) -> Tabulation:
    """Without `by`, every factor is kept. Methods and estimands are never averaged over."""
    groups, factors = analysis.groups, analysis.record.factors
    if groups is None:
        raise ItcqError(str(analysis.errors.get("performance", f"{analysis.name} has no results yet.")))
    for name in by or ():
        if name not in (known := [*factors, *ROW_KEYS]):
            raise ItcqError(f"--by has {name!r}, which is not a factor. {suggestion(name, known)}")
    available = Quantities(groups, analysis.performance)
    quantities = chosen(available, measures or _usual(analysis), analysis.about.level)
    selector = Selector(groups.rows.cells)
    cells = sorted(selector.cells(where))
    codes = {}
    for name in factors:
        _, codes[name] = ranked_levels([cell.get(name) for cell in groups.rows.cells])
    order = list(dict.fromkeys(["estimand", *(factors if by is None else by), "method"]))
    if by and "estimand" in by:
        order = list(dict.fromkeys([*by, "method"]))
    kept = [name for name in order if name in factors]

    wanted = np.any([available.relevant(quantity.name) for quantity in quantities], axis=0)
    wanted &= _named_in(where, groups, selector) & np.isin(groups.cell, cells)
    if not wanted.any():
        raise ItcqError("No result has those measures in the cells, methods and estimands of --where.")
    alike = defaultdict(list)
    for cell in cells:
        alike[tuple(codes[name][cell] for name in kept)].append(cell)
    rows = _rows(groups, wanted, list(alike.values()))

    methods = [*analysis.about.methods, *groups.rows.methods]  # The declared order comes first.

    def place(row: _Row) -> list[int]:
        ranks = {"method": methods.index(groups.rows.methods[row.method]), "estimand": row.estimand}
        return [codes[name][row.cells[0]] if name in factors else ranks[name] for name in order]

    rows.sort(key=place)
    averaged = [name for name in factors if any(len(set(codes[name][each])) > 1 for each in alike.values())]
    has_measures = any(available.is_column(quantity.name) for quantity in quantities)
    counts = _counts(analysis, groups, rows, has_measures=has_measures)
    taken = {*counts, *(each.name + suffix for each in quantities for suffix in _SUFFIXES[1:])}
    quantities = [replace(q, name=f"{q.name} (mean)") if q.name in taken else q for q in quantities]
    values = counts | _values(rows, quantities, ranges=bool(averaged))
    keys = _keys(groups, rows, order, taken=list(values))
    wild = analysis.performance and analysis.performance.wild
    wild_reps = int(groups.count(wild.slots)[wanted].sum()) if wild else 0
    return Tabulation(pd.DataFrame(keys | values), list(keys), quantities, averaged, wild_reps)


def _usual(analysis: Analysis) -> list[str]:
    if performance := analysis.performance:
        names = [*_USUAL, "power"] if performance.inputs.has_test.any() else _USUAL
        return [name for name in names if performance.measures[name].n.any()]
    frame = analysis.rows.frame
    metrics = [name for name in analysis.rows.metrics if pd.api.types.is_numeric_dtype(frame[name])]
    if not metrics:
        raise ItcqError(f"{analysis.name} has no metric that is a number, so there is nothing to tabulate.")
    return metrics


def _named_in(where: Mapping[str, Any], groups: Groups, selector: Selector) -> np.ndarray:
    """The groups with the methods and estimands that `where` asks for."""
    named = np.ones(len(groups), bool)
    kinds = {
        "method": (groups.rows.methods, groups.method),
        "estimand": (groups.rows.estimands, groups.estimand),
    }
    for key, (names, of_group) in kinds.items():
        if key in where and selector.is_row_key(key):
            for name in levels_in(where[key]):
                if name not in names:
                    hint = suggestion(name, filter(None, names))
                    raise ItcqError(f"--where names the {key} {name!r}, which no row has. {hint}")
            named &= np.isin(of_group, [names.index(name) for name in levels_in(where[key])])
    return named


def _rows(groups: Groups, wanted: np.ndarray, sets_of_cells: Sequence[list[int]]) -> list[_Row]:
    """A row for each set of cells, and each method and estimand that any of those cells has."""
    in_cell: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
    for group in np.flatnonzero(wanted).tolist():
        in_cell[int(groups.cell[group])][int(groups.method[group]), int(groups.estimand[group])] = group
    rows = []
    unnamed = (len(groups.rows.methods) - 1, len(groups.rows.estimands) - 1)
    for cells in sets_of_cells:
        seen = {series for cell in cells for series in in_cell[cell]}
        # A cell whose tasks all failed names no method. It is a gap in the others' averages, not a row.
        if seen - {unnamed} and not any(
            groups.of(groups.filled, in_cell[cell][unnamed]).any()
            for cell in cells
            if unnamed in in_cell[cell]
        ):
            seen.discard(unnamed)
        rows += [
            _Row(cells, *series, [in_cell[cell].get(series, -1) for cell in cells]) for series in sorted(seen)
        ]
    return rows


def _keys(groups: Groups, rows: Sequence[_Row], order: Sequence[str], taken: Sequence[str]) -> dict[str, Any]:
    known = groups.rows
    names = {
        "method": [known.methods[row.method] for row in rows],
        "estimand": [known.estimands[row.estimand] for row in rows],
    }
    keys = {}
    for name in order:
        if name in known.factors:
            clashes = name in taken or any(names.get(name, ()))
            keys[f"{name} (factor)" if clashes else name] = [
                known.cells[row.cells[0]].get(name) for row in rows
            ]
        if any(names.get(name, ())):
            keys[name] = names[name]
    return {name: pd.Series(values, dtype=object) for name, values in keys.items()}


def _counts(
    analysis: Analysis, groups: Groups, rows: Sequence[_Row], *, has_measures: bool
) -> dict[str, list[Any]]:
    """As in the performance table, a rep has failed if it ran and gave no estimate.

    A method that never gives one is not failing at its metrics, nor at rows that measures are not about.
    """
    answered = groups.filled
    if analysis.performance:
        estimated = analysis.performance.inputs.answered
        should_estimate = Measures(groups).applicable if has_measures else groups.ever(estimated)
        answered = np.where(groups.spread(should_estimate), estimated, answered)
    reps, failed = groups.count(answered), groups.count(~answered & ~groups.not_run)
    failed_cells = {number: cell.failed for number, cell in enumerate(analysis.record.cells)}
    return {
        "n_cells": [len(row.cells) for row in rows],
        "n_reps": [sum(int(reps[group]) for group in row.groups if group >= 0) for row in rows],
        "n_failed": [
            sum(
                int(failed[group]) if group >= 0 else failed_cells[cell]
                for cell, group in zip(row.cells, row.groups, strict=True)
            )
            for row in rows
        ],
    }


def _values(rows: Sequence[_Row], quantities: Sequence[Quantity], *, ranges: bool) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = defaultdict(list)
    for quantity in quantities:
        of_group = quantity.summary.estimates()
        for row in rows:
            cells = [of_group[group] for group in row.groups if group >= 0]
            cells = [cell for cell in cells if not math.isnan(cell.estimate)]
            estimates = [cell.estimate for cell in cells] or [math.nan]
            extent = (min(estimates), max(estimates), len(cells)) if ranges else ()
            for suffix, value in zip(_SUFFIXES, (*average(cells or [MISSING]), *extent), strict=False):
                columns[quantity.name + suffix].append(value)
    return columns
