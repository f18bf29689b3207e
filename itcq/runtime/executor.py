"""Running queued work on a runtime: what is the same for every language."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from itcq.runtime.protocol import Runtime
from itcq.study import cell_data
from itcq.study.parts import PER_CELL_REP, CellData, Part, Task
from itcq.study.rows import Result, estimand_of

Truths = Mapping[str | None, Any]  # By estimand, or under None if it is one number.


class Executor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._texts: dict[str, str] = {}
        self._failures: dict[str, Result] = {}
        self._truths: dict[str, tuple[Truths, Truths]] = {}

    def add_cell_data(self, by_cell: Mapping[str, CellData]) -> None:
        for key, data in by_cell.items():
            if data.text is None:
                self._failures[key] = Result(None, f"per_cell failed: {data.error}", data.traceback, {})
                continue
            self._texts[key] = data.text
            if '"truth"' in data.text and "truth" in (values := cell_data.decode(data.text)):
                self._truths[key] = (
                    cell_data.truths(values["truth"]),
                    cell_data.truths(values.get("truth_mcse")),
                )

    def forget_cell_data(self) -> None:
        self._texts, self._failures, self._truths = {}, {}, {}

    def run(self, tasks: Sequence[Task], deadline: float) -> Iterator[Part]:
        """The parts of these tasks and steps, in order. None but the first starts after `deadline`."""
        for is_ordinary, group in itertools.groupby(tasks, self._is_ordinary):
            left = list(group)
            if is_ordinary:
                yield from self._run_batch(left, deadline)
                if left or time.monotonic() > deadline:
                    return
            for task in left:
                is_step = task.rep == PER_CELL_REP
                yield self._runtime.run_cell(task.cell) if is_step else Part([self._failures[task.cell]])
                if time.monotonic() > deadline:
                    return

    def _is_ordinary(self, task: Task) -> bool:
        return task.rep != PER_CELL_REP and task.cell not in self._failures

    def _run_batch(self, tasks: list[Task], deadline: float) -> Iterator[Part]:
        """Afterwards `tasks` has only those that were not run."""
        ended, estimands = 0, set[str | None]()
        for part in self._runtime.run_batch(tasks, self._texts, deadline):
            task = tasks[ended]
            if task.cell in self._truths:
                estimands |= {*task.estimands, *(estimand_of(result.metrics) for result in part.results)}
                part = _with_truth(part, *self._truths[task.cell], estimands - {None})
            if not part.remaining:
                ended, estimands = ended + 1, set()
            yield part
        del tasks[:ended]


def _with_truth(part: Part, truths: Truths, mcses: Truths, estimands: set[str | None]) -> Part:
    """Give the cell's truth to the rows that have none. `estimands` are those of the task so far."""
    results = []
    for result in part.results:
        row = result.metrics
        if not result.error and row.get("truth") is None:
            estimand = estimand_of(row)
            if estimand is None and len(truths) == 1 and not estimands:
                (estimand,) = truths  # In R a lone number often has a name by accident, as coef(fit)[2] has.
            if mistake := _mismatch(estimand, truths, estimands, has_estimate="estimate" in row):
                result = Result.of({**row, "method": result.method, "error": f"StudyError: {mistake}"})
            elif (truth := truths.get(estimand, truths.get(None))) is not None:
                row["truth"] = _number(truth)
                if (mcse := _mcse(estimand, truths, mcses)) is not None:
                    row["truth_mcse"] = _number(mcse)
        results.append(result)
    return part._replace(results=results)


def _mcse(estimand: str | None, truths: Truths, mcses: Truths) -> Any:
    """A lone MCSE belongs to a lone truth, whatever their names."""
    if len(truths) == len(mcses) == 1:
        return next(iter(mcses.values()))
    return mcses.get(estimand, mcses.get(None))


def _mismatch(
    estimand: str | None, truths: Truths, estimands: set[str | None], *, has_estimate: bool
) -> str | None:
    if truths.get(None) is not None and len(estimands) > 1:
        names = ", ".join(sorted(map(repr, estimands)))
        return (
            f"`per_cell` gives one truth, but there are several estimands ({names}). Name a truth for each."
        )
    if None not in truths and estimand is None and has_estimate:
        return "`per_cell` names its truth by estimand, but a row with an estimate names no `estimand`."
    return None


def _number(value: Any) -> float | None:
    return float(value) if value == value else None
