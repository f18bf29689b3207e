"""The itcq process itself: its command line, and the cores that it may use."""

import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_SECRET = re.compile(r"^(--db=)?([\w+]+:/.*(@|password=)|(\w+=\S* +)*password=\S+( +\w+=\S*)*$)", re.DOTALL)


def restart(arguments: Sequence[str], environment: Mapping[str, str]) -> None:
    """Become another itcq command, in the same process."""
    os.execve(sys.executable, [sys.executable, "-P", "-m", "itcq", *arguments], environment)


def hide_password() -> None:
    """Move a URL that may hold a password into the environment, out of `ps` and of usage errors."""
    arguments = sys.argv[1:]
    for place, argument in enumerate(arguments):
        if not _SECRET.match(argument) or argument.startswith(("tcp:", "tls:")):
            continue
        joined = argument.startswith("--db=")
        if not joined and arguments[place - 1] != "--db":
            sys.exit("itcq: A database URL goes after --db, or in ITCQ_DB.")
        del arguments[place - (not joined) : place + 1]
        restart(arguments, os.environ | {"ITCQ_DB": argument.removeprefix("--db=")})


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if its container has a CPU quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    cores = len(os.sched_getaffinity(0))
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))
