"""Running one task again in this process, and comparing it with what is stored."""

from collections.abc import Iterator, Mapping
from typing import Any

from itcq.errors import Blocked
from itcq.runtime.loading import load_registered
from itcq.store.results import StoredTask
from itcq.study.parts import Task
from itcq.study.rows import Failure, Result


def replay(task: StoredTask, *, debug: bool) -> list[Result]:
    when = "error" if any(row["error"] for row in task.rows) else "start"
    with load_registered(task.study.description, debug=when if debug else None) as runtime:
        try:
            runtime.prepare()
        except Exception as error:
            raise Blocked(f"{task.study.name} could not prepare: {Failure.of(error)}") from error
        return [r for part in runtime.run_batch([Task(task.cell, task.rep)], {}, 0) for r in part.results]


def differences(stored: list[dict[str, Any]], results: list[Result]) -> Iterator[str]:
    """A line for each value that is not exactly the same."""
    old = {row["method"]: row for row in stored}
    new = {method: {"method": method, "error": error, **metrics} for method, error, _, metrics in results}
    for method in {**old, **new}:
        before: Mapping[str, Any] = old.get(method, {})
        after: Mapping[str, Any] = new.get(method, {})
        for name in {**before, **after}:
            if before.get(name) != after.get(name):
                label = name if method is None else f"{method}: {name}"
                yield f"{label}: stored {before.get(name)!r}, now {after.get(name)!r}"
