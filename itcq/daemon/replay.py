"""Running one task again in this process, and comparing it with what is stored."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from itcq.errors import Blocked, Crashed, ItcqError
from itcq.runtime.executor import Executor
from itcq.runtime.loading import load_registered
from itcq.runtime.protocol import Debug, Runtime
from itcq.store.samples import StoredTask
from itcq.study.description import Description
from itcq.study.parts import CellData, Part, Task
from itcq.study.rows import Failure, Result, estimand_of


def replay(
    study: Description, task: StoredTask, cell_data: Mapping[str, CellData], *, debug: bool
) -> list[Part]:
    """The task's parts now. With `debug`, the debugger opens where it raises, or else as it starts."""
    when: Debug = "error" if any(result.error for result in task.results) else "start"
    with prepared(study, when if debug else None) as runtime:
        executor = Executor(runtime)
        parts: list[Part] = []
        try:
            executor.add_cell_data(with_step(runtime, task, cell_data))
            parts.extend(executor.run([Task(task.cell, task.rep)], math.inf))
        except Crashed as error:
            parts.append(Part([Result.raised(error)]))
        return parts


def save(study: Description, task: StoredTask, cell_data: Mapping[str, CellData], path: Path) -> None:
    """Write what the author of a study in R needs to run the task's methods in their own session."""
    with prepared(study) as runtime:
        texts = {key: data.text for key, data in with_step(runtime, task, cell_data).items() if data.text}
        if study.about.has_per_cell and not texts:
            raise ItcqError(
                f"The task has no data, since its cell's step fails. `itcq replay {task.id}` shows how."
            )
        rows = [{"method": each.method, **each.metrics, "error": each.error} for each in task.results]
        cast(Any, runtime).save_task(Task(task.cell, task.rep), texts, rows, path)


@contextmanager
def prepared(study: Description, debug: Debug = None) -> Iterator[Runtime]:
    with load_registered(study, debug=debug) as runtime:
        try:
            runtime.prepare()
        except Exception as error:
            raise Blocked(f"{study.name} could not prepare: {Failure.of(error)}") from error
        yield runtime


def with_step(runtime: Runtime, task: StoredTask, stored: Mapping[str, CellData]) -> Mapping[str, CellData]:
    """The data of the task's cell: what is stored, or else what the cell's step gives now."""
    if not runtime.study.per_cell or any(data.text for data in stored.values()):
        return stored
    part = runtime.run_cell(task.cell)
    failure = (part.results[0].error, part.results[0].traceback) if part.results else ()
    return {task.cell: CellData(part.cell_data, *failure)}


def differences(task: StoredTask, results: Sequence[Result], timings: Collection[str]) -> Iterator[str]:
    """A line for each value that is not exactly the same. An unfinished task may lack some methods."""
    old, new = (
        {
            (result.method, estimand_of(result.metrics)): {"error": result.error, **result.metrics}
            for result in each
        }
        for each in (task.results, results)
    )
    for key in old | new if task.state in ("done", "failed") else old:
        before, after = old.get(key, {}), new.get(key, {})
        for name in before | after:
            if before.get(name) != after.get(name) and name not in timings:
                label = ": ".join(filter(None, (*key, name)))
                yield f"{label}: stored {before.get(name)!r}, now {after.get(name)!r}"
