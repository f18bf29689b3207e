"""Running the parts of an R study. server/tasks.R is the other end.

R loops over a whole batch, and sends a message as each part ends. Its numbers are an `_Ending`, then those
of the part's rows, and its bytes are the data of `generate` or `per_cell`. If there is more to say, such as
a warning, an error or rows unlike the last, a `Reply` comes first.
"""

import time
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from itcq.errors import StudyError
from itcq.runtime.r import rformat, streams
from itcq.runtime.r.messages import in_r_terms
from itcq.runtime.r.pacing import Pace
from itcq.runtime.r.rformat import Items, Raw, Record
from itcq.runtime.r.session import LOADING_STATE, Reply, RError, Session
from itcq.study import cell_data
from itcq.study.parts import Part, Task
from itcq.study.reseeding import FinalStates
from itcq.study.rows import Result, Row, clean_rows
from itcq.study.study import Study
from itcq.study.values import storable

_WARNINGS, _WARNING_LENGTH = 20, 500  # The most that are kept for a part, and their characters.
_STATES = 400  # The most that one request holds. At 1 MB, its copies stay in the cache.
_TYPES: dict[str, Callable[[float], Any]] = {"numeric": float, "integer": int, "logical": bool}
_NO_REPLY = Reply()


class _Ending(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    is_late: float
    final_state: tuple[float, ...]
    numbers: Sequence[float]
    content: bytes
    reply: Reply


class _Layout(NamedTuple):
    """A method's last rows, and the row, name and type of each number that R sends in place of their own."""

    rows: list[Row]
    numbers: list[tuple[int, str, Callable[[float], Any]]]


class Execution:
    """It lasts as long as one R process. `numbers` has the place of each cell in R's list, by its key."""

    def __init__(self, session: Session, study: Study, numbers: Mapping[str, int], *, pilot: bool) -> None:
        self.session, self._numbers, self._pilot = session, numbers, pilot
        self._design, self._methods = study.design(pilot=pilot), study.methods
        tools = session.ask("prepare_study", state=LOADING_STATE) or {}
        self.tools: dict[str, str] = {name: version for name, [version] in tools.items()}
        session.take_warnings()
        self._served: dict[str, str] = {}
        self._layouts: dict[str | None, _Layout | list[Result]] = {}
        self._final_states = FinalStates("set.seed()")
        self._is_busy = False
        self._pace = Pace(0)

    def run_cell(self, key: str) -> Part:
        state = streams.cell_state(self._design.seed, key, pilot=self._pilot)
        self.session.send("run_cell", cell=self._numbers[key], state=state)
        ending = self._receive()
        try:
            self.session.raise_error(ending.reply)
            readable = {name: _single(value) for name, value in dict(ending.reply.readable).items()}
            text = cell_data.encode(readable, self._design.factors, ending.content)
        except (RError, StudyError) as error:
            return self._part(ending, None, _failure(error))
        return self._part(ending, None)._replace(cell_data=text)

    def run_batch(self, tasks: Sequence[Task], data: Mapping[str, str], deadline: float) -> Iterator[Part]:
        size = max(_STATES // (1 + len(self._methods)), 1)
        try:
            for start in range(0, len(tasks), size):
                is_late = yield from self._run_tasks(tasks[start : start + size], data, deadline)
                if is_late or time.monotonic() > deadline:
                    return
        finally:
            if self._is_busy:  # Left running, R would give these answers to the next batch.
                self.session.process.kill()

    def _run_tasks(
        self, tasks: Sequence[Task], data: Mapping[str, str], deadline: float
    ) -> Generator[Part, None, bool]:
        """Returns whether R stopped at the deadline."""
        self._serve({task.cell for task in tasks}, data)
        self._is_busy = True
        self._pace = Pace(len(tasks) * (1 + len(self._methods)))
        self.session.send(
            "run_batch",
            cells=[self._numbers[task.cell] for task in tasks],
            resumed=[task.is_resumed for task in tasks],
            states=Items(state for task in tasks for state in self._states(task)),
            seconds=deadline - time.monotonic(),
        )
        for number, task in enumerate(tasks, 1):
            last_part, is_late = yield from self._run_task(task)
            self._is_busy = number < len(tasks) and not is_late
            yield last_part
            if is_late:
                return True
        return False

    def _run_task(self, task: Task) -> Generator[Part, None, tuple[Part, bool]]:
        """Gives every part but the last, and returns that one and whether the deadline has passed."""
        ending = self._receive(may_pause=not task.is_resumed)
        if not self._methods or ending.reply.error:
            return self._part(ending, task, self._results(ending, None)), bool(ending.is_late)
        found = zlib.crc32(memoryview(ending.content)[rformat.HEADER_BYTES :])
        methods = self._methods
        if task.is_resumed:  # R waits to be told which methods to run.
            methods = task.methods_to_run(methods, same_data=found == task.data_hash)
            self.session.process.send([self._methods.index(name) + 1 for name in methods])
        part = self._part(ending, task, (), methods, found)
        for number, name in enumerate(methods, 1):
            yield part
            ending = self._receive(may_pause=not task.is_resumed)
            part = self._part(ending, task, self._results(ending, name), methods[number:])
        return part, bool(ending.is_late)

    def save_task(self, task: Task, data: Mapping[str, str], rows: Record, path: Path) -> None:
        self._serve({task.cell}, data)
        states, cell = Items(self._states(task)), self._numbers[task.cell]
        self.session.ask("save_task", cell=cell, rep=task.rep, states=states, rows=rows, path=str(path))

    def _states(self, task: Task) -> list[bytes]:
        return streams.task_states(self._design.seed, task.cell, task.rep, self._methods, pilot=self._pilot)

    def _serve(self, keys: set[str], data: Mapping[str, str]) -> None:
        """Give R what `per_cell` returned for these cells, unless it has that already."""
        forget = len(self._served) > len(data)  # The caller has let go of some cells, to bound its memory.
        if forget:
            self._served.clear()
        new = {key: data[key] for key in keys if key in data and self._served.get(key) != data[key]}
        if new or forget:
            contents = Items(Raw(cell_data.r_bytes_of(text)) for text in new.values())
            for content in contents:
                rformat.unserialize(content)  # R is never handed anything from a database but data.
            self.session.ask(
                "serve_cells", forget=forget, numbers=[*map(self._numbers.get, new)], data=contents
            )
            self._served |= new

    def _receive(self, *, may_pause: bool = False) -> _Ending:
        reply = _NO_REPLY
        process = self.session.process
        if may_pause and not process.has_unread and (pause := self._pace.pause()):
            time.sleep(pause)
        numbers, content, size = process.receive()
        if not numbers:
            reply = self.session.read_reply(content)
            numbers, content, rest = process.receive()
            size += rest
        wall_seconds, cpu_seconds, is_late = numbers[:3]
        self._pace.note(wall_seconds, size)
        return _Ending(wall_seconds, cpu_seconds, is_late, numbers[3:5], numbers[5:], content, reply)

    def _results(self, ending: _Ending, method: str | None) -> list[Result]:
        reply = ending.reply
        if not (reply.tables or reply.error):
            return self._like_the_last(ending.numbers, self._layouts[method])
        try:
            self.session.raise_error(reply)
            given = self.session.rows_of(reply.tables)
            rows = clean_rows(given, self._design.factors, method)
        except (RError, StudyError) as error:
            if reply.layout:
                self._layouts[method] = _failure(error, method)
            return _failure(error, method)
        if reply.layout:
            columns = [(n, _TYPES[t]) for n, t in zip(given[0], reply.layout, strict=True) if t in _TYPES]
            places = [(place, name, kind) for name, kind in columns for place in range(len(rows))]
            self._layouts[method] = _Layout([row.copy() for row in rows], places)
        return [Result.of(row) for row in rows]

    @staticmethod
    def _like_the_last(numbers: Sequence[float], layout: _Layout | list[Result]) -> list[Result]:
        if not isinstance(layout, _Layout):  # The same names were refused the last time.
            return layout
        rows = [row.copy() for row in layout.rows]
        for (place, name, kind), number in zip(layout.numbers, numbers, strict=True):
            rows[place][name] = kind(number) if number == number else None
        return [Result.of(row) for row in rows]

    def _part(
        self,
        ending: _Ending,
        task: Task | None,
        results: Sequence[Result] = (),
        remaining: Sequence[str] = (),
        data_hash: int | None = None,
    ) -> Part:
        warned = [f"RWarning: {text}" for text in self.session.take_warnings()[:_WARNINGS]]
        reseeded = task is not None and self._final_states.repeats((task.cell, task.rep), ending.final_state)
        if reseeded:
            warned.append(f"SeedWarning: {self._final_states.message}")
        kept = [storable(text[:_WARNING_LENGTH]) for text in warned]
        return Part(results, remaining, ending.wall_seconds, ending.cpu_seconds, kept, reseeded, data_hash)


def _single(value: Any) -> Any:
    """A value that R has made readable: a truth by estimand, or a vector of length one."""
    if isinstance(value, dict):
        return {name: number for name, [number] in value.items()}
    return value and value[0]


def _failure(error: RError | StudyError, method: str | None = None) -> list[Result]:
    """The error with R's call stack, and none of Python's."""
    bare = RError(str(error) if isinstance(error, RError) else in_r_terms(str(error)))
    bare.__notes__ = getattr(error, "__notes__", [])
    result = Result.raised(bare, method)
    return [result._replace(traceback=str(result.traceback).removeprefix(f"{RError.__module__}."))]
