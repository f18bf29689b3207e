"""What a study may want from the machine that it runs on."""

import hashlib
import logging
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import platformdirs

from itcq.errors import Blocked


def cache_folder() -> Path:
    """The user's folder for what itcq can make again: `ITCQ_CACHE`, or the system's usual place."""
    folder = Path(os.environ.get("ITCQ_CACHE") or platformdirs.user_cache_dir("itcq")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def processor_model() -> str:
    """The processor's name, such as 'Apple M2'. Timings from different models are not comparable."""
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    # Virtual machines give one name to many generations, which the numbers tell apart.
    numbers = ", ".join(f"{key} {info[key]}" for key in ("cpu family", "model", "CPU part") if key in info)
    return f"{info.get('model name', platform.machine())} ({numbers})"


def conda_environment(name: str, specs: Sequence[str]) -> Path:
    """A folder in the cache that holds these conda-forge packages, installed on first need.

    Any number of processes may ask at once. Raises `Blocked` if the packages cannot be had.
    """
    from filelock import FileLock

    prefix = cache_folder() / f"{name}-{hashlib.sha256(repr(sorted(specs)).encode()).hexdigest()[:8]}"
    finished = prefix / ".installed"
    with FileLock(f"{prefix}.lock"):
        if not finished.exists():
            logging.getLogger("itcq").info("Installing %s from conda-forge (once).", ", ".join(specs))
            # In a process of its own, since the installer's threads outlive it and can crash an exit.
            command = [sys.executable, "-P", "-m", "itcq.conda", str(prefix), *specs]
            ran = subprocess.run(command, capture_output=True, text=True, check=False)
            if ran.returncode:
                raise Blocked(f"{name} could not be installed from conda-forge: {ran.stderr.strip()[-500:]}")
            finished.touch()
    return prefix
