"""A function in an R file, as a Python study's `run`."""

from __future__ import annotations

import os
import subprocess
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itcq.errors import Blocked, Crashed, StudyError
from itcq.runtime.r import registration
from itcq.runtime.r.rformat import Record
from itcq.runtime.r.session import STATE_BYTES, RError, RWarning, Session
from itcq.runtime.r.sources import named_sources
from itcq.study.code import File
from itcq.study.reseeding import FinalStates

if TYPE_CHECKING:
    from numpy.random import Generator

    from itcq.study.cells import Cell

R_FILES: list[Path] = []  # Those of every RFunction that the study being loaded has made.
R_VERSIONS: dict[str, str] = {}  # Of R and of the packages that any RFunction has used so far.

_NO_R_LOCALE = {"collation": "C", "dates": "C"}  # For a study that is registered where there is no R.


class RFunction:
    """The function `name` in the R file `path`, which is relative to the study's folder.

    It is called with the cell as a named list, in one Rscript process that is kept between calls and
    seeded from `rng` for each. It returns a data frame, a named list or vector, or a list of those.
    Threads take turns, and each process of a pool starts an R of its own. docs/r.md has the details.
    """

    def __init__(self, path: str | os.PathLike[str], name: str) -> None:
        self.path, self.name, self._folder = Path(os.path.abspath(path)), name, Path.cwd()  # noqa: PTH100
        if not self.path.is_file():
            raise StudyError(f"The R file {self.path} does not exist.")
        self._registration = registration.current()
        self._hashes = {file: File.read(file).hash for file in named_sources(self.path, self._folder)}
        if self._registration.is_being_made:
            self._observe()
        self.files = list(self._hashes)
        R_FILES.extend(self.files)
        self._session: Session | None = None
        self._locks: dict[int, threading.RLock] = {}  # By process, since a fork may copy one that is held.
        self._final_states = FinalStates("set.seed()")

    def prepare(self) -> dict[str, str]:
        """Start R and load the file, unless that is done. Returns the versions of R and its packages."""
        with self._lock():
            return dict(self._started().versions)

    def __call__(self, cell: Cell, rng: Generator, /, **data: Any) -> list[dict[str, Any]]:
        """The rows of `name(cell, ...)`. Each keyword argument is passed on to R under its name."""
        with self._lock():
            session, state = self._started(), rng.bytes(STATE_BYTES)
            arguments = Record(cell=Record(cell), **data)
            session.send("call_function", name=self.name, state=state, arguments=arguments)
            reply = session.read_reply(session.process.receive().content)
            if None not in (final_state := reply.value["final_state"]):
                self._final_states.note(hash(state), final_state)
            _pass_on(session)
            session.raise_error(reply)
            return session.rows_of(reply.value["tables"])

    def close(self) -> None:
        """End the R process. The next call starts another."""
        if self._session:
            self._session.process.stop()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_session": None, "_locks": {}}

    def _lock(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _observe(self) -> None:
        """Learn the author's locale, and which files R reads. A failure is reported when work starts."""
        session = None
        with suppress(Blocked, Crashed, RError):
            session = Session(self.path, self._folder, self._registration.locale, subprocess.DEVNULL)
            session.load("function")
        if session:
            session.process.stop()
            self._hashes |= {path: file.hash for path, file in session.files.items()}
        if self._registration.locale is None:
            self._registration.locale = (session and session.locale) or _NO_R_LOCALE

    def _started(self) -> Session:
        if self._session and self._session.process.is_usable:
            return self._session
        session = Session(self.path, self._folder, self._registration.locale, None)
        try:
            session.load("function")
            session.require_unchanged([*self._hashes, *self._registration.paths])
            self._check_files(session.files)
            session.check_sourced = self._check_files
            session.ask("prepare_function", name=self.name)
        except RError as error:
            raise Blocked(f"R could not load {self.path.name}: {session.why_not_loaded(error)}") from error
        _pass_on(session)
        self._session = session
        return session

    def _check_files(self, read: dict[Path, File]) -> None:
        """R reads the files again after a crash, long after the worker checked the study's hash."""
        for path, file in read.items():
            if self._hashes.setdefault(path, file.hash) != file.hash:
                raise Blocked(f"{path.name} changed after the study was loaded.")
            if not self._registration.has(path, file.hash):
                raise Blocked(
                    f"{self.path.name} reads {path.name}, which is not as the study registered it. "
                    "Record that with `itcq amend`. If only a task sources it, first add it to `files=`."
                )


def _pass_on(session: Session) -> None:
    R_VERSIONS.update(session.versions)
    for message in session.take_warnings():
        warnings.warn(message, RWarning, stacklevel=3)
