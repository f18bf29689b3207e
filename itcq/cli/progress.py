"""Showing how a run stands, while working and in `itcq status`."""

import json
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from itcq.cli.common import log
from itcq.cli.wording import eta, summary
from itcq.store import Database
from itcq.store.status import Status, read_status

_LINE_EVERY = 10.0  # seconds, when not on a terminal
_READING_SHARE = 0.01  # of the time may go on reading the status
_WINDOW = 30.0  # seconds over which throughput is measured


class Throughput:
    def __init__(self) -> None:
        self._seen: deque[tuple[float, int]] = deque()

    def update(self, status: Status) -> float | None:
        """Tasks a second, lately."""
        now, ended = time.monotonic(), sum(study.ended for study in status.studies)
        self._seen.append((now, ended))
        while len(self._seen) > 2 and now - self._seen[0][0] > _WINDOW:
            self._seen.popleft()
        then, before = self._seen[0]
        return max(ended - before, 0) / (now - then) if now > then else None


@contextmanager
def showing_progress(db: Database, studies: Collection[str]) -> Iterator[Callable[[], None]]:
    """Gives a function to call often. It draws bars on a terminal, and otherwise logs plain lines."""
    throughput = Throughput()

    def ticker(show: Callable[[Status, float | None], None], every: float) -> Callable[[], None]:
        due = time.monotonic() + min(every, 2)

        def tick() -> None:
            nonlocal due
            if time.monotonic() >= due:
                started = time.thread_time()
                status = db.read(read_status).of(studies)
                show(status, throughput.update(status))
                due = time.monotonic() + max(every, (time.thread_time() - started) / _READING_SHARE)

        return tick

    if not sys.stderr.isatty():
        yield ticker(lambda status, _: log.info("%s", _line(status)), _LINE_EVERY)
        return
    from itcq.cli import screen

    with screen.live(stderr=True) as live:
        yield ticker(lambda status, rate: live.update(screen.bars(status, rate), refresh=True), 0.5)


def _line(status: Status) -> str:
    return "; ".join(filter(None, [*map(summary, status.studies), eta(status)]))


def show_status(db: Database, *, watch: bool, as_json: bool) -> None:
    if as_json:
        for status, rate in _readings(db, watch):
            print(json.dumps(_as_json(status, rate), indent=None if watch else 2), flush=True)
        return
    from itcq.cli import screen

    if watch and sys.stdout.isatty():
        with screen.live(stderr=False) as live:
            for status, rate in _readings(db, watch):
                live.update(screen.whole(status, rate), refresh=True)
    else:
        for status, rate in _readings(db, watch):
            screen.console(stderr=False).print(screen.whole(status, rate))


def _readings(db: Database, watch: bool) -> Iterator[tuple[Status, float | None]]:
    throughput = Throughput()
    while True:
        status = db.read(read_status)
        yield status, throughput.update(status)
        if not watch or all(study.is_over or study.irreproducible for study in status.studies):
            return
        time.sleep(1)


def _as_json(status: Status, rate: float | None) -> dict[str, object]:
    studies = [
        {
            "name": study.name,
            "tasks": {state: getattr(study, state) for state in ("pending", "running", "done", "failed")},
            "blocked": study.blocked,
            "seconds_left": study.seconds_left,
            "more_may_come": study.more_may_come,
            "expected_tasks": study.expected_tasks,
            "status": study.status,
        }
        for study in status.studies
    ]
    return asdict(status) | {"studies": studies, "eta_seconds": status.eta_seconds, "tasks_per_second": rate}
