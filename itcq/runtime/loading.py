"""Loading a study, by its built-in name or from its file."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from itcq.errors import CodeUnavailable, StudyError
from itcq.machine import cache_folder
from itcq.runtime.protocol import Debug, Runtime
from itcq.study.description import Description, is_file


def main_file(source: str) -> Path:
    """Where a study's code starts."""
    if is_file(source):
        return Path(source).resolve()
    spec = importlib.util.find_spec(built_in_module(source))
    assert spec and spec.origin
    return Path(spec.origin).resolve()


def folder_of(study: Description) -> Path:
    """The folder that the names of a study's files are relative to."""
    return main_file(study.source).parent


def built_in_module(name: str) -> str:
    from importlib.metadata import entry_points

    known = {entry.name: entry.module for entry in entry_points(group="itcq.studies")}
    if name not in known:
        raise StudyError(
            f"There is no study {name!r}. Give a .py file, or one of: {', '.join(sorted(known))}."
        )
    return known[name]


def load(source: str, *, pilot: bool, debug: Debug = None) -> AbstractContextManager[Runtime]:
    """The study as its files are now.

    Inside the block the working directory is the study's folder, and what is printed goes to stderr.
    """
    from itcq.runtime.python.runtime import load_python

    path = main_file(source)
    if path.suffix.lower() == ".r":
        raise StudyError(f"{source} needs a study file beside it. `itcq new NAME --r` writes both.")
    if not path.is_file():
        raise StudyError(f"There is no study file {path}.")
    return load_python(path, None if is_file(source) else built_in_module(source), pilot=pilot, debug=debug)


def describe(source: str, *, pilot: bool) -> Description:
    """Load a study, and describe it with its fingerprints."""
    source = str(main_file(source)) if is_file(source) else source
    with load(source, pilot=pilot) as runtime:
        return Description.of(
            runtime.study, runtime.code, source, pilot=pilot, fingerprints=runtime.fingerprints()
        )


@contextmanager
def load_registered(registered: Description, *, debug: Debug = None) -> Iterator[Runtime]:
    """As `load`, but raises `CodeUnavailable` unless the files and the design are those described."""
    source, pilot = registered.source, registered.pilot
    # numba's cache misses an edit to a function in another file.
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba" / registered.code.hash[:16])
    with ExitStack() as stack:
        try:
            runtime = stack.enter_context(load(source, pilot=pilot, debug=debug))
        except StudyError as error:
            moved = is_file(source) and not Path(source).exists()
            advice = " If it has moved, run `itcq init` with its new path." if moved else ""
            raise CodeUnavailable(f"{error}{advice}") from error
        if changes := Description.of(runtime.study, runtime.code, source, pilot=pilot).changes_from(
            registered
        ):
            raise CodeUnavailable(registered.refusal(changes))
        yield runtime
