"""The process that runs one study's tasks: `python -m itcq.daemon.child REQUESTS REPLIES`.

It is sent the study's snapshot, then batches. It answers 'ready' or 'blocked'; then a 'result' for each
task as it ends, so that a crash blames one task; and 'end' after each batch.
"""

import faulthandler
import logging
import os
import platform
import resource
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from itcq.daemon import tree, wire
from itcq.daemon.execution import Executor, failed
from itcq.daemon.usage import CpuMeter
from itcq.errors import Blocked, Crashed, ItcqError
from itcq.study.rows import Failure, Result
from itcq.study.snapshot import Snapshot
from itcq.study.study import Study
from itcq.study.values import storable

_WARNINGS, _WARNING_LENGTH = 20, 500  # kept for a task


class Child:
    def __init__(self, snapshot: Snapshot, study: Study, replies: int) -> None:
        self._snapshot, self._study = snapshot, study
        self._send = partial(wire.send, replies)
        self._folder = snapshot.folder
        self._paths = [str(self._folder / name) for name in snapshot.code.files]
        self._stamps: list[tuple[int, int]] = []
        self._executor = Executor(study, pilot=snapshot.pilot)
        self._versions = self._executor.prepare()
        self._modules = 0
        self._warned: dict[str, None] = {}
        warnings.simplefilter(
            "always", append=True
        )  # Or only the first task to meet a warning would show it.
        warnings.showwarning = self._keep_warning
        self._meter = CpuMeter()
        self._send("ready", study.timeout, study.memory_limit)
        self._send_versions()

    def run_batch(self, tasks: list[tuple[str, int]], deadline: float) -> None:
        self._meter.lap(0)
        for key, rep in tasks:
            self._warned.clear()
            started_at, started = time.time(), time.perf_counter()
            kind, results = self._attempt(key, rep)
            wall = time.perf_counter() - started
            cpu = self._meter.lap(wall)
            self._check_files()
            self._send("result", kind, results, "\n".join(self._warned) or None, started_at, wall, cpu)
            # After sending, so that past the deadline the supervisor knows which tasks will never start.
            if time.monotonic() > deadline or kind in ("crash", "memory"):
                break
        self._send_versions()
        self._send("end")

    def _attempt(self, key: str, rep: int) -> tuple[str | None, list[Result]]:
        limit = self._study.memory_limit
        peak_before = _peak_memory() if limit else 0
        try:
            results = self._executor.run(key, rep)
        except Blocked:
            raise
        except BaseException as error:
            return "crash" if isinstance(error, Crashed) else "error", failed(error)
        if limit and _peak_memory() > max(limit, peak_before):  # Too brief for the supervisor to see.
            return "memory", []
        return "error" if all(result[1] for result in results) else None, results

    def _check_files(self) -> None:
        """A task may import a module or read a file at any time, so none counts if those changed."""
        try:
            stamps = [(stat.st_ctime_ns, stat.st_size) for stat in map(os.stat, self._paths)]
        except OSError:
            stamps = []
        if stamps != self._stamps or not stamps:
            if not self._snapshot.code.is_in(self._folder):
                raise Blocked(self._snapshot.refusal(["its files were edited or moved during the run"]))
            self._stamps = stamps

    def _keep_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if len(self._warned) < _WARNINGS:
            self._warned[storable(f"{category.__name__}: {message}"[:_WARNING_LENGTH])] = None

    def _send_versions(self) -> None:
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            libraries = {
                name: version
                for name, module in sys.modules.copy().items()
                if name.isidentifier() and name[0] != "_" and name not in sys.stdlib_module_names
                if isinstance(version := getattr(module, "__dict__", {}).get("__version__"), str)
            }
            self._send("versions", libraries | {"python": platform.python_version()} | self._versions)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class _Notices(logging.Handler):
    """Passes what the study logs to 'itcq' on to the user."""

    def __init__(self, replies: int) -> None:
        super().__init__()
        self._replies = replies

    def emit(self, record: logging.LogRecord) -> None:
        wire.send(self._replies, "notice", record.getMessage())


def _requests(pipe: int) -> Iterator[Any]:
    inbox = wire.Inbox(pipe)
    while not inbox.closed:
        yield from inbox.read()


def main(requests: int, replies: int) -> None:
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    log = logging.getLogger("itcq")
    log.setLevel(logging.INFO)
    log.addHandler(_Notices(replies))
    messages = _requests(requests)
    try:
        (snapshot,) = next(messages)
        with snapshot.opened() as study:
            child = Child(snapshot, study, replies)
            for tasks, deadline in messages:
                child.run_batch(tasks, deadline)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, ItcqError) else f"It could not start: {Failure.of(error)}"
        with suppress(BrokenPipeError):
            wire.send(replies, "blocked", storable(reason))
    tree.kill(tree.descendants(os.getpid()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
