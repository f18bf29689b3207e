"""The unit of work that a runtime is given, and the unit in which it answers."""

from collections.abc import Sequence
from typing import NamedTuple

from itcq.study.rows import Result

PER_CELL_REP = 0  # A cell's `per_cell` step is queued as this rep of it.
UNHASHABLE = -1  # The hash of data that cannot be compared. It matches nothing, not even itself.


class CellData(NamedTuple):
    """The JSON of what a cell's step returned, or else the error with which the step failed."""

    text: str | None
    error: str | None = None
    traceback: str | None = None


class Task(NamedTuple):
    """One rep of one cell, by the cell's key.

    A declared method that has `ended` in an earlier attempt, by returning or raising, is not run again
    unless the data now differ from those of that attempt, whose hash is `data_hash`. So all methods see
    the same data. Where itcq 0.1.0 made that attempt, there is no hash, and the data are generated twice
    and compared with each other. A method that is `skipped`, as after its last crash, never runs.
    """

    cell: str
    rep: int
    ended: Sequence[str] = ()
    skipped: Sequence[str] = ()
    data_hash: int | None = None
    estimands: Sequence[str] = ()  # Those that the results of earlier attempts are about.

    @property
    def is_resumed(self) -> bool:
        return bool(self.ended or self.skipped)

    def methods_to_run(self, declared: Sequence[str], *, same_data: bool = True) -> list[str]:
        finished = [*self.skipped, *self.ended] if same_data else self.skipped
        return [name for name in declared if name not in finished]


class Part(NamedTuple):
    """What became of one call of the study's code: `per_cell`, `generate`, a method or a plain `run`.

    An error is among the `results`. A `generate` that succeeds has none, but has a `data_hash`, and a
    `per_cell` that succeeds has `cell_data`.
    """

    results: Sequence[Result] = ()
    remaining: Sequence[str] = ()  # The methods that run next, in order. With none, the task has ended.
    wall_seconds: float = 0.0
    cpu_seconds: float | None = None  # Unknown if its process died.
    warnings: Sequence[str] = ()
    reseeded: bool = False  # Whether it set a seed that another task had used.
    data_hash: int | None = None
    cell_data: str | None = None
