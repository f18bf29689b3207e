"""Keeps an editable itcq in the clone's .venv: `python3 scripts/install.py [EXTRA]`."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    sys.exit("itcq does not run on Windows itself. Use WSL: https://learn.microsoft.com/windows/wsl/install")

import fcntl

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"


def install(extra: str) -> None:
    stamp = VENV / f"installed-{extra}"
    wanted = f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    VENV.mkdir(exist_ok=True)
    # Several terminals may start at once. NFS locks only a file that is open for writing.
    with (VENV / "install.lock").open("a") as lock:
        with suppress(OSError):  # Some cluster filesystems have no locks at all.
            fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"Installing itcq in {VENV} (once).", file=sys.stderr)
        target = f"{ROOT}[{extra}]" if extra else str(ROOT)
        for command in (
            [sys.executable, "-m", "venv", str(VENV)],
            [str(VENV / "bin/python"), "-m", "pip", "install", "--quiet", "--editable", target],
        ):
            if subprocess.call(command, stdout=sys.stderr):
                sys.exit("itcq could not be installed. The lines above say why.")
        stamp.write_text(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("itcq needs Python 3.11 or later. Name one, as in: PYTHON=python3.12 scripts/run")
    install("".join(sys.argv[1:]))
