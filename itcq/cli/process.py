"""The itcq process itself: its command line, and the cores that it may use."""

import math
import os
import re
import resource
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_URL = re.compile(r"://|:.*@|password\s*=", re.IGNORECASE | re.DOTALL)
# Narrower, since any other argument may be a query or a reason that only mentions one.
_STRAY_URL = re.compile(
    r"""\S*postgres[\w+]*:?/.*(@|password\s*=)  # Also after ITCQ_DB=, or a misspelt option.
      | \S*://[^/\s]*:.*@                       # A misspelt scheme.
      | (\S+=\S*\s+)*\S*password\s*=            # PGPASSWORD=..., or libpq's list of settings.""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def restart(arguments: Sequence[str], environment: Mapping[str, str]) -> None:
    """Become another itcq command, in the same process."""
    os.execve(sys.executable, [sys.executable, "-P", "-m", "itcq", *arguments], environment)


def hide_password() -> None:
    """Move a URL that may hold a password into the environment, out of `ps` and of usage errors."""
    arguments: list[str] = []
    locations = []
    given = iter(sys.argv[1:])
    for argument in given:
        if argument.startswith("--db="):
            locations.append(argument.removeprefix("--db="))
        elif argument == "--db" and (location := next(given, None)) is not None:
            locations.append(location)
        elif _STRAY_URL.match(argument) and arguments[-1:] not in (["--reason"], ["--where"]):
            sys.exit("itcq: A database URL goes after --db, or in ITCQ_DB. Set variables before `itcq`.")
        else:
            arguments.append(argument)
    if any(map(_URL.search, locations)):
        restart(arguments, os.environ | {"ITCQ_DB": locations[-1]})


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if its container has a CPU quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    cores = len(os.sched_getaffinity(0))
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def allow_open_files() -> None:
    """Each child takes four pipes, and macOS allows a process only 256 files unless it asks."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, 65_536)), hard))
