"""Times `itcq report` on large studies: `python scripts/benchmarks/report.py [SHAPE...]`.

Each study is run first, which takes longer than its reports. `--keep FOLDER` reuses those runs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ITCQ = Path(sys.executable).with_name("itcq")

# Cells, reps, methods, and metrics besides estimate, se and truth.
SHAPES = {
    "200-cells": (200, 834, 6, 1),
    "one-cell": (1, 1_000_000, 1, 1),
    "5000-cells": (5_000, 10, 6, 1),
    "200-metrics": (100, 500, 1, 197),
    "5000-cells-200-metrics": (5_000, 10, 1, 197),
}

STUDY = """
from itcq import Check, Finding, Study, stats

NAMES = [f"x{{number}}" for number in range({metrics})]

def run(cell, rng):
    return [
        {{"method": f"m{{number}}", "estimate": b, "se": 1.0, "truth": 0.0, **dict(zip(NAMES, rest))}}
        for number, (b, *rest) in enumerate(rng.normal(size=({methods}, 1 + len(NAMES))).tolist())
    ]

def decide(results):
    rows = results[results.method == "m0"]
    check = Check("coverage", stats.coverage(0, *stats.interval(rows.estimate, rows.se)), at_least=0.93)
    return [Finding("primary", "holds" if check.passed else "fails", "A rule on every cell.", [check])]

cells = [{{"a": cell // 20, "b": cell // 4 % 5, "c": cell % 4}} for cell in range({cells})]
study = Study("large", cells, {reps}, 1, run, decide=decide)
"""


def measure(folder: Path, format: str) -> str:
    """Elapsed time, CPU time, peak memory and size of one report."""
    output = folder / f"report.{format}"
    started = time.perf_counter()
    process = subprocess.Popen([ITCQ, "report", "--format", format, "-o", output], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The {format} report in {folder} failed.")
    memory = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return (
        f"{time.perf_counter() - started:6.1f} {usage.ru_utime + usage.ru_stime:6.1f} "
        f"{memory:8.0f} {output.stat().st_size / 1e6:8.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.shapes) - SHAPES.keys():
        parser.error(f"there is no shape {unknown.pop()}")
    print(f"{'study':24}{'rows':>10}  {'format':6} {'wall s':>6} {'CPU s':>6} {'peak MB':>8} {'file MB':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for shape in arguments.shapes or SHAPES:
            cells, reps, methods, metrics = SHAPES[shape]
            folder = (arguments.keep or Path(scratch)).resolve() / shape
            folder.mkdir(parents=True, exist_ok=True)
            code = STUDY.format(cells=cells, reps=reps, methods=methods, metrics=metrics)
            (folder / "study.py").write_text(code)
            for command in (["init", "study.py"], ["work"]):
                subprocess.run([ITCQ, *command], cwd=folder, check=True, capture_output=True)
            for format in ("text", "json", "html"):
                print(
                    f"{shape:24}{cells * reps * methods:10,}  {format:6} {measure(folder, format)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
