"""An R process that has loaded a user's file, and what it was seen to read as it did."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from itcq.errors import Blocked, Crashed
from itcq.runtime.r import rformat
from itcq.runtime.r.process import RProcess
from itcq.runtime.r.rformat import Record
from itcq.study.code import File

STATE_BYTES = 624 * 4  # All of Mersenne-Twister's: set.seed's 32 bits repeat within 100,000 tasks.
# Whatever a file draws while it loads is the same in every worker.
LOADING_STATE = hashlib.shake_128(b"itcq").digest(STATE_BYTES)

_NO_PACKAGE = re.compile(r"(?:there is no package called|^The packages?(?=.* required)) \W([\w.]+)")

Locale = dict[str, str]  # Empty for a study that itcq 0.1.0 stored.


class RError(Exception):
    """An error in R. The message is R's, and R's call stack is attached as a note."""

    place: str | None = None  # The innermost file and line, such as "sim.R:12".


class RWarning(UserWarning):
    """A warning from R."""


class Reply(NamedTuple):
    """A value, and R's notes on how it came about. Each text is a vector, and so a tuple."""

    value: Any = None
    warnings: Sequence[str] = ()
    error: Sequence[str] = ()
    stack: Sequence[str] = ()
    place: Sequence[str] = ()
    versions: dict[str, tuple[str]] | None = None
    tables: Sequence[Any] = ()
    layout: Sequence[str] | None = None
    readable: Any = None
    sourced: Sequence[str] = ()
    absent: Sequence[str] = ()


class Session:
    """Without a `locale`, R keeps that of the shell, which is then the author's."""

    def __init__(self, path: Path, folder: Path, locale: Locale | None, output: int | None) -> None:
        self._path, self._folder, self._output = path, folder, output
        self.locale = locale
        self.files: dict[Path, File] = {}
        self._changed: set[Path] = set()  # Those that changed after R had opened them.
        self.versions: dict[str, str] = {}
        self.warnings: list[str] = []  # These gather until the caller takes them.
        self._absent: str | None = None
        # It gets the files that are sourced after loading, and raises `Blocked` for one that may not be.
        self.check_sourced: Callable[[dict[Path, File]], None] | None = None
        self.process = RProcess(folder, output)

    def load(self, kind: Literal["study", "function"]) -> None:
        """Source the file. Raises `RError` if that fails, and `Blocked` if a package is missing."""
        # Later loads may read a file that the first has saved, so the study is what those read.
        if self._load(kind):
            self.process.stop()
            self.process = RProcess(self._folder, self._output)
            self._load(kind)

    def _load(self, kind: str) -> bool:
        """Returns whether that created a file."""
        imposed = {} if self.locale is None else {"locale": Record(self.locale)}
        self.send("load_file", path=str(self._path), state=LOADING_STATE, kind=kind, **imposed)
        reply = self.read_reply(self.process.receive().content)
        files = reply.value["files"]
        self.locale = {name: value for name, [value] in dict(reply.value["locale"]).items()}
        paths = [Path(os.path.normpath(name)) for name in files["paths"]]
        self.files = dict(_unchanged(paths, files["changed_at"]))
        self._changed = {*paths} - self.files.keys()
        self.raise_error(reply)
        self.require_unchanged([self._path])
        return bool(files["has_created"][0])

    def require_unchanged(self, paths: Iterable[Path]) -> None:
        """Raise `Blocked` if one of these files changed during loading, even if that was undone."""
        for path in self._changed.intersection(paths):
            raise Blocked(f"{path.name} changed while R was loading it.")

    def send(self, action: str, /, **arguments: Any) -> None:
        self.process.send(Record(action=action, arguments=Record(arguments)))

    def ask(self, action: str, /, **arguments: Any) -> Any:
        """Call a function of the server, and give its value."""
        self.send(action, **arguments)
        reply = self.read_reply(self.process.receive().content)
        self.raise_error(reply)
        return reply.value

    def read_reply(self, content: bytes) -> Reply:
        reply = Reply(**rformat.unserialize(content))
        if reply.versions:
            self.versions |= {name: version for name, [version] in reply.versions.items()}
        for message in reply.warnings:
            # require() only warns of a missing package. The error comes when a task needs it.
            self._absent = _missing_package(message) or self._absent
        self.warnings += reply.warnings
        if reply.sourced or reply.absent:
            self._check_needs(reply)
        return reply

    def _check_needs(self, reply: Reply) -> None:
        """R notes the files and packages that code asks for, even if that code catches every error."""
        try:
            for message in reply.absent:
                self._check_packages(message)
            if self.check_sourced:
                paths = [Path(os.path.normpath(name)) for name in reply.sourced]
                self.check_sourced({path: File.read(path) for path in paths})
        except Blocked:
            self.process.kill()  # It may have more to send, and notes each file only once.
            raise

    def take_warnings(self) -> list[str]:
        taken, self.warnings = self.warnings, []
        return taken

    def raise_error(self, reply: Reply) -> None:
        for message in reply.error:
            self._check_packages(message)
            error = RError(message)
            error.place = next(iter(reply.place), None)
            if reply.stack:
                error.add_note("\n  ".join(["R call stack (most recent call last):", *reply.stack]))
            raise error

    def rows_of(self, tables: Sequence[Any]) -> list[dict[str, Any]]:
        rows = [
            dict(zip(names, row, strict=True))
            for names, columns in tables
            for row in zip(*columns, strict=True)
        ]
        # A tryCatch() around a method must not turn this machine's lack into that method's failure.
        for row in rows:
            if isinstance(row.get("error"), str):
                self._check_packages(row["error"])
        return rows

    def _check_packages(self, message: str) -> None:
        if package := _missing_package(message) or ("could not find function" in message and self._absent):
            fix = f'In R, run install.packages("{package}").'
            if (self._folder / "renv.lock").exists():
                fix = "In R, in the study's folder, run renv::restore()."
            raise Blocked(f"The R package {package} is missing ({message}). {fix}")

    def why_not_loaded(self, error: RError | Crashed) -> str:
        """The error's message, with advice if a file is in another encoding."""
        broken = [path.name for path in self.files if path.suffix.lower() == ".r" and not _is_utf8(path)]
        return f"{error}\nSave {' and '.join(broken)} as UTF-8." if broken else str(error)


def _unchanged(paths: Sequence[Path], changed_at: Sequence[float]) -> Iterator[tuple[Path, File]]:
    """The files that have not changed since R opened them, so that what is hashed is what R read.

    The others are ones that the study writes, or else their absence shows as a change to the study.
    """
    for path, stamp in zip(paths, changed_at, strict=True):
        with suppress(OSError):
            file = File.read(path)
            if math.isclose(path.stat().st_ctime, stamp, rel_tol=0, abs_tol=1e-6):
                yield path, file


def _missing_package(message: str) -> str | None:
    found = _NO_PACKAGE.search(message)
    return found and found[1]


def _is_utf8(path: Path) -> bool:
    try:
        path.read_text("utf-8")
    except UnicodeDecodeError:
        return False
    return True
