"""How many workers one PostgreSQL server can feed: `python scripts/benchmarks/postgres.py`.

Starts a server with default settings, and prints the tables of docs/postgresql.md. Needs the extra `dev`.
"""

import argparse
import signal
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import psutil
from sqlalchemy import text

from itcq import processor_model
from itcq.store import Database
from itcq.store.queue import ClaimRequest, UsualSeconds, exchange
from itcq.store.recording import Outcome
from itcq.store.stages import last_replay, unfinished
from itcq.store.workers import join, peers
from itcq.study.parts import Part
from itcq.study.rows import Result

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from postgres_server import Server
from support import Itcq, wait_for

PER_PROCESS = 16  # workers, as in `itcq work -j 16`
LOOKS = 2  # a second, by each process, at the queue and the other workers

METRICS = "return dict(zip('abcdef', rng.random(6).tolist()))"
NOTE = """
time.sleep(0.01)
with open("executed", "a") as file:
    file.write(f"{cell['n']} {rng.integers(2**62)}\\n")
"""


def new_study(server, folder, tasks, body=METRICS):
    itcq = Itcq(tempfile.mkdtemp(dir=folder), server.new_database())
    itcq.study(body, cells="grid(n=range(10))", repeats=tasks // 10)
    itcq("init", "toy.py")
    return itcq


def real_workers(server, folder, processes, tasks):
    """Whole `itcq work` processes, on 10 ms tasks that note each time they are executed."""
    gate = "while not Path('go').exists(): time.sleep(0.5)"
    with closing(new_study(server, folder, tasks, gate + NOTE + METRICS)) as itcq, Database(itcq.db) as db:
        workers = [itcq.start("work") for _ in range(processes)]

        def value(query):
            return db.read(lambda tx: tx.value(text(query)))

        wait_for(lambda: time.sleep(1) or value("SELECT count(*) FROM itcq_environment") == processes, 900)
        itcq.write("go", "")
        started, cpu = time.perf_counter(), server.cpu_seconds()
        wait_for(lambda: time.sleep(0.2) or value("SELECT done FROM progress") == tasks, 900)
        seconds, cpu = time.perf_counter() - started, server.cpu_seconds() - cpu
        assert all(worker.wait() == 0 for worker in workers)
        executed = (itcq.folder / "executed").read_text().splitlines()
        repeated = len(executed) - len(set(executed)) - db.read(lambda tx: last_replay(tx, 1)).tasks
        took_part = itcq.value("SELECT count(DISTINCT worker) FROM tasks")
    print(
        f"{took_part} processes ran {tasks:,} tasks of 10 ms at {tasks / seconds:,.0f} a second, "
        f"with {cpu:.0f} s of the server's CPU; {repeated} were executed twice, besides the replay check.\n"
    )


class Feeder:
    """A worker's transactions, without its tasks."""

    def __init__(self, db):
        self.db, self.jobs = db, []
        self.id = db.write(lambda tx: join(tx, "0" * 32, "benchmark", "none"))

    def exchange(self, most):
        """Store the last claim and make the next. Returns the seconds that took."""
        parts = [Part([Result(None, None, None, dict.fromkeys("abcdef", 0.1))])]
        outcomes = [Outcome(job.id, job.attempt, parts, 0.0, 0.0) for job in self.jobs]
        request = ClaimRequest(most, 1, lambda _: UsualSeconds(0, 0)) if most else None
        started = time.perf_counter()
        self.jobs = exchange(self.db, self.id, outcomes, request=request).jobs
        return time.perf_counter() - started


def server_cpu(db, action, times):
    """The mean CPU seconds that the server spends on `action`."""
    backend = psutil.Process(
        db.read(lambda tx: tx.connection.exec_driver_sql("SELECT pg_backend_pid()").scalar())
    )
    before = sum(backend.cpu_times()[:2])
    for _ in range(times):
        action()
    return (sum(backend.cpu_times()[:2]) - before) / times


def capacity(server, folder):
    """The workers whose transactions, one after another, and whose processes' looks would fill a second."""
    with Database(new_study(server, folder, 100_000).db) as db:
        feeder, seconds = Feeder(db), {}
        for most in (20, 1, 0):
            feeder.exchange(most)
            seconds[most] = statistics.fmean(feeder.exchange(most) for _ in range(500))

        def look():
            return db.read(peers), db.read(unfinished)

        # A look lists every worker, so it costs more the more there are.
        base = server_cpu(db, look, 300)
        db.write(lambda tx: [join(tx, "0" * 32, "benchmark", "none") for _ in range(1000)])
        each = max(server_cpu(db, look, 100) - base, 0) / 1000
    print("| A task takes | A worker's transactions | One takes | Tasks a second | Workers fed |")
    print("|---|---|---|---|---|")
    for name, task, needs, most, busy in [
        ("10 ms", 0.01, "5 a second, of 20 tasks", 20, 5 * seconds[20]),
        ("1 s", 1, "1 a second, of 1 task", 1, seconds[1]),
        ("1 min", 60, "1 a second, mostly heartbeats", 0, (seconds[1] + 59 * seconds[0]) / 60),
    ]:
        fed = next(n for n in count(1) if n * (busy + LOOKS / PER_PROCESS * (base + each * n)) > 1) - 1
        print(f"| {name} | {needs} | {seconds[most] * 1000:.1f} ms | {fed / task:,.0f} | {fed:,} |")


def claim_cost(server, folder, tasks):
    """At points along a large study, beginning before the server has any statistics."""
    print(f"\n| Done, of {tasks:,} | The server's CPU for a transaction of 20 tasks |\n|---|---|")
    with Database(new_study(server, folder, tasks).db) as db:
        feeder, done = Feeder(db), 0
        for share in (0, 0.5, 0.99):
            while done + 1000 <= share * tasks:
                feeder.exchange(1000)
                done += 1000
            for _ in range(2):  # The first results add columns, on a new connection.
                feeder.exchange(20)
            seconds = server_cpu(db, lambda: feeder.exchange(20), 198)
            done += 4000
            print(f"| {share:.0%} | {seconds * 1000:.1f} ms |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=64, help="of `itcq work`; 0 leaves that part out")
    parser.add_argument("--tasks", type=int, default=1_000_000, help="in the large study")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"{processor_model()}\n")
    with tempfile.TemporaryDirectory() as folder, closing(Server()) as server:
        if options.processes:
            real_workers(server, folder, options.processes, 1000 * options.processes)
        capacity(server, folder)
        claim_cost(server, folder, options.tasks)


if __name__ == "__main__":
    main()
