"""Seeding the other processes that a task uses. `seeds` does it for those that the task forks.

A process that starts afresh is seeded once, as a fork is. In a pool that outlasts the task, each job is.
"""

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from itcq.runtime.python.generators import generators_in
from itcq.runtime.python.importing import OwnFolders, import_file, own_modules
from itcq.study import seeds

_until_exit = ExitStack()


class _Seeder:
    """Every new process inherits this. One that is not forked unpickles it before its work."""

    def __init__(self, study_file: Path | None, import_path: list[str]) -> None:
        self._arguments = study_file, import_path

    def __reduce__(self) -> tuple[Any, ...]:
        return _start_process, (seeds.next_identity("process"), *self._arguments)


def _start_process(identity: str, study_file: Path | None, import_path: list[str]) -> _Seeder:
    if study_file:  # It is imported now, since its top level may draw numbers or set a seed.
        added, sys.path[:] = [entry for entry in sys.path if entry not in import_path], import_path
        _until_exit.enter_context(OwnFolders(study_file.parent).importable())
        sys.path[1:1] = added
        seeds.seed_loading()
        with suppress(Exception):  # If the work needs the study, its own import will show the error.
            import_file(study_file)
    _adopt_generators(os.getpid())
    seeds.start(identity)
    return _Seeder(study_file, import_path)


@cache
def _adopt_generators(pid: int) -> None:
    seeds.adopt(generators_in(own_modules()))


@dataclass
class _Job:
    function: Callable[..., Any]
    identity: str
    sender: int

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if os.getpid() != self.sender:  # A thread shares the task's own streams.
            _adopt_generators(os.getpid())
            seeds.start(self.identity)
        return self.function(*arguments, **keywords)


@contextmanager
def seeding_processes(study_file: Path | None, import_path: list[str]) -> Iterator[None]:
    """`import_path` is `sys.path` as it was before the study was loaded."""
    inherited = vars(multiprocessing.current_process())["_config"]
    inherited["itcq"] = _Seeder(study_file, import_path)
    try:
        yield
    finally:
        inherited.pop("itcq", None)


def seed_jobs(sources: Iterable[bytes]) -> None:
    """Seed the jobs of the pools that exist now, and of joblib's, which it keeps for later tasks."""
    if "joblib" in sys.modules or any(b"joblib" in source for source in sources):
        with suppress(ImportError):
            _seed_joblib(import_module("joblib").Parallel)
    pool = getattr(sys.modules.get("multiprocessing.pool"), "Pool", ())
    executor = getattr(sys.modules.get("concurrent.futures.process"), "ProcessPoolExecutor", ())
    for value in gc.get_objects() if pool or executor else ():
        if issubclass(type(value), pool):
            value.apply_async = _seeding_one(value.apply_async)
            value._guarded_task_generation = _seeding_each(value._guarded_task_generation)
        elif issubclass(type(value), executor):
            value.submit = _seeding_one(value.submit)


def _seeding_one(submit: Callable[..., Any]) -> Callable[..., Any]:
    def seeded(*arguments: Any, **keywords: Any) -> Any:
        function, *rest = arguments or [keywords.pop("func")]
        return submit(_Job(function, seeds.next_identity("job"), os.getpid()), *rest, **keywords)

    return seeded


def _seeding_each(make_jobs: Callable[..., Iterable[Any]]) -> Callable[..., Iterable[Any]]:
    """All of a pool's kinds of `map` get their jobs from this one method."""

    def seeded(*arguments: Any) -> Iterable[Any]:
        identity = seeds.next_identity("job")
        return (
            (call, number, _Job(function, f"{identity}|{number}", os.getpid()), *rest)
            for call, number, function, *rest in make_jobs(*arguments)
        )

    return seeded


@cache
def _seed_joblib(parallel: Any) -> None:
    run = parallel.__call__

    def seeded(self: Any, iterable: Iterable[Any]) -> Any:
        identity = seeds.next_identity("job")
        jobs = (
            (_Job(function, f"{identity}|{number}", os.getpid()), *rest)
            for number, (function, *rest) in enumerate(iterable)
        )
        return run(self, list(jobs) if hasattr(iterable, "__len__") else jobs)

    parallel.__call__ = seeded
