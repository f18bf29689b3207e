"""Which files a study reads as it loads, as Python's audit events tell."""

import hashlib
import importlib.util
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from itcq.errors import StudyError
from itcq.runtime.python.importing import absolute, is_in_library, is_own
from itcq.study.code import File

_STARTS_PROGRAM = {"subprocess.Popen", "os.system", "os.posix_spawn"}
_EVENTS = {"open", "import", "ctypes.dlopen", "os.rename", *_STARTS_PROGRAM}
_NO_INPUT_FOLDER = re.compile(r"\..+|__pycache__|.+\.(egg|dist)-info")
_DATABASE = re.compile(r".+\.(db|sqlite3?)|.+-(wal|shm|journal)")

_observers: list["Observer"] = []


class Observer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[Path, tuple[int, int] | None] = {}  # Each file's stamp when it was first opened.
        self._written: set[Path] = set()
        self._started = time.time_ns()
        self._first_program: int | None = None  # When the study first started one, whose writes are unseen.

    @contextmanager
    def watching(self) -> Iterator[None]:
        _add_hook()
        _observers.append(self)
        try:
            yield
        finally:
            _observers.remove(self)
        self._remember_written()

    def inputs(self) -> set[Path]:
        """The files that were read, without those that the study has made, now or in an earlier load."""
        read = (path for path in self._read.keys() - self._written if path.is_file())
        return {path for path in read if not self._was_made(path)}

    def check_unchanged(self, paths: Iterable[Path]) -> None:
        """Refuse files that, when the study read them, may not have been what they are now."""
        for path in set(paths) - self._written:
            if path in self._read:
                changed = _stamp(path) != self._read[path]
            else:  # Compiled code can read a file unseen.
                changed = self._started < path.stat().st_ctime_ns < (self._first_program or time.time_ns())
            if changed:
                raise StudyError(f"{path} changed while the study was loading. Try again.")

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_PROGRAM:
            self._first_program = self._first_program or time.time_ns()
            return
        name = arguments[1] if event in ("import", "os.rename") else arguments[0]
        if not isinstance(name, str | bytes | os.PathLike):
            return
        path = absolute(os.fsdecode(name))
        writes = event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT))
        if path.suffix == ".pyc" and not writes:  # A module's cache is read in place of its source.
            with suppress(ValueError):
                path = Path(importlib.util.source_from_cache(path))
        if not self._belongs_to_study(path, by_relative_name=not os.path.isabs(name)):  # noqa: PTH117
            return
        is_own_extension = event == "import" and path.is_relative_to(self._folder)
        if writes:
            self._written.add(path)
        elif path not in self._read and (is_own_extension or not _is_importing()):
            self._read[path] = _stamp(path)

    def _belongs_to_study(self, path: Path, *, by_relative_name: bool) -> bool:
        """Whether a file is in the study's folder or near it, and is no library, cache or database."""
        parent = self._folder.parent
        is_shared = parent in (parent.parent, Path(tempfile.tempdir or "/tmp"))
        if not (by_relative_name or path.is_relative_to(self._folder if is_shared else parent)):
            return False
        folders = Path(os.path.relpath(path.parent, self._folder)).parts
        return not (
            is_in_library(path)
            or any(_NO_INPUT_FOLDER.fullmatch(name) for name in folders if name != "..")
            or _DATABASE.fullmatch(path.name)
            or any(path.is_relative_to(absolute(place)) for place in _own_places() if place)
        )

    def _was_made(self, path: Path) -> bool:
        with suppress(OSError):
            return self._record(path).read_text() == File.read(path).hash
        return False

    def _remember_written(self) -> None:
        """A study may keep a cache, which one load writes and later ones only read."""
        if self._first_program:
            stamps = {path: stamp for path, stamp in self._read.items() if stamp}
            self._written |= {path for path, (changed, _) in stamps.items() if changed > self._first_program}
        for path in self._written:
            with suppress(OSError):
                digest, record = File.read(path).hash, self._record(path)
                if not (record.exists() and record.read_text() == digest):
                    record.parent.mkdir(parents=True, exist_ok=True)
                    record.write_text(digest)

    def _record(self, path: Path) -> Path:
        """Where the hash of a file that the study has made is kept."""
        name = hashlib.sha256(os.fsencode(os.path.relpath(path, self._folder))).hexdigest()[:16]
        return self._folder / "__pycache__" / "itcq" / name


@cache
def _add_hook() -> None:
    """A hook cannot be removed, so there is just one, which returns at once when nobody is watching."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _observers and event in _EVENTS:
            _observers[-1].note(event, arguments)

    sys.addaudithook(hook)


def _own_places() -> list[str | None]:
    named = [os.environ.get(name) for name in ("ITCQ_DB", "ITCQ_CACHE", "NUMBA_CACHE_DIR")]
    return [*named, platformdirs.user_cache_dir()]


def _is_importing() -> bool:
    """Whether a module is being imported, and it is not yet the study's own code that is running.

    What is read then is a library's, and depends on whether this process had imported that already.
    """
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if is_own(frame.f_globals):
            return False
        if frame.f_code.co_name == "_find_and_load":
            return True
    return False


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_ctime_ns, status.st_size
    return None
