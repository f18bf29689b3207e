"""Undoing what a task does to its process, so that the next one starts as it did."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

_ENVIRONMENT: dict[bytes, bytes] = vars(os.environ)["_data"]  # Reading os.environ takes fifty times as long.
_LEAVE_NO_STATE = sys.stdlib_module_names | {"numpy", "itcq"}


class Settings(NamedTuple):
    folder: str
    environment: dict[bytes, bytes]
    numpy_errors: Any
    warning_filters: list[Any]


class ProcessState:
    """The working directory, the environment, and what NumPy's errors and Python's warnings do."""

    def __init__(self, like: "ProcessState | None" = None) -> None:
        now = _settings()
        self._saved: Settings = like._saved if like and like._saved == now else _copied(Settings(*now))
        self._modules = len(sys.modules)

    def restore(self) -> None:
        if _settings() != self._saved:
            now, saved = Settings(*_settings()), self._saved
            os.chdir(saved.folder)
            if imported_since(self._modules):  # A module sets itself up only once, so that must stay.
                self._saved = _copied(now)._replace(folder=saved.folder)
            else:
                _apply(saved, now)
        self._modules = len(sys.modules)


def _settings() -> tuple[Any, ...]:
    """The fields of `Settings`, as a plain tuple: this is read for every part."""
    try:
        folder = os.getcwd()  # noqa: PTH109 (it is much quicker)
    except OSError:  # The task has removed it.
        folder = ""
    return folder, _ENVIRONMENT, np.geterr(), warnings.filters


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
