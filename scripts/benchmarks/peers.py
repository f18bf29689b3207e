"""Other queues, each storing six metrics a task in SQLite: `peers.py NAME fill|drain TASKS`.

Each is drained by two processes in its tightest loop, without its own consumer's polling.
"""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

METRICS = {"a": 1.5, "b": 2.5, "c": 3.5, "d": 4.5, "e": 5, "f": True}

Steps = tuple[Callable[[int], object], Callable[[int], object]]  # fill and drain


def huey(*, fsync: bool) -> Steps:
    from huey import SqliteHuey

    queue = SqliteHuey(filename="huey.db", fsync=fsync, timeout=60)
    task = queue.task(name="task")(lambda number: METRICS)

    def drain(_: int) -> None:
        while job := queue.dequeue():
            queue.execute(job)

    return lambda tasks: [task(number) for number in range(tasks)], drain


def persist_queue() -> Steps:
    from persistqueue import Empty, SQLiteAckQueue

    queue = SQLiteAckQueue("persist", timeout=60)

    def drain(_: int) -> None:
        while True:
            try:
                job = queue.get(block=False, raw=True)
            except Empty:
                return
            queue.update(METRICS, id=job["pqid"])
            queue.ack(id=job["pqid"])

    return lambda tasks: [queue.put(number) for number in range(tasks)], drain


def py_experimenter() -> Steps:
    from py_experimenter.experimenter import PyExperimenter

    table = {"name": "s", "keyfields": {"n": {"type": "INT"}}, "resultfields": dict.fromkeys(METRICS, "REAL")}
    database = {"provider": "sqlite", "database": "experiments", "table": table}
    settings = Path(f"settings-{os.getpid()}.yml")
    settings.write_text(json.dumps({"PY_EXPERIMENTER": {"n_jobs": 1, "Database": database}}))
    queue = PyExperimenter(str(settings), use_codecarbon=False, log_level="ERROR")
    return (
        lambda tasks: queue.fill_table_with_rows([{"n": number} for number in range(tasks)]),
        lambda _: queue.execute(lambda _, results, __: results.process_results(dict(METRICS))),
    )


def optuna() -> Steps:
    import optuna

    optuna.logging.disable_default_handler()
    study = optuna.create_study(
        storage="sqlite:///optuna.db",
        study_name="s",
        sampler=optuna.samplers.RandomSampler(),
        directions=["minimize"] * len(METRICS),
        load_if_exists=True,
    )
    return lambda _: None, lambda tasks: study.optimize(lambda _: list(METRICS.values()), n_trials=tasks)


PEERS: dict[str, Callable[[], Steps]] = {
    "huey, fsync off": lambda: huey(fsync=False),
    "huey, fsync on": lambda: huey(fsync=True),
    "persist-queue": persist_queue,
    "PyExperimenter": py_experimenter,
    "Optuna": optuna,
}


def drain(name: str, tasks: int) -> None:
    PEERS[name]()[1](tasks)


def spin(seconds: float) -> dict[str, float]:
    """A task that computes for this long."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return METRICS


if __name__ == "__main__":
    name, step, tasks = sys.argv[1], sys.argv[2], int(sys.argv[3])
    if step == "fill":
        PEERS[name]()[0](tasks)
    else:
        with multiprocessing.Pool(2) as pool:
            if name == "Pool":
                pool.map(spin, [0.01] * tasks)
            else:
                pool.starmap(drain, [(name, tasks // 2)] * 2, chunksize=1)
