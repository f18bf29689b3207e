"""When to read R's messages. Being woken for each would cost more than a quick part does."""

_QUICK, _LONGEST_PAUSE = 0.002, 0.01  # Seconds. Parts are quick if they take less on average.
_ROOM = 1 << 15  # Half of a pipe's capacity. R has to wait when the pipe is full.


class Pace:
    """How quickly R is getting through a request for this many parts."""

    def __init__(self, parts: int) -> None:
        self._parts, self._ended = parts, 0
        self._seconds, self._bytes = 0.0, 0

    def note(self, seconds: float, size: int) -> None:
        """A part has ended after this long, and its message had this many bytes."""
        self._ended += 1
        self._seconds += seconds
        self._bytes += size

    def pause(self) -> float:
        """The seconds for which messages may gather, before R is likely to finish or to fill the pipe."""
        if not 0 < self._seconds < _QUICK * self._ended:
            return 0
        until_halfway = self._seconds / self._ended * max(self._parts - self._ended, 0) / 2
        until_full = self._seconds / self._bytes * _ROOM
        return min(_LONGEST_PAUSE, until_halfway, until_full)
