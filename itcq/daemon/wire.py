"""Messages between a supervisor and its child, as pickles that follow their lengths."""

import os
import pickle
from typing import Any

_HEAD = 4  # bytes
_READ = 1 << 20  # at least a pipe's capacity, so that one read takes all that was written


def send(pipe: int, *message: object) -> None:
    body = pickle.dumps(message)
    unsent = len(body).to_bytes(_HEAD) + body
    while unsent:
        unsent = unsent[os.write(pipe, unsent) :]


class Inbox:
    def __init__(self, pipe: int) -> None:
        self.pipe = pipe
        self.closed = False
        self.last_read = 0  # bytes
        self._buffer = bytearray()
        self._chunk = memoryview(bytearray(_READ))  # Making one for each read would cost more than the read.

    def read(self) -> list[Any]:
        """The messages that one read completes."""
        chunk = self._chunk[: os.readv(self.pipe, [self._chunk])]
        self.closed, self.last_read = not chunk, len(chunk)
        buffer = self._buffer
        buffer += chunk
        messages, start = [], 0
        while (end := start + _HEAD + int.from_bytes(buffer[start : start + _HEAD])) <= len(buffer):
            messages.append(pickle.loads(buffer[start + _HEAD : end]))
            start = end
        del buffer[:start]
        return messages
