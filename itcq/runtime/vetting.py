"""Deciding, without running anything, whether the files that a database names may be run.

A database may come from anyone, and it can name any file on this machine.
"""

import os
import re
import symtable
from contextlib import suppress
from pathlib import Path

from itcq.errors import CodeUnavailable, StudyError
from itcq.runtime.python.imports import imported_files
from itcq.study.code import Code, File
from itcq.study.description import Description, is_file


def vet(registered: Description) -> None:
    """Raise `CodeUnavailable` unless loading this study would run only its registered files."""
    if not is_file(registered.source):  # A built-in study is installed code, which the user chose.
        return
    main = Path(registered.source).resolve()
    if not main.is_file():
        raise CodeUnavailable(
            f"There is no study file {main}. If it has moved, run `itcq init` with its new path."
        )
    paths = {name: main.parent / name for name in (*registered.code.files, *_would_run(main, registered))}
    # Only source files are quoted in the difference. Any other may be private.
    found = {name: File.read(path, keep_text=False) for name, path in paths.items() if path.is_file()}
    # A file that is absent cannot run, and loading may write it again.
    hashes = {name: file.hash for name, file in registered.code.files.items()}
    if any(file.hash != hashes.get(name) for name, file in found.items()):
        raise CodeUnavailable(registered.refusal(list(Code(found).changes_from(registered.code))))
    if not may_define_study(main):
        raise CodeUnavailable(f"{main} defines no `study`, so it was not run.")


def _would_run(main: Path, registered: Description) -> list[str]:
    """The files that loading would run, whether or not the database lists them."""
    paths, files, is_r = [main], registered.code.files, main.suffix.lower() == ".r"
    if not is_r and registered.about.fingerprints:  # itcq 0.1.0 recognised fewer imports.
        with suppress(StudyError):  # A file with a syntax error has been edited, which its hash shows.
            paths += imported_files([main], [main.parent])
    has_r_file = any(name.lower().endswith(".r") for name in files)
    calls_r = has_r_file and any("RFunction" in (file.text or "") for file in files.values())
    if (is_r or calls_r) and "R_PROFILE_USER" not in os.environ:
        paths.append(main.with_name(".Rprofile"))
    if registered.about.locale:  # R was started at registration, so this file was looked for.
        paths.append(main.with_name(".Renviron"))
    return [os.path.relpath(path, main.parent) for path in paths]


def may_define_study(main: Path) -> bool:
    """Anyone can know the hash of a published script, so a matching hash does not make a file a study."""
    text = main.read_bytes()
    if main.suffix.lower() == ".r":
        return bool(re.search(rb"\bstudy\s*(<<?-|=)|->\s*study\b|\bsource\s*\(", text))
    try:
        names = symtable.symtable(text, main.name, "exec").get_identifiers()  # type: ignore[arg-type]
    except (SyntaxError, ValueError):
        return False
    return "study" in names or bool(re.search(rb"\bimport\s+\*", text))
