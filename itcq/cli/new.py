"""The command that writes a first study."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from itcq.cli.common import DEFAULT_DB, log
from itcq.errors import ItcqError


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The study's name, and its file's.")],
    r: Annotated[bool, typer.Option("--r", help="Write the simulation in R.")] = False,
    db: Annotated[str, typer.Option("--db", hidden=True)] = DEFAULT_DB,
) -> None:
    """Write a short study that runs as it is.

    \b
    Example:
      itcq new mystudy --r && itcq run mystudy.py
    """
    import re

    import jinja2

    from itcq.study.study import check_study_name

    path = Path(f"{name.removesuffix('.py')}.py")
    if not re.fullmatch(r"\w[\w .-]*", path.stem):
        raise ItcqError(f"Name the study with letters, digits, spaces, '.', '-' and '_', not {path.stem!r}.")
    check_study_name(path.stem)
    files = {path: "r.py", path.with_suffix(".R"): "model.R"} if r else {path: "python.py"}
    if taken := [str(file) for file in files if file.exists()]:
        raise ItcqError(f"{taken[0]} already exists. Choose another name.")
    templates = jinja2.Environment(loader=jinja2.PackageLoader("itcq.cli"), keep_trailing_newline=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, template in files.items():
        file.write_text(templates.get_template(f"{template}.jinja").render(name=path.stem), "utf-8")
    log.info("Wrote %s. Next: itcq run %s", " and ".join(map(str, files)), shlex.quote(str(path)))
