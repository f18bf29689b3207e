"""Commands that take what is stored out of the database."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, output_path, study_names
from itcq.cli.studies import Name
from itcq.errors import ItcqError

if TYPE_CHECKING:
    from itcq.store.database import Database
    from itcq.store.engine.transaction import Transaction


class Format(StrEnum):
    text = "text"
    json = "json"
    md = "md"
    html = "html"


class FigureFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"
    png = "png"


_EXTENSIONS = {
    ".txt": "text",
    ".json": "json",
    ".md": "md",
    ".markdown": "md",
    ".html": "html",
    ".htm": "html",
}

FormatOption = Annotated[Format | None, typer.Option(help="By default, from the extension of -o, or text.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")]
Measures = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Performance measures, or metrics for their means.")
]


def names_in(options: list[str] | None) -> list[str]:
    """The names in an option that takes a list with commas, and may be repeated."""
    names = (name.strip() for option in options or () for name in option.split(","))
    return list(dict.fromkeys(filter(None, names)))


def extension_of(output: Path | None, known: list[str]) -> str:
    """One of the `known` extensions. Stdout, and a name that has none, get the first."""
    extension = output.suffix.lower() if output and output.suffix else known[0]
    if extension not in known:
        raise ItcqError(
            f"This command cannot write {extension} files. End the name in one of: {', '.join(known)}."
        )
    return extension


def check_report_request(format: Format | None, output: Path | None) -> str:
    """The report's format. It raises if such a report could not be written, so call it before any work."""
    if output:
        target = output.expanduser().resolve()
        if target.is_dir():
            raise ItcqError(f"{output} is a folder. Give -o the name of a file.")
        if not target.parent.is_dir():
            raise ItcqError(f"There is no folder {target.parent} to write {target.name} in.")
    if format or not (output and output.suffix):
        return str(format or Format.text)
    if output.suffix.lower() not in _EXTENSIONS:
        raise ItcqError(f"The format of {output} is not clear from its name. Add --format text|json|md|html.")
    return _EXTENSIONS[output.suffix.lower()]


def report(
    studies: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY]...", help="By default, all.")
    ] = None,
    format: FormatOption = None,
    output: Output = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also save each figure there.")
    ] = None,
    figure_format: Annotated[FigureFormat, typer.Option(help="For --figures.")] = FigureFormat.svg,
    target_mcse: Annotated[
        float | None, typer.Option(help="For a pilot: the MCSE to size the study for.")
    ] = None,
    measures: Measures = None,
    loops: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The factors' order in figures, outermost first.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Compute the verdicts from the stored results.

    \b
    Example:
      itcq report mod11 -o report.html
    """
    chosen = check_report_request(format, output)
    if target_mcse is not None and not target_mcse > 0:
        raise typer.BadParameter("it must be above 0.", param_hint="--target-mcse")
    with opened(db) as database:
        names = study_names(database, studies)
        from itcq.registration.refreshing import adopt_released
        from itcq.report import write_report

        adopt_released(database, names)
        write_report(
            database,
            names,
            format=chosen,
            output=output and output_path(database, output),
            figures=figures and figures.resolve(),
            figure_format=str(figure_format),
            target_mcse=target_mcse,
            measures=names_in(measures),
            loops=names_in(loops),
        )
    if output:
        log.info("Wrote %s.", output)


def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="One statement. docs/sql.md lists the views.")
    ],
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Run a read-only query.

    \b
    Example:
      itcq sql "SELECT * FROM progress"
    """
    from itcq.cli.tables import write_aligned, write_csv

    with opened(db) as database:
        database.read_once(lambda tx: (write_csv if csv else write_aligned)(sys.stdout, *tx.stream(query)))


def export(study: Name, output: Output = None, db: Db = DEFAULT_DB) -> None:
    """Write a study's results as .csv, or as .rds for R.

    Rows are sorted by cell, rep and method, and numbers have full precision.

    \b
    Example:
      itcq export mod11 -o mod11.csv
    """
    extension = extension_of(output, [".csv", ".rds"])
    with opened(db) as database:
        [name] = study_names(database, [study])
        target = output and output_path(database, output)
        if target and extension == ".rds":
            _export_rds(database, name, target)
        else:
            _export_csv(database, name, target)
    if output:
        log.info("Wrote %s.", output)


def _export_csv(db: "Database", name: str, target: Path | None) -> None:
    from itcq.cli.tables import text_stream, write_csv
    from itcq.store.results import Results
    from itcq.store.studies import study_id

    def write(tx: "Transaction") -> None:
        results = Results(tx, study_id(tx, name))
        text = [place for place, kinds in enumerate(results.kinds.values()) if "str" in kinds]
        exact = "`-o FILE.rds` for R, or itcq.results() in Python"
        write_csv(stream, list(results.kinds), results.rows(), text, exact)

    with text_stream(target) as stream:
        db.read_once(write)


def _export_rds(db: "Database", name: str, target: Path) -> None:
    from itcq.output import replacing
    from itcq.runtime.r.rds import write_frame
    from itcq.store.typed_results import typed_results

    frame = db.read(lambda tx: typed_results(tx, name))
    with replacing(target) as partial:
        write_frame(frame, partial)


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new SQLite file.")], db: Db = DEFAULT_DB
) -> None:
    """Copy the database, safely even while workers run.

    \b
    Example:
      itcq backup monday.db
    """
    from itcq.store.backup import backup

    with opened(db) as database:
        backup(database, output_path(database, file))
    log.info("Wrote %s.", file)
