"""Calling the parts of a Python study, each with its own seeds, clock and warnings."""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from numpy.random import Generator

from itcq.errors import Blocked, Crashed
from itcq.runtime.protocol import Debug
from itcq.runtime.python.constant_seeds import ConstantSeeds
from itcq.runtime.python.data_hash import data_hash
from itcq.runtime.python.import_guard import ImportGuard
from itcq.runtime.python.isolation import ProcessState, exit_if_forked
from itcq.runtime.python.temporary import TemporaryFiles
from itcq.runtime.usage import CpuMeter
from itcq.study import cell_data
from itcq.study.cells import Cell, FrozenCell
from itcq.study.compare import Comparison
from itcq.study.parts import UNHASHABLE, Part, Task
from itcq.study.reseeding import SeedWarning
from itcq.study.rows import Failure, Result, clean_rows
from itcq.study.seeds import AHEAD, cell_rng, prepare_streams, task_identity, task_rng, watch_for_reseeding
from itcq.study.study import Study
from itcq.study.values import storable

_WARNINGS, _WARNING_LENGTH = 20, 500  # The most that are kept for a part, and their characters.


class Execution:
    def __init__(self, study: Study, *, guard: ImportGuard, pilot: bool, debug: Debug) -> None:
        self._study, self._pilot, self._debug = study, pilot, debug
        self._design = study.design(pilot=pilot)
        self._guard, self._pid = guard, os.getpid()
        self._cell_data: Mapping[str, str] = {}
        self._decoded: dict[str, dict[str, Any]] = {}
        self._warnings: dict[str, None] = {}
        self._reseeded = False
        self._meter, self._started = CpuMeter(), 0.0
        # By default Python shows a warning only the first time, so only one task would have it.
        warnings.simplefilter("always", append=True)
        warnings.showwarning = self._keep_warning
        self._prepared, self._temporary = ProcessState(), TemporaryFiles()
        self.constant_seeds = ConstantSeeds()

    def run_batch(self, tasks: Sequence[Task], data: Mapping[str, str], deadline: float) -> Iterator[Part]:
        self._cell_data = data
        if len(self._decoded) > len(data):  # The caller has let go of some cells, to bound its memory.
            self._decoded.clear()
        together = max(AHEAD // (1 + len(self._study.methods)), 1)
        for number, task in enumerate(tasks):
            if number % together == 0:
                self._prepare_streams(tasks[number : number + together])
            yield from self._run_task(task)
            if time.monotonic() > deadline:
                return

    def _prepare_streams(self, tasks: Sequence[Task]) -> None:
        identities = [task_identity(self._design.seed, t.cell, t.rep, pilot=self._pilot) for t in tasks]
        prepare_streams(identities, self._study.methods)
        self._meter.lap(0)  # The next task is not charged for it.

    def run_cell(self, key: str) -> Part:
        per_cell, cell = self._study.per_cell, self._design.cells[key]
        assert per_cell
        self._meter.lap(0)
        self.constant_seeds.task = None  # Cells may well share the numbers that give their true values.
        self._begin()
        try:
            returned = self._call(per_cell, cell, cell_rng(self._design.seed, key, pilot=self._pilot))
            return self._end()._replace(cell_data=cell_data.encode(returned, self._design.factors))
        except BaseException as error:
            return self._end(self._failure(error))
        finally:
            self._clean_up()

    def _run_task(self, task: Task) -> Iterator[Part]:
        run = self._study.run
        self.constant_seeds.task = task.cell, task.rep
        try:
            if isinstance(run, Comparison):
                yield from self._run_comparison(run, task)
            else:
                self._begin()
                yield self._end(self._rows(None, run, self._cell(task.cell), self._rng(task)))
        finally:
            self._clean_up()

    def _run_comparison(self, comparison: Comparison[Any], task: Task) -> Iterator[Part]:
        self._begin()
        try:
            expected = task.data_hash
            if task.ended and expected is None:
                expected = data_hash(comparison.generate(self._cell(task.cell), self._rng(task)))
                self._prepared.restore()
            rng = self._rng(task)
            data = self._call(comparison.generate, self._cell(task.cell), rng)
            watch_for_reseeding()
        except BaseException as error:
            yield self._end(self._failure(error))
            return
        found = data_hash(data)
        methods = task.methods_to_run(list(comparison.methods), same_data=found == expected != UNHASHABLE)
        yield self._end(remaining=methods, data_hash=found)
        generated = ProcessState(like=self._prepared)
        for number, name in enumerate(methods, 1):
            if number > 1:  # A method sees what `generate` has set, but not what another method has.
                generated.restore()
            self._begin()
            results = self._rows(name, comparison.apply, name, data, self._cell(task.cell), rng)
            yield self._end(results, methods[number:])

    def _rng(self, task: Task) -> Generator:
        return task_rng(self._design.seed, task.cell, task.rep, pilot=self._pilot)

    def _cell(self, key: str) -> Cell:
        """The cell with what its step returned. No part can alter that for another."""
        cell = self._design.cells[key]
        if key not in self._cell_data:
            return cell
        if key not in self._decoded:
            self._decoded[key] = cell_data.decode(self._cell_data[key])
        return FrozenCell({**cell, **_unshared(self._decoded[key])})

    def _rows(self, method: str | None, function: Callable[..., Any], *arguments: Any) -> list[Result]:
        try:
            rows = clean_rows(self._call(function, *arguments), self._design.factors, method)
            watch_for_reseeding()
        except BaseException as error:
            return self._failure(error, method)
        return [Result.of(row) for row in rows]

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._debug != "start":
            return function(*arguments)
        import pdb

        return pdb.runcall(function, *arguments)

    def _failure(self, error: BaseException, method: str | None = None) -> list[Result]:
        exit_if_forked(self._pid, error)
        if isinstance(error, Blocked | Crashed):
            raise error
        if self._debug:
            import pdb

            print(Failure.of(error).traceback)
            pdb.post_mortem(error.__traceback__)
        return [Result.raised(error, method)]

    def _clean_up(self) -> None:
        self._prepared.restore()
        if self._temporary.sweep():
            self._meter.lap(0)  # The next task is not charged for it.

    def _begin(self) -> None:
        self._started = time.perf_counter()

    def _end(
        self, results: Sequence[Result] = (), remaining: Sequence[str] = (), data_hash: int | None = None
    ) -> Part:
        exit_if_forked(self._pid)
        self._guard.raise_refusal()
        wall = time.perf_counter() - self._started
        part = Part(
            results, remaining, wall, self._meter.lap(wall), [*self._warnings], self._reseeded, data_hash
        )
        self._warnings.clear()
        self._reseeded = False
        return part

    def _keep_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        self._reseeded |= category is SeedWarning
        if len(self._warnings) < _WARNINGS:
            self._warnings[storable(f"{category.__name__}: {message}"[:_WARNING_LENGTH])] = None


def _unshared(value: Any) -> Any:
    """`value` with its lists and tables copied. Its numbers, text and arrays are read-only already."""
    if isinstance(value, dict):
        return FrozenCell({key: _unshared(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return type(value)(map(_unshared, value))
    return copy(value) if hasattr(value, "iloc") else value
