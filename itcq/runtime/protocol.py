"""The requests that a study's code answers, whatever its language."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    import pandas as pd

    from itcq.study.code import Code
    from itcq.study.description import Fingerprints
    from itcq.study.findings import Figure, Finding, Table
    from itcq.study.parts import Part, Task
    from itcq.study.study import Study

# When the debugger opens: as each part starts, where one raises, or never.
Debug = Literal["start", "error"] | None


class Runtime(Protocol):
    """One loaded study.

    An error in the study's code is an answer: a `Part` whose result has the error. Only `Blocked`, and
    `Crashed` when a process that the runtime relies on dies, are raised while tasks run.
    """

    study: Study  # Only its declarations may be read. Its functions are called through the methods below.
    code: Code
    locale: dict[str, str]  # The settings under which its R code runs, or nothing if it has none.

    def fingerprints(self) -> Fingerprints:
        """Trace what each part can reach. This is asked before any part has run."""

    def unchanged_since(self, old: Code) -> Fingerprints:
        """The fingerprints, with "" for each part that is not surely the same as in this earlier text.

        It stands in for those that itcq 0.1.0 did not record. The earlier text is never run.
        """

    def prepare(self) -> None:
        """Get ready to run cells and tasks."""

    def versions(self) -> dict[str, str]:
        """The versions of the language, libraries and tools that have been used so far."""

    def run_cell(self, key: str) -> Part:
        """Run `per_cell` for the cell with this key."""

    def run_batch(
        self, tasks: Sequence[Task], cell_data: Mapping[str, str], deadline: float
    ) -> Iterator[Part]:
        """Run tasks in order, and give each part as soon as it ends, so that a crash is blamed on the next.

        `cell_data` has what `run_cell` gave, by cell. No task but the first starts after `deadline`,
        which is on the clock of `time.monotonic`.
        """

    def decide(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Finding]:
        """The findings of the study's `decide`, if it has one."""

    def tables(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Table]:
        """The study's own tables."""

    def figures(self, results: pd.DataFrame) -> list[Figure]:
        """The study's own figures, which can be drawn while it stays loaded."""
