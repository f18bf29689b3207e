"""Running batches on an existing Dask cluster.

Each thread of a Dask worker becomes an itcq worker. Its `LocalRunner` lives in the Dask worker, and is
called through the scheduler, so crashes and timeouts are handled there just as they are here.
"""

import logging
import threading
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed

import itcq
from itcq.daemon import remote
from itcq.daemon.runner import Batch, RunnerLost, Step
from itcq.errors import ItcqError
from itcq.store.queue import StudyKey
from itcq.study.loading import is_file
from itcq.study.snapshot import Snapshot

_POLL = 0.25  # seconds between checks that a worker is still in the cluster

log = logging.getLogger("itcq")


class Cluster:
    """Hires a runner for each thread of each Dask worker, as they come."""

    def __init__(self, address: str) -> None:
        where = {"scheduler_file": address} if address.endswith(".json") else {"address": address}
        if "scheduler_file" in where and not Path(address).is_file():
            raise ItcqError(f"There is no Dask scheduler file {address}.")
        try:
            self.client: Any = distributed.Client(**where, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise ItcqError(f"No Dask scheduler answers at {address}: {error}") from None
        self.threads: dict[str, int] = {}
        self._runners: dict[tuple[str, int], DaskRunner] = {}
        self._waiting = False

    def __call__(self, stop: threading.Event) -> Iterator["DaskRunner"]:
        try:
            self.threads = self.client.nthreads()
        except Exception as error:
            raise ItcqError(f"The Dask scheduler is gone ({error}). What was stored is safe.") from None
        if not self.threads and not self._waiting:
            log.warning("Waiting for workers to join the Dask cluster.")
        self._waiting = not self.threads
        self._runners = {place: runner for place, runner in self._runners.items() if not runner.lost}
        for address, count in self.threads.items():
            for thread in range(count):
                if (address, thread) not in self._runners:
                    runner = self._runners[address, thread] = DaskRunner(self, address, stop)
                    yield runner

    def close(self) -> None:
        self.client.close()


class DaskRunner:
    def __init__(self, cluster: Cluster, address: str, stop: threading.Event) -> None:
        self._cluster, self._address, self._stop = cluster, address, stop
        self._key = uuid.uuid4().hex
        self.lost = False

    def machine(self) -> tuple[str, str]:
        host, processor = self._call("open", itcq.__version__)
        return host, processor

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        snapshots = batch.snapshots if batch else {}
        files = {study: _pack(snapshot) for study, snapshot in snapshots.items() if is_file(snapshot.source)}
        step: Step = self._call("step", batch, active, files)
        return step

    def abandon(self) -> None:
        self._call("abandon")

    def signal(self, number: int) -> None:
        """Ctrl-Z here leaves the cluster's tasks running."""

    def close(self) -> None:
        with suppress(RunnerLost):
            self._call("close")

    def _call(self, method: str, *arguments: object) -> Any:
        if self.lost:
            raise RunnerLost
        try:
            # As a closure, so that Dask does not search the arguments for tasks of its own.
            key = self._key
            future = self._cluster.client.submit(
                lambda: remote.serve(key, method, arguments),
                key=f"itcq-{uuid.uuid4().hex}",
                workers=[self._address],
            )
            return self._result(future)
        except ModuleNotFoundError as error:
            raise ItcqError(f"The Dask worker at {self._address} needs itcq installed ({error}).") from None
        except (RunnerLost, distributed.KilledWorker, distributed.CancelledError, OSError):
            self.lost = True
            raise RunnerLost from None

    def _result(self, future: Any) -> Any:
        # A task pinned to a worker that has left would wait for ever.
        stopping = 0.0
        while self._address in self._cluster.threads and stopping < 1.25:
            with suppress(TimeoutError):
                return future.result(_POLL)
            stopping += _POLL * self._stop.is_set()
        future.cancel()
        raise RunnerLost


def _pack(snapshot: Snapshot) -> dict[str, bytes]:
    """The study's files as they are on this machine. The remote child checks their hashes."""
    paths = {name: snapshot.folder / name for name in snapshot.code.files}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
