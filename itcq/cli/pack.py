"""The command that packs a study for a co-author or an archive."""

import hashlib
from pathlib import Path
from typing import Annotated

import typer

from itcq.cli.common import DEFAULT_DB, Db, log, opened, output_path, study_names
from itcq.cli.data import extension_of
from itcq.cli.studies import Name


def pack(
    study: Name,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.zip", help="The pack.")],
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A registered file to leave out, such as private data."),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Zip one study: its database, its files and its report.

    Unzipped anywhere, `report`, `replay` and `work` go on from there. Packed just after `init`, it is the
    registration.

    \b
    Example:
      itcq pack maic -o maic.zip
    """
    extension_of(output, [".zip"])
    from itcq.registration.refreshing import adopt_released
    from itcq.report.pack import pack
    from itcq.report.passwords import Passwords

    with opened(db) as database:
        [name] = study_names(database, [study])
        target = output_path(database, output)
        adopt_released(database, [name])
        contents = pack(database, name, target, Passwords(db), without or [])
    log.info("%s", "\n".join(contents.lines()))
    with target.open("rb") as written:
        log.info("Wrote %s, whose SHA-256 is %s.", output, hashlib.file_digest(written, "sha256").hexdigest())
