"""Removing what tasks leave in the temporary folder, if a worker has given this process its own."""

import gc
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from itcq.runtime.python.isolation import imported_since

_IN_USE = ("Rtmp", "pymp-", "joblib_memmapping")  # The folders of R and of pools, which outlast a task.


class TemporaryFiles:
    """Those that are there when this is made, after loading and preparing, stay."""

    def __init__(self) -> None:
        self._folder = os.environ.pop("ITCQ_SCRATCH", "")  # No process that this one starts may empty it.
        self._kept = _names_in(self._folder) if self._folder else set()
        self._modules = len(sys.modules)
        self._changed_at = 0
        self._is_first = True

    def sweep(self) -> bool:
        """Returns whether there was anything to look at."""
        changed = False
        with suppress(OSError):
            if self._folder and os.stat(self._folder).st_mtime_ns != self._changed_at:  # noqa: PTH116
                changed = True
                self._remove_new(Path(self._folder))
        self._modules = len(sys.modules)
        return changed

    def _remove_new(self, folder: Path) -> None:
        new = {name for name in _names_in(self._folder) if not name.startswith(_IN_USE)} - self._kept
        # A study or a library may make something when it is first needed, such as a compiled model.
        if new and (self._is_first or imported_since(self._modules)):
            self._kept |= _remembered(folder, new)
            self._is_first = False
        for path in map(folder.joinpath, new - self._kept):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        self._changed_at = folder.stat().st_mtime_ns


def _names_in(folder: str) -> set[str]:
    # From Python 3.12 a Path holds its full name as text, so `_remembered` would find our own.
    return set(os.listdir(folder))  # noqa: PTH208


def _remembered(folder: Path, names: set[str]) -> set[str]:
    """Those whose full name some object still holds. This searches the whole process, so it is slow."""
    gc.unfreeze()  # Frozen objects, such as sys.path, would be passed over.
    values = gc.get_referents(*gc.get_objects())
    values += gc.get_referents(*(value for value in values if not gc.is_tracked(value)))
    start = f"{folder}{os.sep}"
    texts = (value for value in values if type(value) is str and value.startswith(start))
    return names & {text.removeprefix(start).partition(os.sep)[0] for text in texts}
