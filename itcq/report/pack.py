"""One study as a zip file: its database, its registered files and its report."""

import html
import os
import re
import shlex
import shutil
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from itcq import __version__
from itcq.errors import CodeUnavailable, ItcqError
from itcq.output import replacing
from itcq.report.passwords import Passwords, is_for_passwords
from itcq.report.writing import RulesFailed, write_report
from itcq.runtime.loading import folder_of, load_registered
from itcq.store.database import Database
from itcq.store.extract import compact, extract, first_task, point_at, stored_texts
from itcq.store.studies import registration
from itcq.study.code import File
from itcq.study.description import Description, is_file
from itcq.study.spelling import suggestion

_DATABASE, _REPORT, _README = _OWN = ("itcq.db", "report.html", "README.txt")


@dataclass
class Contents:
    """What became of each registered file. `problem` says why the study cannot run from the pack alone."""

    packed: dict[str, str] = field(default_factory=dict)  # Each one's path in the pack.
    left_out: dict[str, str] = field(default_factory=dict)  # Why.
    problem: str = ""

    def lines(self) -> list[str]:
        lines = [f"  {path}" for path in self.packed.values()]
        lines += [f"Left out: {name}, which {reason}." for name, reason in self.left_out.items()]
        return ["The study's files in the pack:", *lines, *filter(None, [self.problem])]


def pack(db: Database, name: str, output: Path, passwords: Passwords, without: Collection[str]) -> Contents:
    """Write the pack. The registered files that are named in `without` stay out of it."""
    stored = db.read(partial(registration, name=name))
    study = stored.description
    for unwanted in without:
        if unwanted not in study.code.files:
            hint = suggestion(unwanted, study.code.files)
            raise ItcqError(f"--without names {unwanted!r}, which is not a registered file. {hint}")
    with TemporaryDirectory(prefix="itcq-") as scratch:
        root = Path(scratch).resolve()
        folder = _place(study)
        contents = _copy_files(study, root, folder, passwords, without)
        extract(db, name, root / _DATABASE, passwords.blanked, contents.packed.keys())
        source = str(folder / Path(study.source).name) if is_file(study.source) else study.source
        moved = replace(study, source=str(root / source)) if is_file(source) else study
        contents.problem = _way_on(source) if contents.left_out else _why_not_runnable(moved)
        with Database(str(root / _DATABASE)) as copy:
            if copy.read(partial(registration, name=name)).key != stored.key:
                raise ItcqError(f"{name} was amended while it was being packed. Pack it again.")
            # The report is made from the copy, so that both are of the same moment.
            point_at(copy, (study if contents.problem else moved).source)
            with suppress(RulesFailed):  # The report says so itself.
                write_report(copy, [name], format="html", output=root / _REPORT)
            point_at(copy, source)
            task_id = copy.read(first_task)
        compact(root / _DATABASE)
        if passwords.are_among(stored_texts(root / _DATABASE)):
            raise ItcqError(f"{name} has a password in its cells or its results, so it cannot be packed.")
        shown = re.split("<[^>]*>", (root / _REPORT).read_text("utf-8"))
        if passwords.are_among(map(html.unescape, shown)):
            raise ItcqError(f"{name} has a password in its report, so it cannot be packed.")
        (root / _README).write_text(_readme(study, contents, task_id), "utf-8")
        with replacing(output) as zipped, zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (*_OWN, *contents.packed.values()):
                archive.write(root / path, path)
    return contents


def _place(study: Description) -> Path:
    """The study's folder within the pack: deep enough for a file such as ../shared/x.py to lie inside too."""
    folder = folder_of(study)
    depth = max(Path(name).parts.count("..") for name in study.code.files)
    if not is_file(study.source):  # Its files are there only to be read, since itcq has its own.
        depth = max(depth, 1)
    place = Path(*folder.parts[max(1, len(folder.parts) - depth) :])
    tops = [Path(os.path.normpath(place / name)).parts[0].lower() for name in study.code.files]
    taken = tuple(name.lower() for name in _OWN)
    return "study" / place if any(top.startswith(taken) for top in tops) else place


def _copy_files(
    study: Description, root: Path, place: Path, passwords: Passwords, without: Collection[str]
) -> Contents:
    """Copy each file as it was registered. Of one that has been edited since, the database has the text."""
    contents, folder = Contents(), folder_of(study)
    for name, registered in study.code.files.items():
        original, copy = folder / name, Path(os.path.normpath(root / place / name))
        if not copy.is_relative_to(root):
            raise ItcqError(f"The registered file {name} has no place in a pack.")
        if name in without:
            contents.left_out[name] = "--without names"
        elif is_for_passwords(name):
            contents.left_out[name] = "often holds passwords"
        elif not _restore(original, registered, copy):
            contents.left_out[name] = "is gone, or has changed since it was registered"
        elif passwords.are_in(copy):
            copy.unlink()
            contents.left_out[name] = "holds a password"
        else:
            contents.packed[name] = str(copy.relative_to(root))
    return contents


def _restore(original: Path, registered: File, copy: Path) -> bool:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if original.is_file():
        shutil.copy(original, copy)
        if File.read(copy, keep_text=False).hash == registered.hash:
            return True
    copy.write_bytes((registered.text or "").encode())
    if File.read(copy, keep_text=False).hash == registered.hash:
        return True
    copy.unlink()
    return False


def _way_on(source: str) -> str:
    return (
        "`report` works without what is left out. `work` and `replay` need it back in its place, unchanged.\n"
        "If no result depends on it, as is usual with .Renviron, this keeps them all and goes on:\n"
        f"  itcq amend {shlex.quote(source)} --keep --reason 'Files were left out of the pack.'"
    )


def _why_not_runnable(moved: Description) -> str:
    try:
        with load_registered(moved):
            return ""
    except CodeUnavailable as error:
        changes = [line for line in str(error).splitlines() if line.startswith(" ")]
        opening = (
            "`work` and `replay` will refuse the study, since it does not load the same from another folder. "
            "It may name a file by its absolute path, or need one that is not registered:"
        )
        return "\n".join([opening, *(changes or [f"  {error}"])])


def _readme(study: Description, contents: Contents, task_id: int) -> str:
    replay = f"itcq replay {task_id}"
    lines = [
        f"The simulation study {study.name}, packed by itcq {__version__}.",
        "",
        f"{_REPORT} is its report, with the protocol. {_DATABASE} is an SQLite file with its results so far.",
        f"Design SHA-256: {study.design_hash}",
        f"Code SHA-256:   {study.code.hash}",
        "",
        "With itcq installed, run these in this folder. Each runs the study's code.",
        "  itcq report      computes the report again",
        f"  {replay:16} runs that task again, and compares it with what is stored",
        "  itcq work        runs the tasks that are left",
        "",
        *contents.lines(),
    ]
    return "\n".join(lines) + "\n"
