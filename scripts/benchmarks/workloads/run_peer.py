"""Runs a task of tasks.py without itcq: `run_peer.py PEER TASK CELLS REPS`."""

import itertools
import multiprocessing
import sys

import numpy as np
import tasks


def one_rep(name, n, rep):
    return getattr(tasks, name)({"n": n}, np.random.default_rng([n, rep]))


def loop(jobs):
    """With one generator for all, which is quickest, but lets no rep be run again by itself."""
    rng = np.random.default_rng(1)
    return [getattr(tasks, name)({"n": n}, rng) for name, n, _ in jobs]


def seeded_loop(jobs):
    """With itcq's random streams, and nothing else of itcq."""
    from itcq.study import seeds

    results = []
    while batch := list(itertools.islice(jobs, seeds.AHEAD)):
        identities = [seeds.task_identity(1, str(n), rep, pilot=False) for _, n, rep in batch]
        seeds.prepare_streams(identities, [])
        for (name, n, _), identity in zip(batch, identities, strict=True):
            results.append(getattr(tasks, name)({"n": n}, seeds.start(identity)))
    return results


def joblib(jobs):
    from joblib import Parallel, delayed

    return Parallel(n_jobs=2)(delayed(one_rep)(*job) for job in jobs)


def pool(jobs):
    with multiprocessing.Pool(2) as processes:
        results = processes.starmap(one_rep, jobs)
        processes.close()
        processes.join()
    return results


def huey(jobs):
    """In its tightest loop, without its consumer's polling. Like itcq, it syncs each commit."""
    from huey import SqliteHuey

    queue = SqliteHuey(filename="huey.db", fsync=True)
    task = queue.task()(one_rep)
    results = [task(*job) for job in jobs]
    while job := queue.dequeue():
        queue.execute(job)
    return results


if __name__ == "__main__":
    peer, name, cells, reps = sys.argv[1:]
    results = globals()[peer](itertools.product([name], range(int(cells)), range(int(reps))))
    assert len(results) == int(cells) * int(reps)
