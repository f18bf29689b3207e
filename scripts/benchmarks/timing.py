"""What the benchmarks share."""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import itcq

ITCQ = Path(sys.executable).with_name("itcq")

# pip has compiled the peers. Under PYTHONDONTWRITEBYTECODE, a clone of itcq would be compiled at each start.
compileall.compile_dir(Path(itcq.__file__).parent, quiet=1)


class Cost(NamedTuple):
    """Of a command and all the processes that it waited for."""

    wall: float
    cpu: float
    megabytes: float

    @classmethod
    def total(cls, costs: list["Cost"]) -> "Cost":
        wall, cpu, megabytes = zip(*costs, strict=True)
        return cls(sum(wall), sum(cpu), max(megabytes))

    def __str__(self) -> str:
        return f"{self.wall:8.2f} s {self.cpu:8.2f} CPU s {self.megabytes:6.0f} MB"


def timed(folder: Path, *command: object) -> Cost:
    started = time.perf_counter()
    with (folder / "output.log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{(folder / 'output.log').read_text()[-2000:]}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def write_study(parent: Path, name: str, cells: str, repeats: object, run: str) -> Path:
    """A folder with study.py, from the source of its arguments."""
    folder = parent / name
    folder.mkdir()
    imports = "from itcq import Study, grid"
    (folder / "study.py").write_text(f"{imports}\nstudy = Study('s', {cells}, {repeats}, 1, {run})\n")
    return folder
