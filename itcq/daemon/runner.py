"""What a worker asks of the place where its tasks run, and what it hears back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import psutil

from itcq.store.queue import Job
from itcq.store.recording import Outcome
from itcq.store.studies import StudyKey
from itcq.study.description import Description
from itcq.study.parts import CellData

HEARTBEAT = 1.0  # Seconds. No step lasts longer, so that the worker can write its heartbeat this often.


class Batch(NamedTuple):
    """Jobs of which none starts after `seconds`, with the studies and cells that the runner has not met."""

    jobs: Sequence[Job]
    seconds: float
    descriptions: Mapping[StudyKey, Description]
    cell_data: Mapping[StudyKey, Mapping[str, CellData]]
    forget_cells: bool = False  # Whether to let go of the data of earlier batches' cells.
    fresh: bool = False  # Whether the jobs need a process that has run no other.


@dataclass
class Step:
    """What happened. A job that is neither among the outcomes nor `held` was not run, and never will be."""

    outcomes: list[Outcome] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    versions: dict[StudyKey, dict[str, str]] = field(default_factory=dict)
    blocked: dict[StudyKey, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    load: float = field(default_factory=lambda: psutil.getloadavg()[0])


class RunnerLost(Exception):
    """The machine that ran the batch is gone. That is not the tasks' fault."""


class Runner(Protocol):
    """Where a worker's tasks run."""

    def machine(self) -> tuple[str, str]:
        """The host's name and its processor's."""

    def step(self, batch: Batch | None, active: Collection[StudyKey]) -> Step:
        """Start a batch or go on with the last, until it ends, overruns or a heartbeat is due.

        The processes of studies that are not `active` are ended.
        """

    def abandon(self) -> None:
        """Kill the task in hand."""

    def signal(self, number: int) -> None:
        """Pass on a stop or continue signal."""

    def close(self) -> None: ...
