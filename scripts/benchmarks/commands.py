"""Times each command on studies of many shapes: `python scripts/benchmarks/commands.py [SHAPE...]`."""

import sys
import tempfile
from pathlib import Path

from timing import ITCQ, timed, write_study

ROW = "{'method': 'm', 'estimate': rng.random(), 'se': 0.3, 'truth': 0.5}"
WIDE = "dict(zip(map('x{}'.format, range(200)), rng.random(200).tolist()))"

# Cells, reps, a row, workers, and the tasks to run if not all.
SHAPES = {
    "small": (4, 25, ROW, 2, None),
    "one-cell": (1, 1_000_000, ROW, 2, None),
    "5000-cells": (5_000, 10, ROW, 2, None),
    "200-metrics": (10, 5_000, WIDE, 2, None),
    "32-workers": (10, 20_000, ROW, 32, None),
    "10-million": (100, 100_000, ROW, 2, 300_000),
}


def measure(parent: Path, shape: str) -> None:
    cells, reps, row, workers, part = SHAPES[shape]
    folder = write_study(parent, shape, f"grid(n=range({cells}))", reps, f"lambda cell, rng: {row}")
    print(f"{shape}: {cells:,} cells x {reps:,} reps")
    for command in (
        "--help",
        "init study.py",
        "work --max-tasks 1",
        f"work -j {workers}" + (f" --max-tasks {part}" if part else ""),
        "status",
        "replay 1",
        "export s -o s.csv",
        "report",
        "report -o s.html",
        "retry",
        "backup copy.db",
        "amend s --reason again --rerun",
        "drop s --yes",
    ):
        print(f"  {command:34}{timed(folder, ITCQ, *command.split())}", flush=True)


if __name__ == "__main__":
    for shape in sys.argv[1:] or SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), shape)
