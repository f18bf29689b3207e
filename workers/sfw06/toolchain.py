"""Finds or installs CmdStan, and compiles the Stan program once into the user's cache."""

from __future__ import annotations

import hashlib
import logging
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from itcq import Blocked, cache_folder, conda_environment

PROGRAM = Path(str(files("itcq.stan") / "mlnmr.stan"))
STANC_FLAGS = "--O1"
# With SSE4.1, Eigen's exp is a third faster. AVX is not safe here: it changes how Eigen aligns its
# memory, and CmdStan's main object is already built without it.
CXX_FLAGS = "-msse4.1" if platform.machine() == "x86_64" else ""
OLDEST = (2, 36)  # The first whose summary has the rank-normalised ESS and R-hat.
PACKAGES = ["cmdstan=2.39"]

_ADVICE = (
    "Run `itcq work` again with conda-forge in reach and CMDSTAN unset, or set CMDSTAN to the folder "
    "of a working CmdStan {}.{} or newer.".format(*OLDEST)
)
# A conda environment names its own compiler in its activation scripts, so the system needs none.
_ACTIVATE = """
export CONDA_PREFIX="$1" PATH="$1/bin:$PATH"; shift
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done
exec "$@"
"""


@dataclass(frozen=True)
class Installation:
    """A CmdStan installation, and the program as compiled by it."""

    folder: Path
    version: str
    executable: Path


@cache
def installation() -> Installation:
    """CmdStan and the compiled program, made on first need. Raises `Blocked` if they cannot be."""
    try:
        folder = find_cmdstan()
        version = cmdstan_version(folder)
        executable = cache_folder() / "stan" / f"mlnmr-{_build_key(folder, version)}"
        build_once(executable, lambda scratch: compile_program(folder, scratch))
    except (Blocked, OSError) as error:
        raise Blocked(f"{error}\n{_ADVICE}") from error
    return Installation(folder, version, executable)


def limited_executable(seconds: int) -> Path:
    """A script that runs the program, and has the system stop it after so much CPU.

    A limit on elapsed time would stop a fit sooner on a busy machine than on a quiet one.
    """
    executable = installation().executable

    def write(scratch: Path) -> Path:
        script = scratch / "limited"
        limits = f"ulimit -c 0\nulimit -S -t {seconds}"
        script.write_text(f'#!/bin/sh\n{limits}\nexec {shlex.quote(str(executable))} "$@"\n')
        script.chmod(0o755)
        return script

    target = executable.with_name(f"{executable.name}-limit-{seconds}")
    build_once(target, write)
    return target


def find_cmdstan() -> Path:
    """The folder that `CMDSTAN` names, or else conda-forge's CmdStan in the cache."""
    if chosen := os.environ.get("CMDSTAN"):
        return Path(chosen).expanduser().resolve()
    return conda_environment("cmdstan", PACKAGES).resolve() / "bin" / "cmdstan"


def cmdstan_version(folder: Path) -> str:
    """The version of the CmdStan in `folder`, which must be recent enough and built."""
    makefile = folder / "makefile"
    found = makefile.is_file() and re.search(r"CMDSTAN_VERSION := ((\d+)\.(\d+)\S*)", makefile.read_text())
    if not found:
        raise Blocked(f"There is no CmdStan in {folder}.")
    if (int(found[2]), int(found[3])) < OLDEST:
        raise Blocked(f"The CmdStan in {folder} is version {found[1]}, which is too old.")
    if not (folder / "bin" / "stansummary").is_file():
        raise Blocked(f"The CmdStan in {folder} is not built: run `make build` there.")
    return found[1]


def _build_key(folder: Path, version: str) -> str:
    # The folder counts because the executable loads libraries from it; make/local holds a user's flags.
    local = folder / "make" / "local"
    flags = [STANC_FLAGS, CXX_FLAGS, local.read_text() if local.exists() else ""]
    parts = [PROGRAM.read_text(), str(folder), version, platform.machine(), *flags]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def build_once(target: Path, build: Callable[[Path], Path]) -> None:
    """Unless `target` exists, put there the file that `build` makes in a scratch folder.

    One process builds while the others wait. `target` appears only when it is whole, so a build
    that is killed leaves nothing that the next one could take for finished.
    """
    from filelock import FileLock

    target.parent.mkdir(exist_ok=True)
    with FileLock(f"{target}.lock"):
        if target.exists():
            return
        with tempfile.TemporaryDirectory(prefix="itcq-stan-") as scratch:
            partial = Path(shutil.copy(build(Path(scratch)), f"{target}.partial"))
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)


def compile_program(folder: Path, scratch: Path) -> Path:
    """Compile the Stan program in `scratch` with the CmdStan in `folder`, and return the executable."""
    logging.getLogger("itcq").info("Compiling the Stan program (once, about a minute).")
    executable = Path(shutil.copy(PROGRAM, scratch)).with_suffix("")
    # A precompiled header was made without these flags, and clang would refuse it.
    settings = [f"STANCFLAGS={STANC_FLAGS}", f"CXXFLAGS_PROGRAM={CXX_FLAGS}", "PRECOMPILED_HEADERS=false"]
    command = ["make", *settings, str(executable)]
    prefix = folder.parent.parent
    if (prefix / "conda-meta").is_dir():
        command = ["bash", "-c", _ACTIVATE, "bash", str(prefix), *command]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if ran.returncode:
        raise Blocked(
            f"The CmdStan in {folder} could not compile {PROGRAM.name}:\n{ran.stderr.strip()[-1000:]}"
        )
    return executable
