"""The process that runs one study's tasks: `python -m itcq.daemon.child REQUESTS REPLIES`.

It is sent the study's description, then batches. It answers 'ready' or 'blocked'. In a batch it sends each
'part' as it ends, so that a crash is blamed on the right method of the right task, and then 'end'.
"""

import faulthandler
import gc
import logging
import os
import resource
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from itcq.daemon import tree, wire
from itcq.daemon.stamps import stamp
from itcq.errors import Blocked, Crashed, ItcqError
from itcq.runtime.executor import Executor
from itcq.runtime.loading import folder_of, load_registered
from itcq.runtime.protocol import Runtime
from itcq.study.description import Description
from itcq.study.parts import CellData, Task
from itcq.study.rows import Failure
from itcq.study.values import storable


class Child:
    def __init__(self, description: Description, runtime: Runtime, replies: int) -> None:
        self._runtime, self._executor = runtime, Executor(runtime)
        self._send = partial(wire.send, replies)
        self._versions: dict[str, str] = {}
        runtime.prepare()
        # The stamps are taken first, so that they are those of the files whose hashes are checked.
        folder, study = folder_of(description), runtime.study
        stamps = stamp(str(folder / name) for name in description.code.files)
        if not description.code.is_in(folder):
            raise Blocked(description.refusal(["its files were edited or moved during the run"]))
        self._send("ready", study.timeout, study.memory_limit, study.methods, stamps)
        self._send_versions()

    def run_batch(
        self, tasks: list[tuple[Any, ...]], deadline: float, cell_data: Mapping[str, CellData], forget: bool
    ) -> None:
        if forget:
            self._executor.forget_cell_data()
        self._executor.add_cell_data(cell_data)
        limit = self._runtime.study.memory_limit
        allowed = max(limit, _peak_memory()) if limit else None
        try:
            for part in self._executor.run(list(map(Task._make, tasks)), deadline):
                if allowed and _peak_memory() > allowed:  # It was too brief for the supervisor to see.
                    self._send("memory")
                    return
                # Plain tuples are several times quicker to pickle than named ones.
                self._send("part", time.time(), list(map(tuple, part.results)), *part[1:])
        except Crashed as error:
            self._send("crashed", str(failure := Failure.of(error)), failure.traceback)
            return
        self._send_versions()
        self._send("end")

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
    gc.freeze()  # Searching the libraries for garbage would take a fifth of a short-lived process's time.
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    tree.leave_terminal()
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
            for batch in messages:
                child.run_batch(*batch)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, ItcqError) else f"It could not start: {Failure.of(error)}"
        with suppress(BrokenPipeError):
            wire.send(replies, "blocked", storable(reason))
    tree.kill(tree.descendants(os.getpid()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
