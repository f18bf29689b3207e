"""A function in an R file, as a study's `run`."""

from __future__ import annotations

import hashlib
import io
import os
import re
import select
import signal
import subprocess
import warnings
import weakref
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itcq.errors import Blocked, Crashed, StudyError
from itcq.runtime.r import rformat
from itcq.study.reseeding import FinalStates

if TYPE_CHECKING:
    from numpy.random import Generator

    from itcq.study.cells import Cell

R_FILES: list[Path] = []  # Those of every RFunction that the study being loaded has made.

_STATE_BYTES = 624 * 4  # All of Mersenne-Twister's: set.seed's 32 bits repeat within 100,000 tasks.
# Whatever a file draws while it loads is the same in every worker.
_LOADING_STATE = hashlib.shake_128(b"itcq").digest(_STATE_BYTES)

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_NOT_CODE = rf"#[^\n]*|{_STRING}"  # Matched first, so that what is inside is passed over.
_PACKAGE = re.compile(rf"{_NOT_CODE}|([\w.]+)::", re.DOTALL)
_SOURCE = re.compile(
    rf"{_NOT_CODE}|\bsource(?:Cpp)?\s*\(\s*(?:\w+\s*=\s*(?:TRUE|FALSE|T|F)\s*,\s*)*(?:file\s*=\s*)?"
    rf"(?:(?:file\.path|(?:here::)?here)\s*\(\s*)?((?:{_STRING}\s*,?\s*)+)",
    re.DOTALL,
)
_NO_PACKAGE = re.compile(r"(?:there is no package called|^The packages?(?=.* required)) \W([\w.]+)")


class RError(Exception):
    """An error in R. The message is R's, and R's call stack is attached as a note."""


class RWarning(UserWarning):
    """A warning from R."""


class RFunction:
    """The function `name` in the R file `path`, which is relative to the study's folder.

    It is called with the cell as a named list, in one Rscript process that is kept between calls and
    seeded from `rng` for each. It returns a data frame, a named list or vector, or a list of those.
    docs/r.md has the details.
    """

    def __init__(self, path: str | os.PathLike[str], name: str) -> None:
        self.path, self.name, self._folder = Path(path).absolute(), name, Path.cwd()
        if not self.path.is_file():
            raise StudyError(f"The R file {self.path} does not exist.")
        self._code = self._read_code()
        self.files = list(self._code)
        R_FILES.extend(self.files)
        self._r: _Rscript | None = None
        self._versions: dict[str, str] = {}
        self._absent: str | None = None
        self._final_states = FinalStates("set.seed()")

    def prepare(self) -> dict[str, str]:
        """Start R and load the file, unless that is done. Returns the versions of R and its packages."""
        self._started()
        return self._versions

    def __call__(self, cell: Cell, rng: Generator, /, **data: Any) -> list[dict[str, Any]]:
        """The rows of `name(cell, ...)`. Each keyword argument is passed on to R under its name."""
        return self._ask(self._started(), rng.bytes(_STATE_BYTES), arguments={"cell": cell, **data})

    def close(self) -> None:
        """End the R process. The next call starts another."""
        if self._r:
            self._r.stop()

    def _read_code(self) -> dict[Path, str]:
        """R also runs the .Rprofile of the folder that it starts in."""
        return _sources(self._folder / ".Rprofile", self._folder, _sources(self.path, self._folder, {}))

    def _started(self) -> _Rscript:
        if self._r and self._r.stop.alive:
            return self._r
        # R reads the files again after a crash, long after the worker checked the study's hash.
        if self._read_code() != self._code:
            raise Blocked(f"{self.path.name}, or a file that it sources, changed after the study was loaded.")
        packages = sorted({name for code in self._code.values() for name in _PACKAGE.findall(code) if name})
        r = _Rscript(self._folder)
        try:
            [self._versions] = self._ask(r, _LOADING_STATE, path=str(self.path), packages=packages)
        except RError as error:
            broken = [path.name for path, code in self._code.items() if re.search("[\udc80-\udcff]", code)]
            advice = f"\nSave {' and '.join(broken)} as UTF-8." if broken else ""
            raise Blocked(f"R could not load {self.path.name}: {error}{advice}") from error
        self._r = r
        return r

    def _ask(self, r: _Rscript, state: bytes, **request: Any) -> list[dict[str, Any]]:
        tables, warned, errors, stack, ending = r.exchange({"name": self.name, "state": state, **request})
        rows = [
            dict(zip(names, row, strict=True))
            for names, columns in tables
            for row in zip(*columns, strict=True)
        ]
        if ending and state is not _LOADING_STATE:
            self._final_states.note(hash(state), tuple(ending))
        for message in warned:
            # require() only warns of a missing package. The error comes when a task needs it.
            self._absent = _missing_package(message) or self._absent
            warnings.warn(message, RWarning, stacklevel=3)
        # A tryCatch() around a method must not turn this machine's lack into that method's failure.
        for message in [*errors, *(row["error"] for row in rows if isinstance(row.get("error"), str))]:
            if package := _missing_package(message) or (
                "could not find function" in message and self._absent
            ):
                fix = f'In R, run install.packages("{package}").'
                raise Blocked(f"The R package {package} is missing ({message}). {fix}")
        if errors:
            error = RError(errors[0])
            if stack:
                error.add_note("\n  ".join(["R call stack (most recent call last):", *stack]))
            raise error
        return rows


