"""The end of a `DaskRunner` that lives in the Dask worker."""

import os
import tempfile
import threading
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import distributed

import itcq
from itcq.daemon.local_runner import LocalRunner
from itcq.daemon.runner import Batch, RunnerLost, Step
from itcq.errors import ItcqError
from itcq.runtime.loading import folder_of
from itcq.store.studies import StudyKey
from itcq.study.description import Description

_POLL = 0.1  # seconds between checks that it is still wanted

Files = Mapping[str, tuple[bytes, int]]  # content and mode, by name

_remotes: dict[str, "Remote"] = {}


class Remote:
    """It lives while Dask keeps the result of the task that made it.

    Dask forgets that when the submitting process lets go of it or dies, so ending needs no call,
    and no free thread.
    """

    def __init__(self, key: str) -> None:
        self.name = uuid.uuid4().hex  # Not the key: Dask may run that task again, on a restarted worker.
        self.lock = threading.Lock()
        self._key, self._worker = key, distributed.get_worker()
        self._stop = threading.Event()
        self._runner = LocalRunner(self._stop)
        # In Dask's own folder, which Dask clears up after a worker that was killed.
        self._folder = tempfile.TemporaryDirectory(prefix="itcq-", dir=self._worker.local_directory)
        _remotes[self.name] = self
        threading.Thread(target=self._close_when_unwanted, daemon=True).start()

    def machine(self) -> tuple[str, str]:
        return self._runner.machine()

    def sees(self, description: Description) -> bool:
        """Whether the study's files are at the same place here, as on a shared filesystem."""
        try:
            return description.code.is_in(folder_of(description))
        except OSError:
            return False

    def unpack(self, main: str, files: Files) -> str:
        """Write a study's files, and return the path of its main one. The child checks their hashes."""
        depth = max((Path(name).parts.count("..") for name in files), default=0)
        folder = Path(tempfile.mkdtemp(dir=self._folder.name), *["study"] * depth)
        for name, (content, mode) in files.items():
            path = Path(os.path.normpath(f"{folder}/{name}"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(mode)
        return str(folder / main)

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        step = self._runner.step(batch, active)
        if self._is_closing:  # What ends this Dask worker may have hit its task too.
            raise RunnerLost
        return step

    def abandon(self) -> None:
        self._runner.abandon()

    @property
    def _is_closing(self) -> bool:
        return self._worker.status.name in ("closing", "closed", "failed")

    def _close_when_unwanted(self) -> None:
        while not self._stop.wait(_POLL):
            if self._is_closing or self._key not in self._worker.state.tasks:
                self._stop.set()
        with self.lock:
            del _remotes[self.name]
            self._runner.close()
            self._folder.cleanup()


def start(version: str, key: str, hash_seed: str) -> str:
    """Make a `Remote`, as the Dask task `key`, and return its name."""
    if version != itcq.__version__:
        raise ItcqError(f"A Dask worker has itcq {itcq.__version__}, but this is {version}.")
    # Dask sets a seed of its own, under which a study that loops over a set would give other results.
    os.environ["PYTHONHASHSEED"] = hash_seed
    return Remote(key).name


def call(name: str, method: str, *arguments: object) -> Any:
    """Call a method of the `Remote` with this name."""
    if remote := _remotes.get(name):
        with remote.lock:
            if name in _remotes:
                return getattr(remote, method)(*arguments)
    raise RunnerLost
