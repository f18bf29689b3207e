"""Undoing what a task does to its process, so that the next one starts as it did."""

import os
import shutil
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_ENVIRONMENT: dict[bytes, bytes] = vars(os.environ)["_data"]  # Reading os.environ takes fifty times as long.
_LEAVE_NO_STATE = sys.stdlib_module_names | {"numpy", "itcq"}
_IN_USE = ("Rtmp", "pymp-", "joblib_memmapping")  # The folders of R and of pools, which outlast a task.


class Settings(NamedTuple):
    folder: str
    environment: dict[bytes, bytes]
    numpy_errors: Any
    warning_filters: list[Any]


class ProcessState:
    """The working directory, the environment, and what NumPy's errors and Python's warnings do."""

    def __init__(self, like: "ProcessState | None" = None) -> None:
        now = _settings()
        self._saved: Settings = like._saved if like and like._saved == now else _copied(now)
        self._modules = len(sys.modules)

    def restore(self) -> None:
        now, saved = _settings(), self._saved
        if now != saved:
            os.chdir(saved.folder)
            if imported_since(self._modules):  # A module sets itself up only once, so that must stay.
                self._saved = _copied(now)._replace(folder=saved.folder)
            else:
                _apply(saved, now)
        self._modules = len(sys.modules)


def _settings() -> Settings:
    try:
        folder = os.getcwd()  # noqa: PTH109 (it is much quicker)
    except OSError:  # The task has removed it.
        folder = ""
    filters: Any = warnings.filters
    return Settings(folder, _ENVIRONMENT, np.geterr(), filters)


def _copied(now: Settings) -> Settings:
    return now._replace(environment=now.environment.copy(), warning_filters=now.warning_filters.copy())


def _apply(saved: Settings, now: Settings) -> None:
    for name in now.environment.keys() - saved.environment.keys():
        del os.environb[name]
    os.environb.update(saved.environment.items() - now.environment.items())
    np.seterr(**saved.numpy_errors)
    warnings.resetwarnings()  # This also makes Python forget which warnings it has passed over.
    now.warning_filters.extend(saved.warning_filters)


def imported_since(count: int) -> bool:
    """Whether a module that may have set something up was imported after the first `count`."""
    return any(name.partition(".")[0] not in _LEAVE_NO_STATE for name in list(sys.modules)[count:])


class TemporaryFiles:
    """Removes what tasks leave in the temporary folder, if a worker has given this process its own."""

    def __init__(self) -> None:
        self._folder = os.environ.pop("ITCQ_SCRATCH", "")  # No process that this one starts may empty it.
        self._kept: set[Path] = set()
        self._modules = self._changed_at = 0
        self._is_first = True

    def sweep(self) -> None:
        """Files stay if they date from loading or preparing, or from what a study may do only once.

        That is taken to be its first task, and any task that imports a library.
        """
        with suppress(OSError):
            if self._folder and os.stat(self._folder).st_mtime_ns != self._changed_at:  # noqa: PTH116
                self._remove_new(Path(self._folder))
        self._modules, self._is_first = len(sys.modules), False

    def _remove_new(self, folder: Path) -> None:
        new = {path for path in folder.iterdir() if not path.name.startswith(_IN_USE)} - self._kept
        if self._is_first or imported_since(self._modules):
            self._kept |= new
        for path in new - self._kept:
            _remove(path)
        self._changed_at = folder.stat().st_mtime_ns


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def ending_forks() -> Iterator[None]:
    pid = os.getpid()
    try:
        yield
    finally:
        exit_if_forked(pid, sys.exception())


def exit_if_forked(pid: int, error: BaseException | None = None) -> None:
    """End a process that the study has forked from `pid`, rather than let it go on as a second worker."""
    if os.getpid() == pid:
        return
    status = 0
    try:
        if isinstance(error, SystemExit):
            status = error.code if isinstance(error.code, int) else int(error.code is not None)
        elif error:
            status = 1
            traceback.print_exception(error)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)
