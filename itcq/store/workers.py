"""Workers joining, leaving and being given up for dead."""

import json
import os
import socket
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial
from typing import NamedTuple

from itcq.store.presence import is_alive
from itcq.store.queue import StudyKey, set_blocked
from itcq.store.recording import REQUEUED
from itcq.store.transaction import NOW, Transaction, among


class Peer(NamedTuple):
    """A worker that the database takes to be alive. `present` is what its lock says, if that can be seen."""

    id: int
    token: str
    pid: int
    heartbeat_at: float
    present: bool | None


def join(tx: Transaction, token: str, host: str, processor: str) -> int:
    """Add a worker of this process, whose tasks run on `host`. Needs to write alone."""
    number = tx.value(
        f"""INSERT INTO itcq_worker
                (id, token, supervisor_host, host, pid, processor, state, started_at, heartbeat_at)
            SELECT coalesce(max(id), 0) + 1, :token, :here, :host, :pid, :processor, 'alive', {NOW}, {NOW}
            FROM itcq_worker RETURNING id""",
        token=token,
        here=socket.gethostname(),
        host=host,
        pid=os.getpid(),
        processor=processor,
    )
    return int(number)


def note_ready(tx: Transaction, worker: int, study: StudyKey, versions: Mapping[str, str]) -> None:
    """Record that a worker can run a study, and with what."""
    tx.run(
        """INSERT INTO itcq_environment SELECT id, :worker, :versions FROM itcq_study WHERE id = :study
           ON CONFLICT (study_id, worker_id) DO UPDATE SET versions = excluded.versions""",
        worker=worker,
        versions=json.dumps(versions, sort_keys=True),
        study=study.id,
    )
    set_blocked(tx, study, None)


def leave(tx: Transaction, worker: int, state: str) -> None:
    tx.run("UPDATE itcq_worker SET state = :state, task_id = NULL WHERE id = :id", state=state, id=worker)


def peers(tx: Transaction) -> list[Peer]:
    rows = tx.run(
        "SELECT id, token, pid, heartbeat_at, supervisor_host FROM itcq_worker WHERE state = 'alive'"
    ).all()
    present = cache(partial(is_alive, tx.backend))  # The workers of one process share a lock.
    return [Peer(number, token, pid, beat, present(token, host)) for number, token, pid, beat, host in rows]


def expire(tx: Transaction, peer: Peer) -> int:
    """End a worker's claims, unless its heart has beaten since `peer` was read. Returns how many.

    Its tasks are not blamed: they go back to pending with their retries untouched.
    """
    marked = tx.run(
        """UPDATE itcq_worker SET state = 'dead', task_id = NULL
           WHERE id = :id AND state = 'alive' AND heartbeat_at = :heartbeat""",
        id=peer.id,
        heartbeat=peer.heartbeat_at,
    )
    release = f"UPDATE itcq_task SET {REQUEUED} WHERE state = 'running' AND worker_id = :id"
    return tx.run(release, id=peer.id).rowcount if marked.rowcount else 0


def progress(tx: Transaction) -> dict[str, dict[str, int]]:
    """The `progress` view by study, but with the tasks of dead workers counted as pending."""
    dead = among(peer.id for peer in peers(tx) if peer.present is False)
    orphans = Counter(
        tx.run(
            f"""SELECT name FROM itcq_task JOIN itcq_study s ON s.id = study_id
                WHERE state = 'running' AND worker_id IN {dead}"""
        ).scalars()
    )
    rows = tx.run("SELECT study, pending, running, done, failed FROM progress ORDER BY study")
    return {
        name: {
            "pending": int(pending) + orphans[name],
            "running": running - orphans[name],
            "done": done,
            "failed": failed,
        }
        for name, pending, running, done, failed in rows
    }
