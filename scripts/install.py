"""Keeps an editable itcq in the clone's .venv: `python3 scripts/install.py [EXTRA]`."""

import fcntl
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"


def install(extra: str) -> None:
    stamp = VENV / f"installed-{extra}"
    wanted = f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    with (ROOT / "pyproject.toml").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several terminals may start at once.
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
