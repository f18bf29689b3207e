"""Noticing that a file has been written, even if the edit has been undone."""

import os
from collections.abc import Iterable

Stamps = dict[str, tuple[int, int] | None]  # By path. A file that is gone has None.


def stamp(paths: Iterable[str]) -> Stamps:
    return {path: _stamp(path) for path in paths}


def are_current(stamps: Stamps) -> bool:
    return stamp(stamps) == stamps


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
