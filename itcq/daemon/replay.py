"""Running one task again in this process, and comparing it with what is stored."""

import pdb
from collections.abc import Iterator, Mapping
from typing import Any

from itcq.daemon.execution import Executor, failed
from itcq.errors import Blocked
from itcq.store.results import StoredTask
from itcq.study.compare import on_failure
from itcq.study.rows import Failure, Result


def replay(task: StoredTask, *, debug: bool) -> list[Result]:
    """The task's results now. With `debug`, the debugger opens where it raises, or else as it starts."""
    with task.study.opened() as study:
        executor = Executor(study, pilot=task.study.snapshot.pilot)
        try:
            executor.prepare()
        except Exception as error:
            raise Blocked(f"{study.name} could not prepare: {Failure.of(error)}") from error
        raised_before = any(row["error"] for row in task.rows)
        if debug:
            on_failure.append(_debug)
        try:
            if debug and not raised_before:
                run = study.run
                study.run = lambda cell, rng: pdb.runcall(run, cell, rng)
            return executor.run(task.cell, task.rep)
        except Blocked:
            raise
        except (Exception, SystemExit) as error:
            if debug:
                _debug(error)
            return failed(error)


def _debug(error: BaseException) -> None:
    print(Failure.of(error).traceback)
    pdb.post_mortem(error.__traceback__)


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
