"""The end of a `DaskRunner` that lives in the Dask worker."""

import os
import tempfile
import threading
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import itcq
from itcq.daemon.runner import Batch, LocalRunner, RunnerLost, Step
from itcq.errors import ItcqError
from itcq.store.queue import StudyKey
from itcq.study.snapshot import Snapshot

_ORPHANED = 60.0  # seconds without a call, after which the submitting process is taken to be gone

Files = dict[str, bytes]


class Remote:
    def __init__(self) -> None:
        self.runner = LocalRunner(threading.Event())
        self.called_at = time.monotonic()
        self.lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="itcq-code-")

    def step(self, batch: Batch | None, active: Collection[StudyKey], files: dict[StudyKey, Files]) -> Step:
        if batch:
            unpacked = {study: self._unpack(study, batch.snapshots[study], files[study]) for study in files}
            batch = batch._replace(snapshots={**batch.snapshots, **unpacked})
        return self.runner.step(batch, active)

    def _unpack(self, study: StudyKey, snapshot: Snapshot, files: Files) -> Snapshot:
        depth = max((Path(name).parts.count("..") for name in files), default=0)
        folder = Path(self._folder.name, str(study.version_id), *["study"] * depth)
        for name, content in files.items():
            path = Path(os.path.normpath(folder / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return replace(snapshot, source=str(folder / Path(snapshot.source).name))

    def abandon(self) -> None:
        self.runner.abandon()

    def close(self) -> None:
        self.runner.close()
        self._folder.cleanup()


_remotes: dict[str, Remote] = {}


def serve(key: str, method: str, arguments: tuple[Any, ...]) -> Any:
    """Call a method of the `Remote` with this key. 'open' makes it."""
    if method == "open":
        if arguments[0] != itcq.__version__:
            raise ItcqError(f"A Dask worker has itcq {itcq.__version__}, but this is {arguments[0]}.")
        _remotes[key] = Remote()
        threading.Thread(target=_close_when_orphaned, args=(key,), daemon=True).start()
        return _remotes[key].runner.machine()
    if (remote := _remotes.get(key)) is None:
        raise RunnerLost
    with remote.lock:
        if key not in _remotes:
            raise RunnerLost
        remote.called_at = time.monotonic()
        return getattr(remote, method)(*arguments)


def _close_when_orphaned(key: str) -> None:
    remote = _remotes[key]
    while (left := remote.called_at + _ORPHANED - time.monotonic()) > 0:
        time.sleep(left)
    with remote.lock:
        _remotes.pop(key).close()
