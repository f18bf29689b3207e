"""Importing a study, by its built-in name or from its file."""

import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from itcq.errors import ItcqError, StudyError
from itcq.study.code import Code, imported_files
from itcq.study.study import Study

_MODULE = "itcq_study"


def is_file(source: str) -> bool:
    """Whether a study's source is a path, rather than a built-in name."""
    return source.endswith(".py")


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
    if name not in known:
        raise StudyError(
            f"There is no study {name!r}. Give a .py file, or one of: {', '.join(sorted(known))}."
        )
    return known[name]


@contextmanager
def loaded(source: str) -> Iterator[tuple[Study, Code]]:
    """Import a study, and read its code.

    Inside the block the working directory is the study's folder, the modules there can be imported,
    and what is printed goes to stderr. Afterwards they are forgotten, since another study may have
    modules of the same names.
    """
    path = main_file(source)
    if not path.is_file():
        raise StudyError(f"There is no study file {path}.")
    folder = path.parent
    with chdir(folder), redirect_stdout(sys.stderr), _importing_from(folder if is_file(source) else None):
        try:
            module = _run(path) if is_file(source) else importlib.import_module(_built_in(source))
        except (Exception, SystemExit) as error:
            raise StudyError(_explain(error, path)) from error
        study = getattr(module, "study", None)
        if not isinstance(study, Study):
            raise StudyError(f"{path} defines no `study`. It needs a line such as: study = Study(...)")
        modules = _modules_in(folder) if is_file(source) else {}
        python = imported_files([path, *map(_file, modules.values())], folder)
        declared = [Path(name) for name in (*study.files, *_implied_files(study, modules))]
        yield study, Code.read(folder, [*python, *(folder / name for name in declared)])


def _implied_files(study: Study, modules: dict[str, ModuleType]) -> Iterator[Path]:
    """The files of each RFunction that the study runs, directly or from Python."""
    from itcq.study.rfunction import RFunction

    for value in (study.run, *(value for module in modules.values() for value in vars(module).values())):
        if isinstance(value, RFunction):
            yield from value.files


def _run(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_MODULE, path, loader=_FromSource(_MODULE, str(path)))
    assert spec and spec.loader
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _explain(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename or path}, line {error.lineno}: SyntaxError: {error.msg}."
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_own(f.filename, path.parent)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
    return f"{place}: {'' if isinstance(error, ItcqError) else f'{type(error).__name__}: '}{error}"


class _FromSource(SourceFileLoader):
    """Ignores .pyc files, which miss an edit of the same size made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


@contextmanager
def _importing_from(folder: Path | None) -> Iterator[None]:
    if folder is None:
        yield
        return

    def finder(entry: str) -> FileFinder:
        if not (_is_own(entry, folder) and Path(entry).is_dir()):
            raise ImportError
        return FileFinder(entry, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"]))

    search_path = sys.path.copy()
    sys.path.insert(0, str(folder))
    sys.path_hooks.insert(0, finder)
    sys.path_importer_cache.pop(str(folder), None)
    try:
        yield
    finally:
        sys.path[:] = search_path
        sys.path_hooks.remove(finder)
        for name in _modules_in(folder):
            del sys.modules[name]


def _modules_in(folder: Path) -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if isinstance(getattr(module, "__dict__", {}).get("__loader__"), _FromSource)
        and _file(module).is_relative_to(folder)
    }


def _file(module: ModuleType) -> Path:
    return Path(os.path.abspath(module.__file__ or ""))  # noqa: PTH100 (a link keeps its own name)


def _is_own(name: str, folder: Path) -> bool:
    """Whether a path is in the study's folder, and not in itcq or a Python installed below it."""
    path = Path(name).absolute()
    libraries = (Path(__file__).parents[1], Path(os.__file__).parent)
    return (
        not name.startswith("<")
        and path.is_relative_to(folder)
        and not {"site-packages", "dist-packages"} & set(path.relative_to(folder).parts)
        and not any(path.is_relative_to(library) for library in libraries)
    )