def _missing_package(message: str) -> str | None:
    found = _NO_PACKAGE.search(message)
    return found and found[1]


def _sources(path: Path, folder: Path, found: dict[Path, str]) -> dict[Path, str]:
    """Add the contents of `path` to `found`, and of every file that it sources by a literal path."""
    if path in found or not path.is_file():
        return found
    found[path] = path.read_text("utf-8", errors="surrogateescape")
    for strings in filter(None, _SOURCE.findall(found[path])):
        parts = [string[1:-1] for string in re.findall(_STRING, strings)]
        for base in (folder, path.parent):  # The second is for source(chdir = TRUE).
            _sources(Path(os.path.normpath(base / Path(*parts).expanduser())), folder, found)
    return found


class _Rscript:
    """An R process that answers on pipes of its own, so that nothing it prints can pass for an answer."""

    def __init__(self, folder: Path) -> None:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        self._requests, self._replies = os.fdopen(requests, "wb", 0), os.fdopen(replies, "rb", 0)
        try:
            self._process = subprocess.Popen(
                ["Rscript", Path(__file__).with_suffix(".R")],
                cwd=folder,
                # English, so that one error is stored as one message whichever worker met it.
                env=os.environ | {"ITCQ_R_PIPES": f"{their_requests} {their_replies}", "LANGUAGE": "en"},
                stdin=subprocess.DEVNULL,
                pass_fds=(their_requests, their_replies),
            )
        except OSError as error:
            self._requests.close()
            self._replies.close()
            raise Blocked(
                f"Rscript could not be started ({error.strerror}). Install R and put Rscript on the PATH."
            ) from None
        finally:
            os.close(their_requests)
            os.close(their_replies)
        self.stop = weakref.finalize(self, _stop, self._process, self._requests, self._replies)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)

    def exchange(self, request: dict[str, Any]) -> Any:
        message = rformat.serialize(request)
        try:
            unsent = memoryview(len(message).to_bytes(4) + message)
            while unsent:
                unsent = unsent[self._requests.write(unsent) :]
            return rformat.unserialize(io.BytesIO(self._read(int.from_bytes(self._read(4)))))
        except (EOFError, BrokenPipeError):
            self.stop()
            code = self._process.returncode
            cause = (
                f"was killed by signal {-code} ({signal.strsignal(-code)})"
                if code < 0
                else f"exited with status {code}"
            )
            raise Crashed(f"R {cause}.") from None
        except BaseException:
            # Left running, R would give this task's answer to the next.
            self._process.kill()
            self.stop()
            raise

    def _read(self, size: int) -> bytearray:
        received = bytearray()
        while len(received) < size:
            # A process that R started can hold the pipe open after R has died.
            while not self._poll.poll(200):
                if self._process.poll() is not None:
                    raise EOFError
            if not (chunk := self._replies.read(size - len(received))):
                raise EOFError
            received += chunk
        return received


def _stop(process: subprocess.Popen[bytes], requests: io.FileIO, replies: io.FileIO) -> None:
    requests.close()  # R takes this as the end, and removes its temporary folder.
    replies.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
    process.kill()
    process.wait()
