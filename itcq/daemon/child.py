"""The process that runs one study's tasks: `python -m itcq.daemon.child REQUESTS REPLIES`.

It is sent the study's description, then batches. It answers 'ready' or 'blocked'; then a 'result' for each
task as it ends, so that a crash blames one task; and 'end' after each batch.
"""

import faulthandler
import logging
import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from itcq.daemon import tree, wire
from itcq.errors import Blocked, Crashed, ItcqError
from itcq.runtime.loading import folder_of, load_registered
from itcq.runtime.protocol import Runtime
from itcq.study.description import Description
from itcq.study.parts import Task
from itcq.study.rows import Failure, Result
from itcq.study.values import storable

_WARNINGS, _WARNING_LENGTH = 20, 500  # kept for a task


class Child:
    def __init__(self, description: Description, runtime: Runtime, replies: int) -> None:
        self._description, self._runtime, self._study = description, runtime, runtime.study
        self._send = partial(wire.send, replies)
        self._folder = folder_of(description)
        self._paths = [str(self._folder / name) for name in description.code.files]
        self._stamps: list[tuple[int, int]] = []
        runtime.prepare()
        self._versions: dict[str, str] = {}
        self._send("ready", self._study.timeout, self._study.memory_limit)
        self._send_versions()

    def run_batch(self, tasks: list[tuple[str, int]], deadline: float) -> None:
        limit = self._study.memory_limit
        for key, rep in tasks:
            started_at, peak_before = time.time(), _peak_memory()
            try:
                parts = list(self._runtime.run_batch([Task(key, rep)], {}, deadline))
                results = [result for part in parts for result in part.results]
                kind = "error" if all(result.error for result in results) else None
            except Crashed as error:
                kind, parts, results = "crash", [], [Result.raised(error)]
            if limit and _peak_memory() > max(limit, peak_before):
                kind = "memory"
            self._check_files()
            warned = "\n".join(dict.fromkeys(text for part in parts for text in part.warnings)) or None
            cpu = sum(part.cpu_seconds or 0 for part in parts)
            self._send("result", kind, results, warned, started_at, time.time() - started_at, cpu)
            if time.monotonic() > deadline or kind in ("crash", "memory"):
                break
        self._send_versions()
        self._send("end")

    def _check_files(self) -> None:
        """A task may import a module or read a file at any time, so none counts if those changed."""
        try:
            stamps = [(stat.st_ctime_ns, stat.st_size) for stat in map(os.stat, self._paths)]
        except OSError:
            stamps = []
        if stamps != self._stamps or not stamps:
            if not self._description.code.is_in(self._folder):
                raise Blocked(self._description.refusal(["its files were edited or moved during the run"]))
            self._stamps = stamps

    def _send_versions(self) -> None:
        if (versions := self._runtime.versions()) != self._versions:
            self._versions = versions
            self._send("versions", versions)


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
        (description,) = next(messages)
        with load_registered(description) as runtime:
            child = Child(description, runtime, replies)
            for tasks, deadline in messages:
                child.run_batch(tasks, deadline)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, ItcqError) else f"It could not start: {Failure.of(error)}"
        with suppress(BrokenPipeError):
            wire.send(replies, "blocked", storable(reason))
    tree.kill(tree.descendants(os.getpid()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
