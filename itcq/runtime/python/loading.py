"""Importing a Python study, and finding the files that are its code."""

import ast
import importlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType

from itcq.errors import ItcqError, StudyError
from itcq.runtime.python.generators import generators_in
from itcq.runtime.python.importing import OwnFolders, absolute, import_file, on_import, own_modules
from itcq.runtime.python.imports import imported_files, syntax_message
from itcq.runtime.python.isolation import ending_forks
from itcq.runtime.python.observing import Observer
from itcq.runtime.r.rfunction import R_FILES
from itcq.study.code import Code, File
from itcq.study.seeds import seed_loading
from itcq.study.study import Study


@dataclass(frozen=True)
class Loaded:
    """A study, and what it is made of."""

    study: Study
    code: Code
    path: Path
    folders: OwnFolders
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
    own = OwnFolders(path.parent)
    with chdir(path.parent), redirect_stdout(sys.stderr), nullcontext() if built_in else own.importable():
        R_FILES.clear()
        seed_loading()
        yield _load_installed(path, built_in, own) if built_in else _load_file(path, own)


def _load_file(path: Path, own: OwnFolders) -> Loaded:
    folder, observer = path.parent, Observer(path.parent)
    ran: dict[Path, bytes] = {}
    with observer.watching(), on_import(ran.__setitem__):
        study = _study_in(lambda: import_file(path), path, own)
    declared = _declared_files(study, folder)
    scripts = [file for file in declared if file.suffix == ".py"]
    # A module that has run is hashed by the text that ran, whatever its file holds by now.
    sources = {file: file.read_bytes() for file in imported_files([*ran, *scripts], list(own))} | ran
    r_files = set(map(absolute, R_FILES))
    observed = observer.inputs() - sources.keys() - declared - r_files
    # Nobody asked for the contents of these to be copied into the database, and they may be private.
    known = {file: File.read(file, keep_text=False) for file in observed}
    known |= {file: File.of(source) for file, source in sources.items()}
    code = Code.read(folder, declared | r_files, known)
    observer.check_unchanged(declared | observed | r_files)
    return Loaded(study, code, path, own, sources, _by_file(own_modules().values()), declared | observed)


def _load_installed(path: Path, name: str, own: OwnFolders) -> Loaded:
    """An installed module is imported only once, so it must declare all the files that it reads."""
    study = _study_in(lambda: importlib.import_module(name), path, own)
    declared = _declared_files(study, path.parent)
    sources = {file: file.read_bytes() for file in imported_files([path], list(own))}
    code = Code.read(path.parent, {*sources, *declared})
    return Loaded(study, code, path, own, sources, _installed_modules(path, list(own)), declared)


def _study_in(run: Callable[[], ModuleType], path: Path, own: OwnFolders) -> Study:
    try:
        with ending_forks():
            module = run()
    except (Exception, SystemExit) as error:
        raise StudyError(_explain(error, path, own)) from error
    study = getattr(module, "study", None)
    if not isinstance(study, Study):
        raise StudyError(f"{path} defines no `study`. It needs a line such as: study = Study(...)")
    return study


def _declared_files(study: Study, folder: Path) -> set[Path]:
    return {absolute(folder / name) for name in [*study.files, *getattr(study.run, "files", ())]}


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
