"""Importing a Python study, and finding the files that are its code."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from pathlib import Path

from itcq.errors import ItcqError, StudyError
from itcq.runtime.python.importing import OwnFolders, absolute, import_file, own_modules
from itcq.runtime.python.imports import imported_files, syntax_message
from itcq.runtime.r.rfunction import R_FILES
from itcq.study.code import Code
from itcq.study.seeds import seed_loading
from itcq.study.study import Study


@contextmanager
def imported(path: Path, built_in: str | None) -> Iterator[tuple[Study, Code]]:
    """The study in the file `path`, and its code. `built_in` is its module's name, if it is installed."""
    folder = path.parent
    own = OwnFolders(folder)
    with chdir(folder), redirect_stdout(sys.stderr), nullcontext() if built_in else own.importable():
        R_FILES.clear()
        seed_loading()
        try:
            module = importlib.import_module(built_in) if built_in else import_file(path)
        except (Exception, SystemExit) as error:
            raise StudyError(_explain(error, path, own)) from error
        study = getattr(module, "study", None)
        if not isinstance(study, Study):
            raise StudyError(f"{path} defines no `study`. It needs a line such as: study = Study(...)")
        modules = [absolute(module.__file__ or "") for module in own_modules().values()]
        others = [*study.files, *getattr(study.run, "files", ())]
        if not built_in:  # An installed module is imported only once, so it must declare its R files.
            others += R_FILES
        files = imported_files([path, *modules], list(own)) | {folder / name for name in others}
        yield study, Code.read(folder, files)


def _explain(error: BaseException, path: Path, own: OwnFolders) -> str:
    if isinstance(error, SyntaxError):
        return syntax_message(error, path)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
    return f"{place}: {'' if isinstance(error, ItcqError) else f'{type(error).__name__}: '}{error}"
