"""The `Runtime` of a study that is written in R."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itcq.errors import Blocked, Crashed, StudyError
from itcq.runtime.r.declarations import build_findings, build_study
from itcq.runtime.r.execution import Execution
from itcq.runtime.r.messages import explain
from itcq.runtime.r.rformat import Record
from itcq.runtime.r.session import LOADING_STATE, Locale, RError, Session
from itcq.study.cells import level_json
from itcq.study.code import Code
from itcq.study.description import Fingerprints
from itcq.study.findings import Figure, Finding, Table
from itcq.study.parts import Part, Task

if TYPE_CHECKING:
    import pandas as pd

_STDERR = 2


@contextmanager
def load_r(path: Path, locale: Locale | None, *, pilot: bool) -> Iterator[RRuntime]:
    with chdir(path.parent), closing(RRuntime(path, locale, pilot=pilot)) as runtime:
        yield runtime


class RRuntime:
    """One R process answers every request. If it dies, the next request loads the same files in another."""

    def __init__(self, path: Path, locale: Locale | None, *, pilot: bool) -> None:
        self._path, self._pilot = path, pilot
        self._execution: Execution | None = None
        try:
            self._session, described = self._load(locale)
        except Blocked as error:
            raise StudyError(str(error)) from error
        self.locale = self._session.locale or {}
        try:
            self.study, keys = build_study(described)
        except StudyError as error:
            self.close()
            raise StudyError(explain(error, self._path)) from error
        # R lists the cells of a pilot that has its own design after those of the study.
        first = len(keys[False]) + 1 if pilot and keys[True] else 1
        self._numbers = {
            key: number for number, key in enumerate((pilot and keys[True]) or keys[False], first)
        }
        listed = [Path(os.path.normpath(path.parent / name)) for name in self.study.files]
        self._listed = Code.read(path.parent, listed)
        self._session.require_unchanged(listed)
        read = {os.path.relpath(file, path.parent): content for file, content in self._session.files.items()}
        self.code = Code(dict(sorted({**self._listed.files, **read}.items())))

    def close(self) -> None:
        self._session.process.stop()

    def _load(self, locale: Locale | None) -> tuple[Session, Any]:
        session = Session(self._path, self._path.parent, locale, _STDERR)
        try:
            session.load("study")
            return session, session.ask("describe_study")
        except (RError, Crashed) as error:
            session.process.stop()
            raise Blocked(explain(error, self._path, session.why_not_loaded(error))) from error
        finally:
            for message in session.take_warnings():
                print(f"Warning: {message}", file=sys.stderr)

    def _started(self) -> Session:
        if not self._session.process.is_usable:
            session, _ = self._load(self.locale)
            if session.files != self._session.files:
                session.process.stop()
                raise Blocked(
                    f"{self._path.name}, or a file that it reads, changed after the study was loaded."
                )
            self._session = session
        return self._session

    def _prepared(self) -> Execution:
        session = self._started()
        if self._execution is None or self._execution.session is not session:
            try:
                self._execution = Execution(session, self.study, self._numbers, pilot=self._pilot)
            except RError as error:
                raise Blocked(explain(error, self._path)) from error
        return self._execution

    def fingerprints(self) -> Fingerprints:
        if self._execution:
            self.close()
        try:
            traced = self._started().ask("trace_study")
        except RError as error:
            raise StudyError(f"{self._path.name} could not be traced: {error}") from error
        self.close()  # Tracing evaluates what R has left until it is needed, which tasks must not find done.
        # Any part might read a data file again, or call code that was compiled from one.
        files = {
            name: file.hash
            for name, file in self.code.files.items()
            if name in self._listed.files or not name.lower().endswith(".r")
        }
        per_cell = _digest(traced["shared"], files, traced["per_cell"])
        task = _digest(per_cell, traced["task"])
        methods = zip(self.study.methods, traced["methods"], strict=True)
        return Fingerprints(
            per_cell=per_cell if self.study.per_cell else None,
            task=task,
            methods={name: _digest(task, own) for name, own in methods},
            cells=[
                traced["cells"][self._numbers[key] - 1] for key in self.study.design(pilot=self._pilot).cells
            ],
            rules=_digest(traced["rules"]),
            rule_words=sorted(traced["rule_words"]),
        )

    def unchanged_since(self, old: Code) -> Fingerprints:
        """itcq 0.1.0 had no studies in R, so nothing is surely the same."""
        now = self.fingerprints()
        return replace(now, task="", methods=dict.fromkeys(now.methods, ""), rules="")

    def prepare(self) -> None:
        self._prepared()

    def versions(self) -> dict[str, str]:
        return self._session.versions | (self._execution.tools if self._execution else {})

    def run_cell(self, key: str) -> Part:
        return self._prepared().run_cell(key)

    def run_batch(
        self, tasks: Sequence[Task], cell_data: Mapping[str, str], deadline: float
    ) -> Iterator[Part]:
        return self._prepared().run_batch(tasks, cell_data, deadline)

    def save_task(
        self, task: Task, cell_data: Mapping[str, str], rows: Sequence[Mapping[str, Any]], path: Path
    ) -> None:
        """Write an .rds file with the task's cell, its data, its generator states and these stored rows."""
        names = dict.fromkeys(name for row in rows for name in row)
        columns = Record({name: _column([row.get(name) for row in rows]) for name in names})
        try:
            self._prepared().save_task(task, cell_data, columns, path)
        except RError as error:
            raise StudyError(f"R could not write {path}: {error}.") from error

    def decide(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Finding]:
        returned = self._ask("decide", results, performance) if self.study.decide else None
        try:
            return build_findings(returned)
        except StudyError as error:
            raise StudyError(explain(error, self._path)) from None

    def tables(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Table]:
        import pandas as pd

        returned = self._ask("tables", results, performance) if self.study.tables else {}
        return [
            Table(name, pd.DataFrame(dict(zip(*table["table"], strict=True))), *table["caption"])
            for name, table in dict(returned).items()
        ]

    def figures(self, results: pd.DataFrame) -> list[Figure]:
        return []

    def _ask(self, name: str, results: pd.DataFrame, performance: pd.DataFrame) -> Any:
        frames = {"results": _columns(results), "performance": _columns(performance)}
        try:
            return self._started().ask("ask_of_results", name=name, state=LOADING_STATE, **frames)
        except (RError, Crashed) as error:
            raise StudyError(explain(error, self._path)) from None


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _columns(frame: pd.DataFrame) -> Record:
    return Record(
        {
            str(name): column.to_numpy("float64", na_value=float("nan"))
            if column.dtype.kind in "fiu"
            else _column(column.astype(object).where(column.notna(), None).tolist())
            for name, column in frame.items()
        }
    )


def _column(values: list[Any]) -> list[Any]:
    """Values that R can hold in one vector. Numbers among text, and levels that are vectors, become text."""
    if not any(isinstance(value, str | tuple) for value in values):
        return values
    return [value if isinstance(value, str | None) else level_json(value) for value in values]
