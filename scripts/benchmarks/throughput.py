"""`itcq work -j 2` beside its peers: `python scripts/benchmarks/throughput.py [noop] [short] [mixed] [r]`.

Needs the extra `bench`. Every time is that of a whole command, start-up included.
"""

import heapq
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import peers
from timing import ITCQ, Cost, timed, write_study

SPIN = "lambda cell, rng: __import__('peers').spin(cell['seconds'])"


def work(parent: Path, name: str, cells: str, repeats: object, run: str) -> Cost:
    folder = write_study(parent, name, cells, repeats, run)
    shutil.copy(peers.__file__, folder)
    (folder / "model.R").write_text(
        "one_rep <- function(cell) list(a = 1.5, b = 2.5, c = 3.5, d = 4.5, e = 5L, f = TRUE)"
    )
    timed(folder, ITCQ, "init", "study.py")
    return timed(folder, ITCQ, "work", "-j", 2)


def noop(parent: Path) -> None:
    tasks = 300_000
    ours = work(parent, "noop", "grid(n=range(10))", tasks // 10, f"lambda cell, rng: {peers.METRICS}")
    speed, cpu = tasks / ours.wall, ours.cpu / tasks
    print(f"{'itcq':16}{speed:9,.0f} tasks/s {cpu * 1e6:7,.0f} CPU us a task")
    for name, tasks in zip(peers.PEERS, (150_000, 20_000, 10_000, 2_000, 1_000), strict=True):
        (folder := parent / name).mkdir()
        timed(folder, sys.executable, peers.__file__, name, "fill", tasks)
        cost = timed(folder, sys.executable, peers.__file__, name, "drain", tasks)
        print(
            f"{name:16}{tasks / cost.wall:9,.0f} tasks/s {cost.cpu / tasks * 1e6:7,.0f} CPU us a task; "
            f"itcq is {speed * cost.wall / tasks:.1f}x in wall time and {cost.cpu / tasks / cpu:.1f}x in CPU"
        )


def short(parent: Path) -> None:
    tasks = 6_000
    ours = work(parent, "short", "grid(seconds=0.01)", tasks, SPIN)
    pool = timed(parent, sys.executable, peers.__file__, "Pool", "drain", tasks)
    print(f"{tasks:,} tasks of 10 ms: itcq {ours}; Pool {pool}; {ours.wall / pool.wall - 1:+.1%}")


def mixed(parent: Path) -> None:
    fast, slow = 30_000, 6
    repeats = f"lambda cell: {slow} if cell['seconds'] == 5 else {fast}"
    ours = work(parent, "mixed", "grid(seconds=[0.001, 5])", repeats, SPIN)
    print(f"{fast:,} tasks of 1 ms and {slow} of 5 s: {ours}")
    clocks = [0.0, 0.0]
    with closing(sqlite3.connect(parent / "mixed/itcq.db")) as db:
        for (seconds,) in db.execute("SELECT seconds FROM results_s ORDER BY task_id"):
            heapq.heapreplace(clocks, clocks[0] + seconds)
    for name, ideal in (("an even split", sum(clocks) / 2), ("no overhead, in the same order", max(clocks))):
        print(f"  {ours.wall / ideal - 1:+.1%} over {name}, {ideal:.1f} s")


def r(parent: Path) -> None:
    tasks = 30_000
    ours = work(parent, "r", "[{'n': 1}]", tasks, "RFunction('model.R', 'one_rep')")
    print(f"{tasks:,} no-op tasks in R: {ours}; {2 * ours.wall / tasks * 1e3:.2f} ms of a worker's time each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (noop, short, mixed, r):
            if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
                benchmark(Path(scratch))
