"""Importing a Python study, and finding the files that are its code."""

import ast
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType

from itcq.errors import ItcqError, StudyError
from itcq.runtime.python.generators import generators_in
from itcq.runtime.python.importing import OwnFolders, absolute, import_file, own_modules
from itcq.runtime.python.imports import imported_files, syntax_message
from itcq.runtime.r.rfunction import R_FILES
from itcq.study.code import Code
from itcq.study.seeds import seed_loading
from itcq.study.study import Study


@dataclass(frozen=True)
class Loaded:
    """A study, and what it is made of."""

    study: Study
    code: Code
    path: Path
    folders: list[Path]  # Where its own modules are found.
    sources: dict[Path, bytes]  # Of those modules, including the ones that only a function imports.
    modules: dict[Path, ModuleType]  # The ones that loading imports, in order.
    data: set[Path]  # The files that any of its code might read.

    @cached_property
    def generators(self) -> list[object]:
        """Those that the modules keep. Looking inside an object can change their order, so it is kept."""
        return list(generators_in(own_modules()))


@contextmanager
def imported(path: Path, built_in: str | None) -> Iterator[Loaded]:
    """The study in the file `path`. `built_in` is its module's name, if it is installed."""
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
        folders = list(own)
        modules = _installed_modules(path, folders) if built_in else _by_file(own_modules().values())
        sources = {file: file.read_bytes() for file in imported_files([path, *modules], folders)}
        data = {absolute(folder / name) for name in [*study.files, *getattr(study.run, "files", ())]}
        # An installed module is imported only once, so it must declare its R files.
        code = Code.read(folder, {*sources, *data, *(() if built_in else R_FILES)})
        yield Loaded(study, code, path, folders, sources, modules, data)


def _installed_modules(path: Path, folders: list[Path]) -> dict[Path, ModuleType]:
    """The modules that a built-in study always imports, whichever others this process has imported."""
    present = _by_file(sys.modules.copy().values())
    files = imported_files([path], folders, ast.iter_child_nodes)
    return {file: present[file] for file in sorted(files) if file in present}


def _by_file(modules: Iterable[ModuleType]) -> dict[Path, ModuleType]:
    files = [(getattr(module, "__dict__", {}).get("__file__"), module) for module in modules]
    return {absolute(file): module for file, module in files if isinstance(file, str)}


def _explain(error: BaseException, path: Path, own: OwnFolders) -> str:
    if isinstance(error, SyntaxError):
        return syntax_message(error, path)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
    return f"{place}: {'' if isinstance(error, ItcqError) else f'{type(error).__name__}: '}{error}"
