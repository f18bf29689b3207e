"""The CPU time of this process and all its descendants."""

import resource
import time
from contextlib import suppress

import psutil

_SCAN_SHARE = 0.01  # The share of the time that may go on looking for descendants.
_SUSPECT = 0.005  # After this many seconds without computing here, another process may have done the work.


class CpuMeter:
    """The kernel counts descendants only once they have ended, so live ones, such as R, are polled."""

    def __init__(self) -> None:
        self._descendants = psutil.Process().children(recursive=True)
        self._next_scan = 0.0
        self._total = self._read()

    def lap(self, wall: float) -> float:
        """CPU seconds since the last lap, which took `wall` seconds."""
        total = self._read()
        if wall - (total - self._total) > _SUSPECT and time.monotonic() >= self._next_scan:
            self._scan()
            total = self._read()
        spent, self._total = total - self._total, total
        return max(spent, 0.0)

    def _scan(self) -> None:
        started = time.process_time()
        self._descendants = psutil.Process().children(recursive=True)
        self._next_scan = time.monotonic() + (time.process_time() - started) / _SCAN_SHARE

    def _read(self) -> float:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        total = time.process_time() + ended.ru_utime + ended.ru_stime
        for process in self._descendants:
            with suppress(psutil.Error):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total
