"""The command that writes a first study."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from itcq.cli.common import DEFAULT_DB, log
from itcq.errors import ItcqError


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The study's name, and its file's.")],
    r: Annotated[bool, typer.Option("--r", help="Write the study in R.")] = False,
    db: Annotated[str, typer.Option("--db", hidden=True)] = DEFAULT_DB,
) -> None:
    """Write a short study that runs as it is.

    \b
    Example:
      itcq new mystudy --r && itcq run mystudy.R
    """
    import re

    import jinja2

    from itcq.study.study import check_study_name

    is_r = r or name.endswith((".R", ".r"))
    path = Path(re.sub(r"\.(py|R|r)$", "", name) + (".R" if is_r else ".py"))
    if not re.fullmatch(r"\w[\w .-]*", path.stem):
        raise ItcqError(f"Name the study with letters, digits, spaces, '.', '-' and '_', not {path.stem!r}.")
    check_study_name(path.stem)
    if path.exists():
        raise ItcqError(f"{path} already exists. Choose another name.")
    templates = jinja2.Environment(loader=jinja2.PackageLoader("itcq.cli"), keep_trailing_newline=True)
    template = templates.get_template("study.R.jinja" if is_r else "python.py.jinja")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(template.render(name=path.stem), "utf-8")
    log.info("Wrote %s. Next: itcq run %s", path, shlex.quote(str(path)))
