"""A study's own modules, as opposed to installed libraries: importing them afresh, and forgetting them."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from itertools import filterfalse
from pathlib import Path
from types import CodeType, ModuleType

_LIBRARIES = (Path(__file__).parents[2], Path(os.__file__).parent)


_listeners: list[Callable[[Path, bytes], object]] = []


class _FromSource(SourceFileLoader):
    """Ignores .pyc files, which miss an edit of the same size made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        for listener in _listeners[-1:]:
            listener(absolute(self.path), source)
        return compile(source, self.path, "exec", dont_inherit=True)


@contextmanager
def on_import(listener: Callable[[Path, bytes], object]) -> Iterator[None]:
    """Tell `listener` the file and text of each module of the study before it runs. It may refuse."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


class _OwnFinder(FileFinder):
    pass


class OwnFolders:
    """A study's folder, and any that its code has put on `sys.path`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.path_before = folder, sys.path.copy()

    def __iter__(self) -> Iterator[Path]:
        added = (absolute(entry) for entry in sys.path if entry not in self.path_before)
        return iter(dict.fromkeys([self._folder, *filterfalse(is_in_library, added)]))

    def __contains__(self, name: str) -> bool:
        path = absolute(name)
        return not name.startswith("<") and any(map(path.is_relative_to, self)) and not is_in_library(path)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Afterwards the modules are forgotten, since another study may have some of the same names."""

        def finder(entry: str) -> FileFinder:
            if not (entry in self and Path(entry).is_dir()):
                raise ImportError
            return _OwnFinder(entry, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"]))

        sys.path.insert(0, str(self._folder))
        sys.path_hooks.insert(0, finder)
        sys.path_importer_cache.pop(str(self._folder), None)
        try:
            yield
        finally:
            sys.path[:] = self.path_before
            sys.path_hooks.remove(finder)
            for name in own_modules():
                del sys.modules[name]
            for entry, cached in sys.path_importer_cache.copy().items():
                if isinstance(cached, _OwnFinder):
                    del sys.path_importer_cache[entry]


def import_file(path: Path) -> ModuleType:
    # Under its own name where that is free, so that the processes of a pool can import it too.
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names or "." in path.stem
    name = "itcq_study" if taken else path.stem
    spec = importlib.util.spec_from_file_location(name, path, loader=_FromSource(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def own_modules() -> dict[str, ModuleType]:
    """Those of the study that is loaded now."""
    return {
        name: module for name, module in sys.modules.copy().items() if is_own(getattr(module, "__dict__", {}))
    }


def is_own(variables: Mapping[str, object]) -> bool:
    """Whether these are the variables of one of the study's modules."""
    return isinstance(variables.get("__loader__"), _FromSource)


def absolute(name: str | Path) -> Path:
    return Path(os.path.abspath(name))  # noqa: PTH100 (a link keeps its own name)


def is_in_library(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(installed) or any(map(path.is_relative_to, _LIBRARIES))
