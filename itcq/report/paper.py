"""The table of a paper: performance by method and by the factors that its author chooses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from itcq.analysis.analysis import Analysis
from itcq.analysis.levels import level_labels
from itcq.analysis.tabulation import Tabulation
from itcq.report.document import Column, Grid
from itcq.report.formats.markdown import render_markdown
from itcq.report.formats.text import render_text
from itcq.report.grids import is_numeric
from itcq.report.notices import progress
from itcq.rounding import MISSING, column_with_mcse, count, fixed, listed, places_for, significant
from itcq.study.selection import levels_in

_HEADINGS = {"method": "Method", "estimand": "Estimand"}


def paper_grid(analysis: Analysis, table: Tabulation, where: Mapping[str, Any]) -> Grid:
    """The rounded table. A count that is the same in every row goes into the caption."""
    frame = table.frame
    columns = [
        Column(_HEADINGS.get(key, key), _labels(analysis, frame[key]), is_numeric(frame[key]), key=True)
        for key in table.keys
    ]
    counts = {"Cells": frame["n_cells"], "Reps": frame["n_reps"], "Failed": frame["n_failed"]}
    for heading, numbers in counts.items():
        if numbers.nunique() > 1 or (heading == "Failed" and numbers.any()):
            columns.append(Column(heading, [f"{number:,}" for number in numbers], numeric=True))
    columns += [Column(each.title, _entries(frame, each.name), numeric=True) for each in table.quantities]
    grid = Grid(columns)
    return replace(
        grid, caption=" ".join([*_description(analysis, table, where, grid), *cautions(analysis, table)])
    )


def cautions(analysis: Analysis, table: Tabulation) -> list[str]:
    """What must be said of the numbers in any format."""
    sentences = []
    if analysis.status != "final":
        sentences.append(f"{analysis.status.capitalize()}. {progress(analysis)}")
    if table.wild:
        sentences.append(f"{count(table.wild, 'wild estimate')}, which the report lists, are not left out.")
    if table.averaged and any(
        table.frame[f"{quantity.name}_cells"].between(1, table.frame["n_cells"] - 1).any()
        for quantity in table.quantities
    ):
        sentences.append(
            "Some means cover only the cells that have a value, and say how many. "
            "Means over different cells cannot be compared."
        )
    return sentences


def _entries(frame: pd.DataFrame, name: str) -> list[str]:
    entries = column_with_mcse(frame[name].tolist(), frame[f"{name}_mcse"].tolist())
    for row, values in enumerate(frame.to_dict("records")):
        if entries[row] == MISSING:
            continue
        if values[f"{name}_n"] not in (0, values["n_reps"]):
            entries[row] += f" [n={values[f'{name}_n']:,}]"
        cells = values.get(f"{name}_cells", 1)
        if cells > 1:
            # The ends of a range are single cells, which are less precise than their mean.
            mcse = values[f"{name}_mcse"] * cells**0.5
            places = places_for(mcse) if mcse > 1e-12 * abs(values[name]) else None  # Less is rounding error.
            ends = values[f"{name}_min"], values[f"{name}_max"]
            low, high = (significant(end) if places is None else fixed(end, places) for end in ends)
            entries[row] += f"\n{low} to {high}"
        if cells < values["n_cells"]:
            entries[row] += f"\n{cells:,} of {values['n_cells']:,} cells"
    return entries


def _labels(analysis: Analysis, keys: pd.Series) -> list[str]:
    """Levels are told apart from all those of the study, so that every table spells them alike."""
    others = [cell.values.get(str(keys.name).removesuffix(" (factor)")) for cell in analysis.record.cells]
    return level_labels([*keys, *others])[: len(keys)]


def _description(analysis: Analysis, table: Tabulation, where: Mapping[str, Any], grid: Grid) -> list[str]:
    frame = table.frame
    by = f" by {', '.join(table.keys)}" if table.keys else ""
    conditions = [
        f"{name} = {' or '.join(_labels(analysis, pd.Series(levels_in(levels), name=name, dtype=object)))}"
        for name, levels in where.items()
    ]
    sentences = [f"Performance in {analysis.name}{by}{', at ' if where else ''}{' and '.join(conditions)}."]
    same = [
        count(int(frame[column].iat[0]), noun)
        for column, noun in {"n_cells": "cell", "n_reps": "rep"}.items()
        if frame[column].nunique() == 1 and (noun == "rep" or table.averaged)
    ]
    if same:
        sentences.append(f"Each row has {' and '.join(same)}.")
    if table.averaged:
        sentences.append(
            f"Entries are means over {listed(table.averaged, 12, ', ')}, in which cells count equally, "
            "with the range of the cells beneath."
        )
    sentences.append("Monte Carlo standard errors are in parentheses.")
    if any("[n=" in entry for column in grid.columns if column.numeric for entry in column.entries):
        sentences.append("[n=…] marks a value that rests on another number of reps.")
    names = {quantity.name for quantity in table.quantities}
    if analysis.performance and names & {"coverage", "bias_eliminated_coverage", "power"}:
        sentences.append(f"The nominal level is {100 * analysis.about.level:g}%.")
    if analysis.performance and "relative_precision" in names and analysis.performance.reference:
        sentences.append(f"The gain in precision is over {analysis.performance.reference}.")
    return sentences


def render_table(grid: Grid, extension: str) -> bytes:
    """The file for an extension such as '.tex'."""
    if extension == ".docx":
        from itcq.report.formats.word import render_word

        return render_word(grid)
    if extension == ".tex":
        from itcq.report.formats.latex import render_latex

        return render_latex(grid).encode()
    if extension == ".md":
        return render_markdown([grid], {}).encode()
    return render_text([grid], width=120, colour=False).encode()
