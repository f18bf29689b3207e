"""The status, laid out for a terminal. Everything of the user's goes in as `Text`, never as markup."""

import json
from collections.abc import Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from itcq.cli.wording import count, duration, eta, tally
from itcq.store.status import Status, StudyStatus, WorkerStatus
from itcq.terminal import inert, one_line

_BAR = 20  # characters


def console(*, stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def live(*, stderr: bool) -> Live:
    return Live(console=console(stderr=stderr), auto_refresh=False, transient=stderr, redirect_stdout=False)


def bars(status: Status, rate: float | None) -> RenderableType:
    """A bar a study, then a line for the whole run."""
    table = Table.grid(Column(overflow="fold", max_width=30), Column(no_wrap=True), Column(), padding=(0, 2))
    for study in status.studies:
        table.add_row(Text(study.name, "bold"), _bar(study), tally(study))
    return Group(table, Text(_outlook(status, rate)))


def _bar(study: StudyStatus) -> Text:
    filled = _BAR * study.ended // study.total
    colour = "yellow" if study.failed or study.blocked else "green"
    return Text.assemble(
        "[", ("#" * filled, colour), "." * (_BAR - filled), f"] {100 * study.ended // study.total:3}%"
    )


def _outlook(status: Status, rate: float | None) -> str:
    if all(study.is_over for study in status.studies):
        return "All tasks have ended. Next: itcq report" if status.studies else "No study. Next: itcq init"
    if not status.live_workers:
        return "No worker is running. Next: itcq work"
    parts = [count(status.live_workers, "worker")]
    if rate is not None:
        parts.append(f"{rate:,.{0 if rate >= 10 else 2}f} tasks/s")
    return ", ".join([*parts, eta(status) or "ETA not yet known"])


def whole(status: Status, rate: float | None) -> RenderableType:
    return Group(bars(status, rate), *_details(status))


def _details(status: Status) -> Iterator[RenderableType]:
    for study in status.studies:
        if study.blocked:
            yield Text(f"\n{study.name} is blocked", "bold")
            yield Padding(Text(inert(study.blocked)), (0, 0, 0, 2), expand=False)
    if status.workers:
        rows = [
            (str(w.id), w.host[:16], str(w.pid), w.state, f"{w.load_average or 0:.1f}", _doing(w))
            for w in status.workers
        ]
        yield _table(("Worker", "Host", "PID", "State", "Load", "Task"), rows)
    if status.failures:
        failures = [
            (
                str(f.task_id) if f.task_id > 0 else "per_cell",
                f.study,
                f"{f.method}: {f.error}" if f.method else f.error,
            )
            for f in status.failures
        ]
        yield _table(("Task", "Study", "Recent failure"), failures)


def _table(headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> RenderableType:
    """The last column takes the width that is left."""
    table = Table(box=None, pad_edge=False, expand=True)
    for heading in headings:
        table.add_column(heading, no_wrap=True, ratio=1 if heading == headings[-1] else None)
    for row in rows:
        table.add_row(*(Text(one_line(value)) for value in row))
    return Group(Text(), table)


def _doing(worker: WorkerStatus) -> str:
    if worker.state != "alive":
        return f"last heard {duration(worker.seconds_since_heartbeat)} ago"
    if worker.cell is None:
        return "idle"
    cell = " ".join(f"{name}={value}" for name, value in json.loads(worker.cell).items())
    if not worker.rep:
        return f"{worker.study} per_cell {cell}"
    return f"{worker.task_id} {worker.study} rep {worker.rep} {cell}"
