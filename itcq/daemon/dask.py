"""Running batches on an existing Dask cluster.

Each thread of a Dask worker becomes an itcq worker. Its `LocalRunner` lives in the Dask worker, and is
called through the scheduler, so crashes and timeouts are handled there just as they are here.
"""

import asyncio
import concurrent.futures
import logging
import math
import pickle
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import distributed
from distributed.comm.addressing import get_address_host_port

import itcq
from itcq.daemon import remote
from itcq.daemon.environment import task_environment
from itcq.daemon.runner import Batch, RunnerLost, Step
from itcq.errors import ItcqError
from itcq.runtime.loading import folder_of
from itcq.store.studies import StudyKey
from itcq.study.description import Description, is_file

_POLL = 0.1  # seconds between looks at a call
_LAST_CALL = 1.0  # seconds that a call is given once the work has been stopped
_CONNECT = 10  # seconds

_Client: Any = distributed.Client  # It has no annotations.

log = logging.getLogger("itcq")


class Cluster:
    """Makes a runner for each thread of each Dask worker, as they come."""

    def __init__(self, address: str, lease: float) -> None:
        where = {"scheduler_file": address} if address.endswith(".json") else {"address": address}
        if "scheduler_file" in where and not Path(address).is_file():
            raise ItcqError(f"There is no Dask scheduler file {address}.")
        # They log a traceback for each lost connection and abandoned call, which are routine here.
        for name in ("distributed", "distributed.client", "asyncio", "tornado", "tornado.application"):
            logging.getLogger(name).handlers = [logging.NullHandler()]
        try:
            if "address" in where:
                get_address_host_port(address)  # A client with a malformed one hangs as it closes.
            self.client = _Client(**where, timeout=_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise ItcqError(f"No Dask scheduler answers at {address}: {error}") from None
        self.patience: dict[str, float] = defaultdict(lambda: lease)  # seconds, by address
        self.threads: dict[str, int] = {}  # by the address of each Dask worker
        self._census = self.begin(self.client.nthreads(asynchronous=True))
        self._runners: dict[tuple[str, int], DaskRunner] = {}
        self._waiting = False

    def begin(self, call: Coroutine[Any, Any, Any]) -> concurrent.futures.Future[Any]:
        """Start a call to the scheduler without waiting, since a silent one must not hold up Ctrl-C."""
        return asyncio.run_coroutine_threadsafe(call, self.client.loop.asyncio_loop)

    def __call__(self, stop: threading.Event) -> Iterator["DaskRunner"]:
        if self.client.status != "running" or (self._census.done() and self._census.exception()):
            raise ItcqError("The Dask scheduler is gone. What was stored is safe; `itcq work` carries on.")
        if not self._census.done():
            return
        self.threads = self._census.result()
        self._census = self.begin(self.client.nthreads(asynchronous=True))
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
        with suppress(OSError):
            self.client.close(timeout=0.25)


class DaskRunner:
    def __init__(self, cluster: Cluster, address: str, stop: threading.Event) -> None:
        self._cluster, self._address, self._stop = cluster, address, stop
        self._tether: Any = None  # the future whose life is the `Remote`'s
        self._name = ""
        self.lost = False

    def machine(self) -> tuple[str, str]:
        key = _new_key()
        start = partial(remote.start, itcq.__version__, key, task_environment()["PYTHONHASHSEED"])
        self._tether = self._submit(start, key)
        self._name = self._result(self._tether, math.inf)  # It holds no task yet, so it can wait its turn.
        host, processor = self._call("machine")
        return host, processor

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        with self._unless_stopped():
            if batch:
                shipped = {
                    study: self._ship(description) for study, description in batch.descriptions.items()
                }
                batch = batch._replace(descriptions=shipped)
            step: Step = self._call("step", batch, active)
            return step
        return Step()

    def _ship(self, description: Description) -> Description:
        """The description, pointing at files that the Dask worker can read."""
        if not is_file(description.source) or self._call("sees", description):
            return description
        paths = {name: folder_of(description) / name for name in description.code.files}
        files = {
            name: (path.read_bytes(), path.stat().st_mode) for name, path in paths.items() if path.is_file()
        }
        return replace(description, source=self._call("unpack", Path(description.source).name, files))

    def abandon(self) -> None:
        with self._unless_stopped():
            self._call("abandon")

    def signal(self, number: int) -> None:
        """Ctrl-Z here leaves the cluster's tasks running."""

    def close(self) -> None:
        if self._tether:
            self._tether.release()

    @contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        """Calls fail once the work has been stopped, and that is not the Dask worker's death."""
        try:
            yield
        except RunnerLost:
            if not self._stop.is_set():
                log.warning("Lost the Dask worker at %s; its tasks are pending again.", self._address)
                raise

    def _call(self, method: str, *arguments: object) -> Any:
        if self.lost or self._stop.is_set():
            raise RunnerLost
        call = partial(remote.call, self._name, method, *arguments)
        return self._result(self._submit(call, _new_key()), self._cluster.patience[self._address])

    def _submit(self, call: Callable[[], object], key: str) -> Any:
        # Pickled here, so that the scheduler needs no itcq, and Dask takes nothing in it for a task.
        pickled = pickle.dumps(call)
        try:
            return self._cluster.client.submit(
                lambda: pickle.loads(pickled)(), key=key, workers=[self._address]
            )
        except distributed.client.ClosedClientError:
            raise RunnerLost from None

    def _result(self, future: Any, patience: float) -> Any:
        try:
            answer = self._cluster.begin(self._cluster.client.gather(future, asynchronous=True))
            self._await(answer, patience)
            return answer.result(0)
        except ModuleNotFoundError as error:
            raise ItcqError(f"The Dask worker at {self._address} needs itcq installed ({error}).") from None
        except (RunnerLost, distributed.KilledWorker, distributed.CancelledError, TimeoutError):
            self.lost = True
            raise RunnerLost from None

    def _await(self, answer: concurrent.futures.Future[Any], patience: float) -> None:
        # A task pinned to a worker that has left would wait for ever. Patience runs out by counting,
        # so that time in which this process is suspended does not count.
        given = patience
        while patience > 0 and self._address in self._cluster.threads:
            if concurrent.futures.wait([answer], _POLL).done:
                return
            patience -= _POLL
            if self._stop.is_set():
                self.close()  # The step in hand then returns at once, with what it has finished.
                patience = min(patience, _LAST_CALL if self._name else 0)
        answer.cancel()
        if patience <= 0:  # It may only be starved, and must then get through in the end.
            self._cluster.patience[self._address] = 2 * given


def _new_key() -> str:
    return f"itcq-{uuid.uuid4().hex}"
