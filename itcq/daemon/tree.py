"""Process trees. `python -m itcq.daemon.tree PID FOLDER` ends the one that a dead worker left."""

import fcntl
import os
import shutil
import signal
import sys
import termios
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "ITCQ_TREE"  # Every process of a tree inherits this variable, which names its scratch folder.


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _orphans(scratch: str) -> list[psutil.Process]:
    """On Linux, every process that bears this tree's mark, even if its parent has died."""
    variable, found = os.fsencode(f"{MARK}={scratch}\0"), []
    for pid in psutil.pids() if sys.platform == "linux" else ():
        with suppress(OSError, psutil.Error):
            if variable in Path(f"/proc/{pid}/environ").read_bytes():
                found.append(psutil.Process(pid))
    return found


def leave_terminal() -> None:
    """Make a prompt fail. In the background of a terminal it would stop this process for good."""
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        fcntl.ioctl(terminal, termios.TIOCNOTTY)


def is_stopped(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def end_tree(leader: int, scratch: str) -> None:
    """Kill a process group and the descendants that left it, then remove their scratch folder."""
    strays = descendants(leader)
    signal_group(leader, signal.SIGKILL)
    kill([*strays, *_orphans(scratch)])
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    end_tree(int(sys.argv[1]), sys.argv[2])
