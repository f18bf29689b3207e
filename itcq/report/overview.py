"""Performance across the cells, in words and in tables."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from itcq.analysis.overview import Extreme, Spread
from itcq.report.document import Column, Grid, Paragraph
from itcq.rounding import MISSING, count, elide, fixed, listed, places_for, significant, with_mcse
from itcq.study.findings import Table

_ANSWERS, _DETAILED = 6, 3  # paragraphs beside the verdict; methods that one describes in full
_FACTORS = 8  # in the table of shares
_JOINTLY = "(jointly)"


def answers(spreads: Sequence[Spread]) -> list[Paragraph]:
    """For each estimand and quantity, which methods are off target, and what that depends on."""
    found = []
    for _, each in itertools.groupby(spreads, key=lambda spread: (spread.estimand, spread.quantity.name)):
        methods = list(each)
        quantity, estimand = methods[0].quantity, methods[0].estimand
        lead = f"{quantity.title}{f' for {elide(estimand)}' if estimand else ''}."
        if quantity.target is not None:
            found.append(Paragraph(_against_target(methods), lead))
        elif quantity.best is None and (varying := [spread for spread in methods if spread.driver]):
            sentences = [
                _dependence(each, f"For {_name(each)} it" if each.method else "It") for each in varying
            ]
            found.append(Paragraph(listed(sentences, _DETAILED, " "), lead))
    if len(found) > _ANSWERS:
        return [
            *found[:_ANSWERS],
            Paragraph("The other measures and estimands are under 'Across the cells'."),
        ]
    return found


def _against_target(methods: Sequence[Spread]) -> str:
    quantity = methods[0].quantity
    target, is_bias = quantity.target or 0, quantity.name == "bias"
    fault = "biased" if is_bias else f"off {target:g}"
    off = [spread for spread in methods if spread.is_off]
    off.sort(key=lambda spread: -abs(spread.worst.value.estimate - target))
    sentences = []
    for spread in off[:_DETAILED]:
        if spread.cells_off:
            told = count(spread.cells_off + spread.cells_on, "cell")
            extent = f"in {spread.cells_off:,} of {told}, at worst {_shown(spread.worst)}"
            if spread.cells_unknown:
                extent += f", with too few reps to tell in {spread.cells_unknown:,} more"
        elif spread.is_off_on_average:
            extent = f"on average, at {with_mcse(spread.average.estimate, spread.average.mcse)}"
        else:
            extent = "in some cells"
        sentences += [
            f"{_name(spread) if spread.method else 'The method'} is {fault} {extent}.",
            _dependence(spread, "That"),
        ]
    if more := off[_DETAILED:]:
        sentences.append(f"Also {fault}: {listed([*map(_name, more)], separator=', ')}.")
    rest = [spread for spread in methods if not spread.is_off]
    if others := [_name(spread) + _scope(spread) for spread in rest if spread.cells_on]:
        finding = "No bias" if is_bias else f"No departure from {target:g}"
        sentences.append(f"{finding} shows beyond Monte Carlo error in {listed(others, separator=', ')}.")
    if others := [_name(spread) for spread in rest if not spread.cells_on]:
        sentences.append(f"The cells have too few reps to tell for {listed(others, separator=', ')}.")
    return " ".join(filter(None, sentences))


def _scope(spread: Spread) -> str:
    if not spread.cells_unknown:
        return ""
    return f" ({count(spread.cells_on, 'cell')}; too few reps to tell in {spread.cells_unknown:,} more)"


def _dependence(spread: Spread, subject: str) -> str:
    if not (driver := spread.driver):
        return ""
    lowest, highest = (
        f"{_shown(end)} at {driver.factor} = {elide(end.levels[driver.factor])}"
        for end in (driver.lowest, driver.highest)
    )
    share, shares = spread.shares[driver.factor], spread.shares.values()
    degree = "most" if share >= max(*shares, 1 - sum(shares)) else "partly"
    names = driver.factor
    if driver.twins:
        names = f"{listed([driver.factor, *driver.twins], separator=' or ')}, which change together"
    return (
        f"{subject} depends {degree} on {names} ({share:.0%} of the variation), "
        f"averaging {lowest} and {highest}."
    )


def _name(spread: Spread) -> str:
    return elide(spread.method or "the method")


def _shown(extreme: Extreme) -> str:
    return with_mcse(extreme.value.estimate, extreme.value.mcse)


def _joined(labels: Iterable[str]) -> str:
    return elide(", ".join(map(elide, labels)), 200)


def _median(spread: Spread) -> str:
    places = places_for(spread.usual_mcse)
    return significant(spread.median) if places is None else fixed(spread.median, places)


def _keys(spreads: Sequence[Spread]) -> list[Column]:
    names: dict[str, list[str | None]] = {
        "estimand": [spread.estimand for spread in spreads],
        "measure": [spread.quantity.name for spread in spreads],
        "method": [spread.method for spread in spreads],
    }
    return [
        Column(name, [elide(entry or MISSING, 100) for entry in entries], key=True)
        for name, entries in names.items()
        if any(entries)
    ]


def spread_grid(spreads: Sequence[Spread], cells: int) -> Grid:
    """The typical cell and the worst one. A quantity that has no best value has both its extremes."""
    rows: list[tuple[Spread, Extreme]] = []
    for spread in spreads:
        has_best = spread.quantity.best is not None
        rows += [(spread, cell) for cell in ([spread.worst] if has_best else [spread.lowest, spread.highest])]
    repeated = [spread for spread, _ in rows]
    caption = (
        f"Each method in its median cell and its worst, of {cells:,}. The worst of many is partly chance."
    )
    name = "worst"
    if len(rows) > len(spreads):
        name = "extreme"
        caption += " Where neither direction is worse, the lowest and the highest are given."
    columns = _keys(repeated)
    if any(spread.cells < cells for spread in spreads):
        columns.append(Column("cells", [f"{spread.cells:,}" for spread in repeated], numeric=True))
    columns += [
        Column("median", [_median(spread) for spread in repeated], numeric=True),
        Column(f"{name} (MCSE)", [_shown(cell) for _, cell in rows], numeric=True),
        Column(
            f"at {_joined(spreads[0].lowest.levels)}", [_joined(cell.levels.values()) for _, cell in rows]
        ),
    ]
    return Grid(columns, caption=caption)


def leading_shares(spreads: Sequence[Spread]) -> pd.DataFrame:
    """A row for each spread, and a column for each of the factors that matter most, in that order."""
    shares = pd.DataFrame([spread.shares for spread in spreads])
    leading = shares[shares.mean().sort_values(ascending=False, kind="stable").index[:_FACTORS]]
    rest = (1 - shares.sum(axis=1)).clip(lower=0).where(pd.Series([spread.is_crossed for spread in spreads]))
    return leading.assign(**{_JOINTLY: rest}) if len(shares.columns) > 1 and rest.notna().any() else leading


def shares_caption(spreads: Sequence[Spread]) -> str:
    caption = "The share of the variation across cells, beyond Monte Carlo error, that each factor explains."
    if not all(spread.is_crossed for spread in spreads):
        caption += " The factors are not evenly crossed, so their shares can overlap."
    if (factors := len({name for spread in spreads for name in spread.shares})) > _FACTORS:
        caption += f" These are the leading {_FACTORS} of {factors:,} factors."
    return caption


def shares_grid(spreads: Sequence[Spread]) -> Grid:
    """For spreads that have shares."""
    leading = leading_shares(spreads)
    idle = [name for name in leading.columns if not (leading[name] >= 0.005).any()]
    columns = [
        Column(str(name), [MISSING if pd.isna(share) else f"{share:.0%}" for share in shares], numeric=True)
        for name, shares in leading.drop(columns=idle).items()
    ]
    caption = f"{shares_caption(spreads)} A measure is left out if its reps show none clearly."
    if factors := [name for name in idle if name != _JOINTLY]:
        caption += f" Under 1% in every row: {_joined(factors)}."
    return Grid([*_keys(spreads), *columns], caption=caption)


def overview_tables(spreads: Sequence[Spread]) -> Iterator[Table]:
    """The same at full precision, for JSON."""
    across, shares = [], []
    for spread in spreads:
        keys = {"estimand": spread.estimand, "measure": spread.quantity.name, "method": spread.method}
        row = {"cells": spread.cells, "median": spread.median}
        row |= {"mean": spread.average.estimate, "mean_mcse": spread.average.mcse}
        ends: dict[str, object] = {}
        for name, (value, cell) in {"lowest": spread.lowest, "highest": spread.highest}.items():
            ends |= {name: value.estimate, f"{name}_mcse": value.mcse, f"{name}_cell": cell}
        test = {"target": spread.quantity.target, "off_target": spread.is_off, "cells_off": spread.cells_off}
        test["cells_unknown"] = spread.cells_unknown
        across.append({**keys, **row, **ends, **test})
        shares += [{**keys, "factor": name, "share": share} for name, share in spread.shares.items()]
    if across:
        yield Table("across_cells", pd.DataFrame(across), "Each method's measures across the cells.")
    if shares:
        yield Table("factor_shares", pd.DataFrame(shares), shares_caption(spreads))
