"""MOD-11's speed and accuracy: the CPU time of its tasks, and the DP log scores' error at six studies.

    python scripts/benchmarks/mod11.py [--reps N]

Tasks run in this process, without the queue. The exit status is 1 if a target is missed.
"""

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from itcq import processor_model
from itcq.workers.mod11 import study
from itcq.workers.mod11.data import Data, generate
from itcq.workers.mod11.methods import METHODS

CPU_TARGET, RMSE_TARGET = 75, 0.02
REFERENCE = Path(__file__).parents[2] / "tests" / "data" / "mod11"
# Each DP fit's concentration, learning rate, and name in the reference files.
FITS = {
    "dp": (1.0, 1.0, "dp_1"),
    "dp_tempered": (1.0, 0.5, "dp_0.5"),
    "dp_low": (0.3, 1.0, "dplo_1"),
    "dp_high": (3.0, 1.0, "dphi_1"),
}
FIRST_TASK = """
from numpy.random import default_rng
from itcq.workers.mod11 import study
study.prepare()
study.run(study.cells[0], default_rng(1))
"""


def first_task(cache: str) -> float:
    """Return the CPU seconds from a new interpreter's start to the end of its first task."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
    before = sum(psutil.Process().cpu_times()[2:4])
    subprocess.run([sys.executable, "-c", FIRST_TASK], env=environment, check=True)
    return sum(psutil.Process().cpu_times()[2:4]) - before


def time_tasks(reps: int) -> tuple[float, float]:
    """Return the CPU and wall seconds of `reps` tasks in every cell."""
    cpu, wall = time.process_time(), time.perf_counter()
    for rep in range(reps):
        for number, cell in enumerate(study.cells):
            rows = study.run(cell, np.random.default_rng([number, rep]))
            if errors := [row["error"] for row in rows if "error" in row]:
                sys.exit(errors[0])
    return time.process_time() - cpu, time.perf_counter() - wall


def partitions(size: int) -> Iterator[list[int]]:
    """Yield each partition once, as labels in order of first appearance."""
    if size == 1:
        yield [0]
        return
    for labels in partitions(size - 1):
        yield from ([*labels, label] for label in range(max(labels) + 2))


def exact_log_scores(data: Data, eta: float, nodes: int = 20) -> dict[str, float]:
    """Return the log scores of the DP fits at `eta`, by a sum over partitions and quadrature in the scales.

    The target joins as one more study, measured without error, and its density is a ratio of marginal
    likelihoods. This uses dense covariance matrices, and so shares no algebra with the sampler.
    """
    points, weights = np.polynomial.legendre.leggauss(nodes)
    z = 3 * (points + 1)  # Each scale runs from 0 to 6 prior SDs.
    weights = weights * np.exp(-0.5 * z**2)
    omega, s0 = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(0.25 * z, 0.5 * z))
    ipd = eta / (2 * data.s[: len(data.b)]) ** 2
    beta_variance = 1 / (1 + ipd.sum())
    beta_mean = beta_variance * (ipd * data.b).sum()

    def evidence(x: np.ndarray, y: np.ndarray, s: np.ndarray, a: np.ndarray) -> np.ndarray:
        shared = 1 + beta_variance * np.outer(x, x) + np.diag(s**2 / eta) + omega**2 * np.eye(len(x))
        residual, total = y - beta_mean * x, np.zeros(len(a))
        for labels in partitions(len(x)):
            covariance = shared + s0**2 * np.equal.outer(labels, labels)
            distance = np.linalg.solve(covariance, residual) @ residual
            density = np.exp(-0.5 * distance) / np.sqrt(np.linalg.det(2 * np.pi * covariance))
            prior = np.prod([a * math.factorial(size - 1) for size in np.bincount(labels)], axis=0)
            total += prior * (density @ np.outer(weights, weights).ravel())
        return total / np.prod([a + i for i in range(len(x))], axis=0)

    methods = [method for method, fit in FITS.items() if fit[1] == eta]
    a = np.array([FITS[method][0] for method in methods])
    joint = evidence(np.append(data.x, 1.5), np.append(data.y, data.theta), np.append(data.s, 0), a)
    return dict(zip(methods, np.log(joint / evidence(data.x, data.y, data.s, a)), strict=True))


def reference_cases() -> Iterator[tuple[Data, dict[str, float]]]:
    """Yield the three reference data sets of six studies, each with its exact log scores."""
    studies, exact = (
        list(csv.DictReader((REFERENCE / name).read_text().splitlines()))
        for name in ("datasets.csv", "dp_exact_J6.csv")
    )
    for number in "123":
        rows = [row for row in studies if row["dataset"] == number]
        columns = [np.array([float(row[name]) for row in rows if row[name]]) for name in "xysb"]
        scores = {
            row["arm"]: float(row["value"])
            for row in exact
            if (row["dataset"], row["quantity"]) == (number, "logscore")
        }
        yield Data(*columns, float(rows[0]["thetaT"])), {name: scores[fit[2]] for name, fit in FITS.items()}


def squared_errors(data: Data, exact: dict[str, float], chains: int, rng: np.random.Generator) -> list[float]:
    """Return the squared log-score errors of `chains` registered chains of each fit."""
    return [
        (METHODS[method](data, {}, rng)["log_score"] - value) ** 2
        for method, value in exact.items()
        for _ in range(chains)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reps", type=int, default=400, help="reps of each cell to time (default: all 400)")
    parser.add_argument("--fresh", type=int, default=4, help="exact sums in each J = 6 cell (default: 4)")
    options = parser.parse_args()
    if min(options.reps, options.fresh) < 1:
        parser.error("--reps and --fresh must be 1 or more")
    print(f"{processor_model()}, load {psutil.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as cache:
        print(f"First result: {first_task(cache):.2f} CPU s cold, {first_task(cache):.2f} CPU s warm")

    study.prepare()
    cpu, wall = time_tasks(options.reps)
    full = cpu * 400 / options.reps
    print(f"{options.reps * len(study.cells):,} tasks: {cpu:.1f} CPU s, {wall:.1f} s wall")
    print(f"All 4,800{'' if options.reps == 400 else ', projected'}: {full:.1f} CPU s (target {CPU_TARGET})")

    rng, cases = np.random.default_rng(1), list(reference_cases())
    reference = [squared_errors(data, exact, 100, rng) for data, exact in cases]
    data, exact = cases[-1]
    gap = max(abs(value - exact[method]) for method, value in exact_log_scores(data, 1.0).items())
    print(f"This script's exact sum is within {gap:.0e} of the reference on data set 3")
    fresh: dict[str, list[float]] = {}
    for cell in [cell for cell in study.cells if cell["J"] == 6] * options.fresh:
        data = generate(cell, rng)
        exact = exact_log_scores(data, 1.0) | exact_log_scores(data, 0.5)
        fresh.setdefault(cell["heterogeneity"], []).extend(squared_errors(data, exact, 10, rng))

    worst = 0.0
    groups = {"reference": dict(enumerate(reference, 1)), "new": fresh}
    for name, errors in groups.items():
        rmse = math.sqrt(np.mean(list(errors.values())))
        parts = ", ".join(f"{part}: {math.sqrt(np.mean(each)):.4f}" for part, each in errors.items())
        print(f"Log-score RMSE on the {name} data sets: {rmse:.4f} (target {RMSE_TARGET}); {parts}")
        worst = max(worst, rmse)
    sys.exit(full > CPU_TARGET or worst > RMSE_TARGET)


if __name__ == "__main__":
    main()
