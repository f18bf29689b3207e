"""Loading a study, by its built-in name or from its file."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from itcq.errors import CodeUnavailable, StudyError
from itcq.machine import cache_folder
from itcq.runtime.protocol import Debug, Runtime
from itcq.runtime.vetting import vet
from itcq.study.code import Code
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
            f"There is no study {name!r}. Give a .py or .R file, or one of: {', '.join(sorted(known))}."
        )
    return known[name]


@contextmanager
def load(
    source: str,
    *,
    pilot: bool,
    debug: Debug = None,
    locale: dict[str, str] | None = None,
    registered: Code | None = None,
) -> Iterator[Runtime]:
    """The study as its files are now.

    Inside the block the working directory is the study's folder, and what is printed goes to stderr.
    R gets the `locale`, or else keeps that of the shell. If the `registered` files are known, a Python
    study need not start R to learn which of them R reads.
    """
    path = main_file(source)
    if not path.is_file():
        raise StudyError(f"There is no study file {path}.")
    if path.suffix.lower() == ".r":
        from itcq.runtime.r.runtime import load_r

        if debug:
            raise StudyError(
                "Python's debugger cannot step through R. Use `--save rep.rds`, and R's debug()."
            )
        with load_r(path, locale, pilot=pilot) as r_runtime:
            yield r_runtime
        return

    from itcq.runtime.python.runtime import load_python
    from itcq.runtime.r.registration import Registration, using
    from itcq.runtime.r.rfunction import R_FILES

    built_in = None if is_file(source) else built_in_module(source)
    registration = Registration({} if built_in else locale, registered, path.parent)
    registration.is_being_made = registered is None and not built_in
    with using(registration), load_python(path, built_in, pilot=pilot, debug=debug) as runtime:
        registration.is_being_made = False
        runtime.locale = registration.locale or {}
        if registered and R_FILES:
            others = [path.parent / name for name in registered.files.keys() - runtime.code.files.keys()]
            read_by_r = Code.read(path.parent, filter(Path.is_file, others))
            runtime.code = Code(dict(sorted({**read_by_r.files, **runtime.code.files}.items())))
        yield runtime


def kept_locale(registered: Description) -> dict[str, str] | None:
    """The `locale` with which to describe a later version of this study. None if it has had no R so far."""
    has_r = any(name.lower().endswith(".r") for name in registered.code.files)
    return registered.about.locale if has_r or registered.about.locale else None


def describe(source: str, *, pilot: bool, locale: dict[str, str] | None = None) -> Description:
    """Load a study, and describe it with its fingerprints. A study that is amended keeps its `locale`."""
    source = str(main_file(source)) if is_file(source) else source
    with load(source, pilot=pilot, locale=locale) as runtime:
        described = Description.of(
            runtime.study, runtime.code, source, pilot=pilot, fingerprints=runtime.fingerprints()
        )
        described.about.locale.update(runtime.locale)
        return described


@contextmanager
def load_registered(registered: Description, *, debug: Debug = None) -> Iterator[Runtime]:
    """As `load`, but raises `CodeUnavailable` unless the files and the design are those described.

    The files are compared first, so one that differs is never run.
    """
    vet(registered)
    source, pilot = registered.source, registered.pilot
    # numba's cache misses an edit to a function in another file.
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba" / registered.code.hash[:16])
    with ExitStack() as stack:
        try:
            locale = registered.about.locale
            loading = load(source, pilot=pilot, debug=debug, locale=locale, registered=registered.code)
            runtime = stack.enter_context(loading)
        except StudyError as error:
            raise CodeUnavailable(str(error)) from error
        if changes := Description.of(runtime.study, runtime.code, source, pilot=pilot).changes_from(
            registered
        ):
            raise CodeUnavailable(registered.refusal(changes))
        yield runtime
