"""An R process that answers on pipes of its own, so that nothing it prints can pass for an answer.

A request is its length as a double, then a list in R's format. A message from R is two doubles, which
count the doubles and the bytes that follow them.
"""

import io
import os
import select
import signal
import struct
import subprocess
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from itcq.errors import Blocked, Crashed
from itcq.runtime.r import rformat

_SERVER = Path(__file__).with_name("server")
_COUNTS = struct.Struct("=2d")
_READ = 1 << 16  # A pipe's capacity.


class Message(NamedTuple):
    numbers: tuple[float, ...]
    content: bytes
    size: int  # The bytes that it took in the pipe.


class RProcess:
    """`output` is where what R prints goes, as `subprocess` takes it."""

    def __init__(self, folder: Path, output: int | None) -> None:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        self._requests, self._replies = os.fdopen(requests, "wb", 0), os.fdopen(replies, "rb", 0)
        environment = {
            "ITCQ_R_PIPES": f"{their_requests} {their_replies}",
            "ITCQ_R_SERVER": str(_SERVER),
            "ITCQ_R_PROFILE": os.environ.get("R_PROFILE_USER", ""),
            "R_PROFILE_USER": str(_SERVER / "profile.R"),
            "LANGUAGE": "en",  # So that one error is stored as one message, whichever worker met it.
        }
        try:
            self._process = subprocess.Popen(
                ["Rscript", _SERVER / "serve.R"],
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(their_requests, their_replies),
            )
        except OSError as error:
            self._requests.close()
            self._replies.close()
            raise Blocked(
                f"Rscript could not be started ({error.strerror}). Install R and put Rscript on the PATH."
            ) from None
        finally:
            os.close(their_requests)
            os.close(their_replies)
        self._owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self._process, self._requests, self._replies, self._owner)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._received = bytearray()

    @property
    def is_usable(self) -> bool:
        """Whether it has not been stopped, and belongs to this process and not to one that forked it."""
        return self.stop.alive and self._owner == os.getpid()

    @property
    def has_unread(self) -> bool:
        """Whether some of the next message has already been taken from the pipe."""
        return bool(self._received)

    def kill(self) -> None:
        self._process.kill()
        self.stop()

    def send(self, request: Any) -> None:
        content = rformat.serialize(request)
        unsent = memoryview(struct.pack("=d", len(content)) + content)
        try:
            while unsent:
                unsent = unsent[self._requests.write(unsent) :]
        except BrokenPipeError:
            raise self._crash() from None
        except BaseException:
            self.kill()
            raise

    def receive(self) -> Message:
        """The next message. If R has died, `Crashed` comes only after all that it had sent."""
        received = self._received
        if len(received) < _COUNTS.size:
            self._wait_for(_COUNTS.size)
        count, length = map(int, _COUNTS.unpack_from(received))
        start = _COUNTS.size + 8 * count
        if len(received) < start + length:
            self._wait_for(start + length)
        numbers = struct.unpack_from(f"={count}d", received, _COUNTS.size)
        content = bytes(received[start : start + length])
        del received[: start + length]
        return Message(numbers, content, start + length)

    def _wait_for(self, size: int) -> None:
        try:
            while len(self._received) < size:
                # A process that R started can hold the pipe open after R has died.
                while not self._poll.poll(200):
                    if self._process.poll() is not None and not self._poll.poll(0):
                        raise EOFError
                if not (chunk := self._replies.read(_READ)):
                    raise EOFError
                self._received += chunk
        except EOFError:
            raise self._crash() from None
        except BaseException:
            self.kill()  # Left running, R would give this request's answer to the next.
            raise

    def _crash(self) -> Crashed:
        self.stop()
        code = self._process.returncode
        if code < 0:
            return Crashed(f"R was killed by signal {-code} ({signal.strsignal(-code)}).")
        return Crashed(f"R exited with status {code}.")


def _stop(process: subprocess.Popen[bytes], requests: io.FileIO, replies: io.FileIO, owner: int) -> None:
    requests.close()  # R takes this as the end, and removes its temporary folder.
    replies.close()
    if os.getpid() == owner:
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()
        process.wait()
