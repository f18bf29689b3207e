"""itcq beside what its users would otherwise pick. It prints the first tables of docs/performance.md.

It needs the extras `bench` and `dev`. R, SimDesign and rsimsum are used if they are installed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil
from timing import ITCQ, Cost, timed

from itcq import processor_model

WORKLOADS = Path(__file__).with_name("workloads")

R_LOOP = """
results <- lapply(split(cells, seq_len(nrow(cells))), function(cell) {{
  cell <- as.list(cell)
  lapply(seq_len({reps}), function(rep) {analyse}(generate(cell)))
}})
"""
SIMDESIGN = """
results <- SimDesign::runSimulation(
  cells, {reps}, function(condition, fixed_objects) generate(condition),
  function(condition, dat, fixed_objects) {result}, verbose = FALSE, save = FALSE
)
"""
RSIMSUM = """
rows <- read.csv("rows.csv")
print(summary(rsimsum::simsum(rows, "estimate", "se", true = 0, methodvar = "method", by = "n", ref = "m0")))
"""


@cache
def has_r(package: str = "base") -> bool:
    command = ["Rscript", "-e", f"library({package})"]
    return bool(shutil.which("Rscript")) and not subprocess.run(command, capture_output=True).returncode


class Bench:
    """Runs each program in a new folder. `scale` is the share of the full number of reps."""

    def __init__(self, scratch: Path, scale: float) -> None:
        self._scratch, self._scale = scratch, scale
        self.folder = scratch

    def scaled(self, reps: int) -> int:
        return max(round(reps * self._scale), 1)

    def _new_folder(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=self._scratch))
        shutil.copy(WORKLOADS / "tasks.py", self.folder)

    def itcq(self, *commands: str) -> Cost:
        return Cost.total([timed(self.folder, ITCQ, *command.split()) for command in commands])

    def write_study(self, run: str, cells: int, reps: int) -> None:
        imports = "from itcq import Study, compare, grid\nimport tasks\n"
        study = f"study = Study('s', grid(n=range({cells})), {reps}, 1, {run})\n"
        (self.folder / "study.py").write_text(imports + study)

    def python_study(self, run: str, cells: int, reps: int, options: str = "", db: str = "itcq.db") -> Cost:
        self._new_folder()
        self.write_study(run, cells, reps)
        return self.itcq(f"init study.py --db {db}", f"work --db {db} {options}")

    def python_peer(self, peer: str, task: str, cells: int, reps: int) -> Cost:
        self._new_folder()
        return timed(self.folder, sys.executable, WORKLOADS / "run_peer.py", peer, task, cells, reps)

    def r_study(self, workload: str, parts: str, reps: int) -> Cost:
        self._write_r(
            workload, f"study <- list(name = 's', seed = 1, cells = cells, repeats = {reps}, {parts})"
        )
        return self.itcq("init study.R", "work")

    def r_peer(self, workload: str, program: str) -> Cost:
        self._write_r(workload, program)
        return timed(self.folder, "Rscript", "study.R")

    def _write_r(self, workload: str, ending: str) -> None:
        self._new_folder()
        (self.folder / "study.R").write_text(f"{(WORKLOADS / workload).read_text()}\n{ending}\n")


def print_row(*entries: object) -> None:
    print("|", " | ".join(map(str, entries)), "|", flush=True)


def compared(work: str, ours: float, peer: str, theirs: float | None, loop: float | None = None) -> None:
    plain = "" if loop is None else f"{loop:.1f}"
    if theirs is None:
        print_row(work, plain, f"{peer} is not installed", "", f"{ours:.1f}", "")
    else:
        print_row(work, plain, peer, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.3g}")


def r(bench: Bench) -> None:
    if not has_r():
        print_row("R is not installed", *[""] * 5)
        return
    methods = "generate = generate, methods = methods"
    for work, workload, cells, reps, analyse, result, parts in [
        ("`t.test` on 30 values", "t_test.R", 20, 5_000, "analyse", "analyse(dat)", None),
        ("three `lm` fits as lists", "lm.R", 10, 800, "as_lists", "unlist(as_lists(dat))", methods),
        ("three `lm` fits as a data frame", "lm.R", 10, 800, "as_frame", "as_frame(dat)", None),
    ]:
        reps, theirs = bench.scaled(reps), None
        loop = bench.r_peer(workload, R_LOOP.format(reps=reps, analyse=analyse))
        if has_r("SimDesign"):
            theirs = bench.r_peer(workload, SIMDESIGN.format(reps=reps, result=result)).cpu
        ours = bench.r_study(workload, parts or f"run = function(cell) {analyse}(generate(cell))", reps)
        compared(f"R: {work}, {cells * reps:,} tasks", ours.cpu, "SimDesign", theirs, loop.cpu)


def python(bench: Bench) -> None:
    cells, reps = 20, bench.scaled(25_000)
    loop, joblib = (bench.python_peer(peer, "mean", cells, reps) for peer in ("loop", "joblib"))
    one = bench.python_study("tasks.mean", cells, reps)
    compared(f"Python: a mean of 30 values, {cells * reps:,} tasks", one.cpu, "joblib", joblib.cpu, loop.cpu)
    seeded = bench.python_peer("seeded_loop", "mean", cells, reps)
    compared("The same", one.cpu, "a loop with itcq's seeding alone", seeded.cpu)
    three = bench.python_study("compare(tasks.generate, dict.fromkeys('abc', tasks.method))", cells, reps)
    compared("The same with three methods in `compare`", three.cpu, "itcq with one", one.cpu)


def queue(bench: Bench) -> None:
    cells, reps = 20, bench.scaled(1_000)
    theirs = bench.python_peer("huey", "mean", cells, reps).cpu if find_spec("huey") else None
    ours = bench.python_study("tasks.mean", cells, reps)
    compared(f"Python: a mean of 30 values, {cells * reps:,} tasks", ours.cpu, "huey", theirs)


def elapsed(bench: Bench) -> None:
    cells, reps = 10, bench.scaled(600)
    pool = bench.python_peer("pool", "ten_milliseconds", cells, reps)
    ours = bench.python_study("tasks.ten_milliseconds", cells, reps, "-j 2")
    work = f"{cells * reps:,} tasks of 10 ms on two cores, in elapsed seconds"
    compared(work, ours.wall, "`multiprocessing.Pool`", pool.wall)


def report(bench: Bench) -> None:
    cells, reps, theirs = 20, bench.scaled(10_000), None
    bench.python_study("tasks.five_rows", cells, reps, "-j 2")
    ours = bench.itcq("report")
    if has_r("rsimsum"):
        query = "SELECT n, rep, method, estimate, se FROM results_s"
        with (bench.folder / "rows.csv").open("w") as file:
            subprocess.run([ITCQ, "sql", "--csv", query], cwd=bench.folder, stdout=file, check=True)
        theirs = timed(bench.folder, "Rscript", "-e", RSIMSUM.strip().replace("\n", ";")).cpu
    compared(f"`report` on {5 * cells * reps:,} rows", ours.cpu, "rsimsum", theirs)


def amend(bench: Bench) -> None:
    cells, reps = 4, bench.scaled(50)
    methods = "'a': tasks.computing(0.1), 'b': tasks.computing(0.1)"
    study = bench.python_study(f"compare(tasks.generate, {{{methods}}})", cells, reps, "-j 2")
    bench.write_study(f"compare(tasks.generate, {{{methods}, 'c': tasks.computing(0.001)}})", cells, reps)
    added = bench.itcq("amend s --reason more", "work")
    work = f"Adding a 1 ms method to {cells * reps:,} tasks with two of 100 ms"
    compared(work, added.cpu, "the study itself", study.cpu)


def shapes(bench: Bench) -> None:
    reps = bench.scaled(2_000)
    many = "compare(tasks.generate, {f'm{number}': tasks.five_estimands for number in range(20)})"
    for work, run, cells, own_reps in [
        ("A mean of 30 values", "tasks.mean", 20, reps),
        ("The same with 4 reps a cell", "tasks.mean", 5 * reps, 4),
        ("A tenth of tasks fail", "tasks.sometimes_failing", 20, reps),
        ("Every task warns", "tasks.warning", 20, reps),
        ("200 metrics", "tasks.wide", 20, bench.scaled(1_000)),
        ("20 methods with 5 estimands", many, 20, bench.scaled(100)),
    ]:
        shaped(work, cells * own_reps, bench.python_study(run, cells, own_reps))


def postgres(bench: Bench) -> None:
    sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
    from postgres_server import Server

    reps = bench.scaled(2_000)
    with closing(Server()) as server:
        db, before = server.new_database(), server.cpu_seconds()
        cost = bench.python_study("tasks.mean", 20, reps, db=db)
        shaped("A mean on PostgreSQL, with the server", 20 * reps, cost, server.cpu_seconds() - before)


def dask(bench: Bench) -> None:
    reps = bench.scaled(2_000)
    with dask_cluster() as address:
        before = cpu_of_descendants()
        cost = bench.python_study("tasks.mean", 20, reps, f"--dask {address}")
        shaped("A mean on Dask, with the cluster", 20 * reps, cost, cpu_of_descendants() - before)


@contextmanager
def dask_cluster() -> Iterator[str]:
    from distributed import LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        yield cluster.scheduler_address


def cpu_of_descendants() -> float:
    """Of this process, which holds Dask's scheduler, and of its live descendants with their ended ones."""
    this = psutil.Process()
    return sum(this.cpu_times()[:2]) + sum(
        sum(each.cpu_times()[:4]) for each in this.children(recursive=True)
    )


def shaped(work: str, tasks: int, cost: Cost, other_cpu: float = 0) -> None:
    cpu = cost.cpu + other_cpu
    print_row(work, f"{tasks:,}", f"{cost.wall:.1f}", f"{cpu:.1f}", f"{cpu / tasks * 1e6:,.0f}")


TABLES = {
    "| Work | Plain loop | Against | Its time | itcq | Ratio |\n|---|--:|---|--:|--:|--:|": (
        *(r, python, queue, elapsed, report, amend),
    ),
    "| Work | Tasks | Elapsed s | CPU s | CPU µs a task |\n|---|--:|--:|--:|--:|": (shapes, postgres, dask),
}


def main() -> None:
    names = [part.__name__ for parts in TABLES.values() for part in parts]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(names)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="a share of the reps, for a quicker run")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(names):
        parser.error(f"there is no part {unknown.pop()}")
    print(processor_model())
    for head, parts in TABLES.items():
        if chosen := [part for part in parts if part.__name__ in (options.parts or names)]:
            print(f"\n{head}")
        for part in chosen:
            with tempfile.TemporaryDirectory() as scratch:
                part(Bench(Path(scratch), options.scale))


if __name__ == "__main__":
    main()
