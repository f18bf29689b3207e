"""The `Runtime` of a study that is written in R."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itcq.errors import Blocked, Crashed, StudyError
from itcq.runtime.r.declarations import build_estimate, build_findings, build_study
from itcq.runtime.r.execution import Execution
from itcq.runtime.r.frames import columns_of_frame, columns_of_rows
from itcq.runtime.r.messages import explain
from itcq.runtime.r.session import LOADING_STATE, Locale, RError, Session
from itcq.runtime.r.sources import named_sources
from itcq.study.code import Code, File
from itcq.study.description import Fingerprints
from itcq.study.findings import Figure, Finding, Table
from itcq.study.parts import Part, Task

if TYPE_CHECKING:
    import pandas as pd

    from itcq.stats import Estimate

_STDERR = 2
_TABLES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".rds", ".rda", ".rdata")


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
            self.study, numbers = build_study(described | {"study": self._callable(described["study"])})
        except StudyError as error:
            self.close()
            raise StudyError(explain(error, self._path)) from error
        self._numbers = numbers.pilot if pilot else numbers.study
        listed = [Path(os.path.normpath(path.parent / name)) for name in self.study.files]
        # A file that only a task sources is as if it were listed.
        listed += [file for file in named_sources(path, path.parent) if file not in self._session.files]
        self._listed = Code.read(path.parent, listed)
        self._session.require_unchanged(listed)
        read = {os.path.relpath(file, path.parent): content for file, content in self._session.files.items()}
        self.code = Code(dict(sorted({**self._listed.files, **read}.items())))
        self._session.check_sourced = self._check_sourced

    def close(self) -> None:
        self._session.process.stop()

    def _load(self, locale: Locale | None) -> tuple[Session, Any]:
        session = Session(self._path, self._path.parent, locale, _STDERR)
        try:
            session.load("study")
            return session, session.ask("describe_study")
        except (RError, Crashed) as error:
            session.process.stop()
            message = session.why_not_loaded(error)
            if message == "cannot open the connection" and session.warnings:
                message = session.warnings.pop()  # Only R's warning names the file.
            raise Blocked(explain(error, self._path, message)) from error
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
            session.check_sourced = self._check_sourced
            self._session = session
        return self._session

    def _check_sourced(self, files: Mapping[Path, File]) -> None:
        for path, file in files.items():
            name = os.path.relpath(path, self._path.parent)
            if name not in self.code.files:
                raise Blocked(
                    f"The study sources {name} by a computed path, so that file was not registered. "
                    f'Add it to the study\'s `files`, as in files = "{name}".'
                )
            if file.hash != self.code.files[name].hash:
                raise Blocked(f"{name} changed after the study was loaded.")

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
        # Code and tables count by the values that loading made of them, unless a part may read a table again.
        # Any part might call code that was compiled from another kind of file.
        by_value = (".r",) if traced["may_read_files"][0] else (".r", *_TABLES)
        files = {
            name: file.hash
            for name, file in self.code.files.items()
            if name in self._listed.files or not name.lower().endswith(by_value)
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
        try:
            self._prepared().save_task(task, cell_data, columns_of_rows(rows), path)
        except RError as error:
            raise StudyError(f"R could not write {path}: {error}.") from error

    def decide(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Finding]:
        if not self.study.decide:
            return []
        returned = self._ask("call_decide", **_frames(results, performance))
        try:
            return build_findings(self._callable(returned))
        except StudyError as error:
            raise StudyError(explain(error, self._path)) from None

    def tables(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Table]:
        import pandas as pd

        if not self.study.tables:
            return []
        returned = self._ask("call_tables", **_frames(results, performance))
        return [
            Table(name, pd.DataFrame(dict(zip(*table["table"], strict=True))), *table["caption"])
            for name, table in dict(returned).items()
        ]

    def figures(self, results: pd.DataFrame) -> list[Figure]:
        return []

    def _callable(self, value: Any) -> Any:
        """`value`, with a function in place of the number by which R knows each check's function."""
        if isinstance(value, list):
            return [self._callable(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "measure_number" in value:
            return partial(self._measure, *value["measure_number"])
        return {name: self._callable(item) for name, item in value.items()}

    def _measure(self, number: int, rows: pd.DataFrame) -> Estimate:
        return build_estimate(self._ask("call_measure", number=number, rows=columns_of_frame(rows)))

    def _ask(self, action: str, **arguments: Any) -> Any:
        try:
            return self._started().ask(action, state=LOADING_STATE, **arguments)
        except (RError, Crashed) as error:
            raise StudyError(explain(error, self._path)) from None


def _frames(results: pd.DataFrame, performance: pd.DataFrame) -> dict[str, Any]:
    return {"results": columns_of_frame(results), "performance": columns_of_frame(performance)}


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
