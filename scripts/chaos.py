"""Runs a study while its workers are killed and frozen, then checks that no result is lost or doubled.

On every backend a reader stays open and the write lock is held, and the study is amended.
PostgreSQL is also restarted, and one
worker is cut off in a network namespace, which needs root and iproute2 (or --no-cut). Needs the extra `dev`.
"""

import argparse
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import psycopg

from itcq.store import Database

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from cluster.machines import DaskCluster, Link
from postgres_server import Server
from support import Itcq, wait_for

CELLS = 10
PATIENCE = 900  # seconds

# A task lasts as long as a file says, so that the work outlasts the blows on a machine of any speed.
TASK = """
started = time.monotonic()
while (left := started + float(Path(os.environ["PACE"]).read_text()) - time.monotonic()) > 0:
    time.sleep(min(left, 0.1))
return rng.normal(cell["centre"], size=cell["n"])
"""
PARTS = """
def per_cell(cell, rng):
    time.sleep(0.2)
    return {"centre": rng.normal(), "truth": rng.normal()}
def mean(data, cell, rng): return {"x": data.mean()}
def draw(data, cell, rng): return {"count": rng.integers(2**62)}
def largest(data, cell, rng): return {"x": data.max() + rng.random()}
"""
# Halfway through, an amendment edits one method and adds another.
METHODS = '{"mean": mean, "draw": draw}'
AMENDED_METHODS = (
    '{"mean": mean, "draw": lambda data, cell, rng: {"count": rng.integers(9)}, "largest": largest}'
)


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Chaos:
    def __init__(self, options, folder, stack):
        self.options, self.folder, self.rng = options, folder, random.Random(options.seed)
        self.env = {"PACE": str(folder / "pace"), "ITCQ_LEASE": str(options.lease), "TMPDIR": str(folder)}
        self.server = self.link = self.cluster = None
        if options.backend == "postgres":
            self.link = None if options.no_cut else stack.enter_context(closing(Link()))
            address = self.link.near_address if self.link else "127.0.0.1"
            self.server = stack.enter_context(closing(Server(address=address)))
        if options.backend == "dask":
            self.cluster = stack.enter_context(closing(DaskCluster(folder / "dask", self.env)))
        self.itcq = stack.enter_context(closing(Itcq(folder, self.server and self.server.new_database())))
        self.write_study(METHODS)
        self.itcq("init", "toy.py")
        self.db = stack.enter_context(Database(self.itcq.db))
        self.workers = {}  # by place; on Dask, the place after the last is the submitting process's
        self.frozen = {}  # the time to wake and the processes, by place
        self.landed = Counter()
        stack.callback(self.wake, everyone=True)

    def write_study(self, methods):
        design = {"cells": f"grid(n=range(1, {CELLS + 1}))", "repeats": self.options.tasks // CELLS}
        self.itcq.study(TASK, top=PARTS, run=f"compare(run, {methods})", per_cell="per_cell", **design)

    def amend(self):
        """The workers wait meanwhile, since one that met the edit before its amendment would give up."""
        self.wake(everyone=True)
        self.set_pace(0.05)
        wait_for(lambda: self.left() < self.options.tasks, PATIENCE)
        self.set_pace(3600)
        self.db.write(lambda _: [self.freeze(place, PATIENCE, whole=True) for place in self.workers])
        self.write_study(AMENDED_METHODS)
        (self.folder / "no-pace").write_text("0")
        self.itcq("amend", "toy", "--reason", "Chaos", env={"PACE": str(self.folder / "no-pace")})
        self.wake(everyone=True)
        self.landed["amendment"] += 1

    def rows(self, query):
        return self.db.read(lambda tx: list(tx.stream(query)[1]))

    def left(self):
        return self.rows("SELECT pending + running FROM progress")[0][0]

    def set_pace(self, seconds):
        (self.folder / "next").write_text(str(seconds))
        (self.folder / "next").replace(self.env["PACE"])

    def start(self, place):
        if self.cluster and place < self.options.workers:
            return self.cluster.add_worker()
        if self.cluster:
            return self.itcq.start("work", "--dask", self.cluster.address, env=self.env)
        # With a cache of its own, others cannot see a worker's lock, and must go by its lease.
        env = self.env | ({"ITCQ_CACHE": str(self.folder / f"machine-{place}")} if place % 2 == 0 else {})
        if not (self.link and place == 0):
            return self.itcq.start("work", env=env)
        env = os.environ | env | {"ITCQ_DB": self.itcq.db.replace("127.0.0.1", self.link.near_address)}
        log = self.folder / "far.log"
        with log.open("w") as stderr:
            command = [*self.link.inside, sys.executable, "-P", "-m", "itcq", "work"]
            process = subprocess.Popen(command, env=env, cwd=self.folder, stderr=stderr)
        process.said = log.read_text
        self.itcq.started.append(process)
        return process

    def at_work(self):
        """The places of the workers that are awake and have a process for tasks."""
        self.wake()
        for worker in self.workers.values():
            assert worker.poll() is None, f"A worker ended by itself ({worker.returncode}):\n{worker.said()}"
        parents = {process.info["ppid"] for process in psutil.process_iter(["ppid"])}
        return [p for p, worker in self.workers.items() if worker.pid in parents and p not in self.frozen]

    def wait_for_workers(self, share):
        pace = float(Path(self.env["PACE"]).read_text())

        def enough():
            # No task starts during a replay check, so one that is held back would hold up this wait for good.
            self.set_pace(
                min(pace, 0.05) if self.rows("SELECT stage FROM itcq_study") == [("checking",)] else pace
            )
            return len(places := self.at_work()) >= share * self.options.workers and places

        places = wait_for(lambda: time.sleep(0.05) or enough(), PATIENCE)
        self.set_pace(pace)
        return places

    def wake(self, everyone=False):
        for place, (due, processes) in list(self.frozen.items()):
            if everyone or time.monotonic() > due:
                signal_all(processes, signal.SIGCONT)
                del self.frozen[place]

    def freeze(self, place, seconds, *, whole):
        leader = psutil.Process(self.workers[place].pid)
        processes = [leader, *(leader.children() if whole else [])]
        signal_all(processes, signal.SIGSTOP)
        self.frozen[place] = (time.monotonic() + seconds, processes)

    def blow(self):
        place = self.rng.choice(self.wait_for_workers(0.6))
        if self.cluster and self.rng.random() < 0.02 and self.options.workers not in self.frozen:
            place = self.options.workers
        if self.rng.random() < 0.5:
            self.workers[place].kill()
            self.workers[place].wait()
            self.workers[place] = self.start(place)
            self.landed["kill -9"] += 1
        else:
            seconds = 1.5 * self.options.lease if self.rng.random() < 0.05 else self.rng.expovariate(3)
            self.freeze(place, seconds, whole=self.rng.random() < 0.5)
            self.landed["SIGSTOP"] += 1

    def connect(self):
        """As an SQL shell would."""
        if self.server:
            return psycopg.connect(self.itcq.db, autocommit=True)
        return sqlite3.connect(self.itcq.db, isolation_level=None, timeout=PATIENCE)

    def events(self):
        """Runs to its next `yield` after each tenth of the blows."""
        with closing(self.connect()) as reader:
            reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if self.server else "BEGIN")
            query = "SELECT count(*) FROM tasks WHERE state = 'done'"
            before = reader.execute(query).fetchall()
            yield from range(3)
            assert reader.execute(query).fetchall() == before, "The long reader's snapshot changed."
        self.landed["long reader"] += 1
        self.wake(everyone=True)
        with closing(self.connect()) as holder:
            holder.execute("BEGIN; LOCK itcq_task IN EXCLUSIVE MODE" if self.server else "BEGIN IMMEDIATE")
            time.sleep(self.options.outage)
        self.landed["held lock"] += 1
        yield
        self.amend()
        for mode in ("fast", "immediate") if self.server else ():
            yield
            self.wait_for_workers(1)  # One that has never reached the server does not wait for it.
            self.server.stop(mode)
            time.sleep(self.options.outage / 4)
            self.server.start()
            self.landed["server restart"] += 1
        if self.link:
            yield
            self.cut_off()

    def cut_off(self):
        self.wait_for_workers(1)
        state = f"SELECT state FROM itcq_worker WHERE pid = {self.workers[0].pid} ORDER BY id DESC LIMIT 1"
        wait_for(lambda: self.rows(state) == [("alive",)], PATIENCE)
        self.set_pace(3600)
        self.link.cut()
        time.sleep(self.options.outage)
        wait_for(lambda: self.rows(state) == [("dead",)], PATIENCE)
        self.link.mend()
        wait_for(lambda: self.at_work() and self.rows(state) == [("alive",)], PATIENCE)
        self.landed["cut link"] += 1

    def run(self):
        options = self.options
        self.set_pace(3600)
        self.workers = {place: self.start(place) for place in range(options.workers + bool(self.cluster))}
        self.wait_for_workers(1)
        events, tenths, gap = self.events(), 0, 0.3
        for number in range(options.blows):
            spare = self.left() - options.tasks / 10
            self.set_pace(options.workers * gap * (options.blows - number) / spare if spare > 0 else 3600)
            started = time.monotonic()
            time.sleep(self.rng.expovariate(10))
            self.blow()
            gap += (time.monotonic() - started - gap) / 10
            while tenths < 10 * (number + 1) // options.blows:
                tenths += 1
                self.set_pace(3600)
                next(events, None)
                print(f"{number + 1} blows; {self.left():,} tasks left", file=sys.stderr)
        self.left_after_blows = self.left()
        self.finish()

    def finish(self):
        """One worker sleeps through the end, and wakes with claims that others have taken."""
        self.wake(everyone=True)
        sleeper = self.wait_for_workers(1)[-1]
        # From inside a write, so that it is not frozen in one of its own.
        self.db.write(lambda _: self.freeze(sleeper, PATIENCE, whole=False))
        self.set_pace(0)
        wait_for(lambda: time.sleep(0.2) or not self.left(), PATIENCE)
        self.wake(everyone=True)
        for worker in [self.workers[self.options.workers]] if self.cluster else self.workers.values():
            assert worker.wait(PATIENCE) == 0, worker.said()

    def strays(self):
        """Processes that inherited this run's environment, other than the Dask cluster's own."""
        own = {process.pid for process in self.cluster.started} if self.cluster else set()
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("PACE") == self.env["PACE"] and process.pid not in own
        ]

    def checks(self):
        tasks = self.options.tasks
        with suppress(AssertionError):
            wait_for(lambda: not self.strays(), 10)
        yield "no process is left", not self.strays()
        yield "every blow landed while work remained", self.left_after_blows > 0
        yield "no traceback", not any("Traceback" in worker.said() for worker in self.itcq.started)
        yield "nothing failed", self.rows("SELECT count(*) FROM failures") == [(0,)]
        states = self.rows("SELECT state, count(*) FROM tasks GROUP BY 1")
        yield (
            "`progress` agrees with `tasks`",
            (states, self.itcq.progress()) == ([("done", tasks)], (0, 0, tasks, 0)),
        )
        counts = "SELECT method, count(*), count(DISTINCT task_id) FROM results_toy GROUP BY 1 ORDER BY 1"
        yield (
            "every task has one result of each method",
            self.rows(counts) == [(method, tasks, tasks) for method in ("draw", "largest", "mean")],
        )
        yield "each cell's step is stored once", self.rows("SELECT count(data) FROM per_cell") == [(CELLS,)]
        redone = self.rows("SELECT DISTINCT method FROM superseded_toy")
        yield "the amendment redid only the edited method", redone == [("draw",)]
        quiet = Itcq(self.folder / "quiet")
        quiet("init", self.folder / "toy.py")
        quiet("work", env=self.env)
        yield "the export equals a quiet run's", self.itcq.export() == quiet.export()
        if self.server:
            self.itcq("backup", "itcq.db")
        with closing(sqlite3.connect(self.folder / "itcq.db")) as file:
            name = f"integrity_check is ok{' on a backup' * bool(self.server)}"
            yield name, file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--backend", choices=["sqlite", "postgres", "dask"], default="sqlite", help="where")
    parser.add_argument("--workers", type=int, default=16, help="at least 2")
    parser.add_argument("--tasks", type=int, default=100_000, help=f"a multiple of {CELLS}")
    parser.add_argument("--blows", type=int, default=500, help="kills and freezes")
    parser.add_argument("--outage", type=float, default=20, help="seconds of the held lock and the cut link")
    parser.add_argument("--lease", type=float, default=4, help="seconds of silence that cost a claim")
    parser.add_argument("--seed", type=int, default=1, help="of the blows; the system decides their timing")
    parser.add_argument("--no-cut", action="store_true", help="leave out the network namespace")
    options = parser.parse_args()
    if options.workers < 2 or options.blows < 1 or options.tasks < CELLS or options.tasks % CELLS:
        parser.error(f"give at least 2 workers, at least 1 blow, and tasks in multiples of {CELLS}")
    if options.backend == "postgres" and not options.no_cut and os.geteuid() != 0:
        parser.error("a network namespace needs root; run as root, or add --no-cut")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="itcq-chaos-") as folder, ExitStack() as stack:
        started = time.monotonic()
        chaos = Chaos(options, Path(folder), stack)
        chaos.run()
        landed = ", ".join(f"{count} {name}" for name, count in chaos.landed.items())
        print(f"{landed}; {chaos.left_after_blows:,} of {options.tasks:,} tasks were left after the last")
        [(dead,)] = chaos.rows("SELECT count(*) FROM workers WHERE state = 'dead'")
        print(f"{dead:,} workers are recorded as dead; {time.monotonic() - started:.0f} s")
        checks = dict(chaos.checks())
    for name, passed in checks.items():
        print("ok    " if passed else "FAILED", name)
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
