"""Importing a study, by its built-in name or from its file."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from pathlib import Path

from itcq.errors import ItcqError, StudyError
from itcq.study.code import MENTIONED, Code, imported_files, syntax_message
from itcq.study.importing import OwnFolders, absolute, import_file, own_modules
from itcq.study.study import Study


def is_file(source: str) -> bool:
    """Whether a study's source is a path, rather than a built-in name."""
    return source.lower().endswith(".py")


def main_file(source: str) -> Path:
    """Where a study's code starts."""
    if is_file(source):
        return Path(source).resolve()
    spec = importlib.util.find_spec(_built_in(source))
    assert spec and spec.origin
    return Path(spec.origin).resolve()


def _built_in(name: str) -> str:
    from importlib.metadata import entry_points

    known = {entry.name: entry.module for entry in entry_points(group="itcq.studies")}
    if name.lower().endswith(".r"):
        raise StudyError(
            f"{name} needs a study file beside it. `itcq new NAME --r` writes an example of both."
        )
    if name not in known:
        raise StudyError(
            f"There is no study {name!r}. Give a .py file, or one of: {', '.join(sorted(known))}."
        )
    return known[name]


@contextmanager
def loaded(source: str) -> Iterator[tuple[Study, Code]]:
    """Import a study, and read its code.

    Inside the block the working directory is the study's folder, its modules can be imported, and what
    is printed goes to stderr.
    """
    from itcq.study.seeds import seed_loading

    path = main_file(source)
    if not path.is_file():
        raise StudyError(f"There is no study file {path}.")
    folder = path.parent
    own = OwnFolders(folder)
    with chdir(folder), redirect_stdout(sys.stderr), own.importable() if is_file(source) else nullcontext():
        MENTIONED.clear()
        seed_loading()
        try:
            module = import_file(path) if is_file(source) else importlib.import_module(_built_in(source))
        except (Exception, SystemExit) as error:
            raise StudyError(_explain(error, path, own)) from error
        study = getattr(module, "study", None)
        if not isinstance(study, Study):
            raise StudyError(f"{path} defines no `study`. It needs a line such as: study = Study(...)")
        modules = [absolute(module.__file__ or "") for module in own_modules().values()]
        others = [*study.files, *getattr(study.run, "files", ()), *MENTIONED * is_file(source)]
        files = imported_files([path, *modules], list(own)) | {folder / name for name in others}
        yield study, Code.read(folder, files)


def _explain(error: BaseException, path: Path, own: OwnFolders) -> str:
    if isinstance(error, SyntaxError):
        return syntax_message(error, path)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
    return f"{place}: {'' if isinstance(error, ItcqError) else f'{type(error).__name__}: '}{error}"
