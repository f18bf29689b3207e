"""The command that makes the tables of a paper."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, output_path, study_names
from itcq.cli.data import Measures, extension_of, names_in
from itcq.cli.studies import Name

if TYPE_CHECKING:
    import pandas as pd


def table(
    study: Name,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="The factors to keep; the others are averaged over. By default, all."
        ),
    ] = None,
    measures: Measures = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR=LEVEL", help="Also takes method and estimand.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=".csv, .md, .tex or .docx. By default, text."),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Make a table of performance, with Monte Carlo standard errors.

    \b
    Example:
      itcq table maic --by method -o table.tex
    """
    extension = extension_of(output, [".txt", ".csv", ".md", ".tex", ".docx"])
    from rich.console import Console

    from itcq.analysis.analysis import measured
    from itcq.analysis.levels import with_exact_levels
    from itcq.analysis.tabulation import tabulate
    from itcq.output import save, show
    from itcq.registration.selecting import parse_where
    from itcq.report.formats.text import render_text
    from itcq.report.paper import cautions, paper_grid, render_table
    from itcq.store.stored_study import read_study

    with opened(db) as database:
        [name] = study_names(database, [study])
        target = output and output_path(database, output)
        record = read_study(database, name)
    description = record.registration.description
    cells = list(description.design.cells.values())
    selection = parse_where([with_exact_levels(text, cells) for text in where or ()], description)
    analysis = measured(record)
    tabulation = tabulate(analysis, None if by is None else names_in(by), names_in(measures), selection)
    if not target:
        width = max(Console().width, 60) if sys.stdout.isatty() else 120
        show(render_text([paper_grid(analysis, tabulation, selection)], width=width, colour=False))
        return
    if extension == ".csv":
        _save_csv(target, tabulation.frame)
    else:
        save(target, render_table(paper_grid(analysis, tabulation, selection), extension))
    log.info("%s", " ".join([f"Wrote {output}.", *cautions(analysis, tabulation)]))


def _save_csv(path: Path, frame: "pd.DataFrame") -> None:
    from itcq.cli.tables import text_stream, write_csv
    from itcq.study.cells import level_json

    def stored(value: object) -> object:
        """As `itcq export` writes it, so that the two files can be merged."""
        if isinstance(value, tuple):
            return level_json(value)
        return int(value) if isinstance(value, bool) else None if value != value else value

    rows = ([stored(value) for value in row] for row in frame.itertuples(index=False))
    with text_stream(path) as stream:
        write_csv(stream, list(frame.columns), rows, exact="itcq.performance() in Python")
