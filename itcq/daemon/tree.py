"""Process trees. `python -m itcq.daemon.tree PID FOLDER` ends the one that a dead worker left."""

import os
import shutil
import signal
import sys
from contextlib import suppress

import psutil


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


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
    kill(strays)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    end_tree(int(sys.argv[1]), sys.argv[2])
