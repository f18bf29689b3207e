"""The supervisor's hold on a child process."""

import os
import selectors
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

import psutil

from itcq.daemon import tree, wire
from itcq.daemon.environment import task_environment
from itcq.study.values import storable

_SPARE = 16_000  # bytes: a quarter of a pipe
_TAIL = 12_000  # Bytes of output kept to explain a crash. From Python 3.14 a stack of C calls comes last.

# Waits on a pipe that closes when the supervisor dies, however it dies. The child cannot watch for
# itself: it may be hung, stopped, or holding the GIL. The command is in the environment, so that
# `pkill -f itcq` spares the process that cleans up after it.
_WATCHDOG = 'read line || exec "$PYTHON" -P -m "$MODULE" "$LEADER" "$SCRATCH"'


class ChildProcess:
    """A child in a process group of its own, with a private temporary folder. Nothing outlives it."""

    def __init__(self) -> None:
        self._scratch = tempfile.mkdtemp(prefix="itcq-")
        (their_requests, self._requests), (replies, their_replies) = os.pipe(), os.pipe()
        self._output, their_output = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "itcq.daemon.child", str(their_requests), str(their_replies)],
            stdin=subprocess.DEVNULL,
            stdout=their_output,
            stderr=their_output,
            pass_fds=(their_requests, their_replies),
            env=task_environment() | dict.fromkeys(("TMPDIR", "ITCQ_SCRATCH", tree.MARK), self._scratch),
            # Not a session, which Linux would give a share of the CPU of its own, whatever the user's `nice`.
            process_group=0,
        )
        for pipe in (their_requests, their_replies, their_output):
            os.close(pipe)
        self.pid = self._process.pid
        command = {"PYTHON": sys.executable, "MODULE": tree.__name__, "LEADER": str(self.pid)}
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | command | {"SCRATCH": self._scratch},
            start_new_session=True,
        )
        self._inbox = wire.Inbox(replies)
        self._selector = selectors.PollSelector()
        self._selector.register(replies, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)
        self._tail = b""
        self.room = 0.0  # How many more messages like the last fit in the pipes without holding the child up.

    def send(self, *message: object) -> None:
        self._tail = b""
        with suppress(BrokenPipeError):  # `receive` reports the death.
            wire.send(self._requests, *message)

    def receive(self, timeout: float) -> list[Any]:
        """The messages that have come, after waiting up to `timeout` for any. The last may be 'died'."""
        # Asked first, so that all it wrote before dying is read. Its own children may keep the pipe open.
        dead = self.has_ended
        messages, size = [], 0
        for key, _ in self._selector.select(0 if dead else timeout):
            if key.fd == self._inbox.pipe:
                messages = self._inbox.read()
                size += self._inbox.last_read
            elif chunk := os.read(self._output, 1 << 16):
                self._tail = (self._tail + chunk)[-_TAIL:]
                size += len(chunk)
            else:
                self._selector.unregister(self._output)
        self.room = _SPARE * len(messages) / size if 0 < size < 2 * _SPARE else 0
        if dead:
            return [*messages, ("died", self._cause())]
        if self._inbox.closed:
            self._wait(0.05)
        return messages

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def output(self) -> str | None:
        """The end of what it printed in this batch."""
        return storable(self._tail.decode(errors="replace")) or None

    def _cause(self) -> str:
        code = self._process.returncode
        if code >= 0:
            return f"exited with status {code}"
        name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        return f"was killed by {name} ({'out of memory?' if name == 'SIGKILL' else signal.strsignal(-code)})"

    def memory(self) -> int:
        """Resident bytes, with its descendants'."""
        total = 0
        with suppress(psutil.Error):
            for process in (psutil.Process(self.pid), *tree.descendants(self.pid)):
                total += process.memory_info().rss
        return total

    def close(self, grace: float = 0) -> None:
        """End it, after `grace` seconds in which it may flush its files and exit."""
        if grace:
            os.close(self._requests)
            self._wait(grace)
        tree.end_tree(self.pid, self._scratch)
        self._process.wait()
        self._watchdog.kill()
        self._watchdog.communicate()
        for pipe in (self._inbox.pipe, self._output, *([] if grace else [self._requests])):
            os.close(pipe)

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
