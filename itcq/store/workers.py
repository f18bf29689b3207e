"""Workers joining, leaving and being given up for dead."""

import json
import os
import socket
from collections.abc import Mapping
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import func, select

from itcq.store import task_states
from itcq.store.engine.presence import is_alive
from itcq.store.engine.transaction import Transaction
from itcq.store.stages import set_blocked
from itcq.store.studies import StudyKey, is_current
from itcq.store.tables import NOW, environment, has_state, worker

_ALIVE = select(
    worker.c.id, worker.c.token, worker.c.pid, worker.c.heartbeat_at, worker.c.supervisor_host
).where(has_state(worker, "alive"))


class Peer(NamedTuple):
    """A worker that the database takes to be alive. `present` is what its lock says, if that can be seen."""

    id: int
    token: str
    pid: int
    heartbeat_at: float
    present: bool | None


def join(tx: Transaction, token: str, host: str, processor: str) -> int:
    """Add a worker of this process, whose tasks run on `host`. It needs an exclusive transaction."""
    number = (tx.value(select(func.max(worker.c.id))) or 0) + 1
    process = {"token": token, "supervisor_host": socket.gethostname(), "pid": os.getpid()}
    added = worker.insert().values(id=number, host=host, processor=processor, **process)
    tx.run(added.values(state="alive", started_at=NOW, heartbeat_at=NOW))
    return number


def note_ready(tx: Transaction, worker_id: int, study: StudyKey, versions: Mapping[str, str]) -> None:
    """Record that a worker can run a study, and with what."""
    if is_current(tx, study):
        tx.run(
            environment.delete().where(
                environment.c.study_id == study.id, environment.c.worker_id == worker_id
            )
        )
        tx.run(environment.insert().values((study.id, worker_id, json.dumps(versions, sort_keys=True))))
        set_blocked(tx, study, None)


def leave(tx: Transaction, worker_id: int, state: str) -> None:
    tx.run(worker.update().where(worker.c.id == worker_id).values(state=state, task_id=None))


def peers(tx: Transaction) -> list[Peer]:
    present = cache(partial(is_alive, tx.backend))  # The workers of one process share a lock.
    rows = tx.run(_ALIVE).all()
    return [Peer(number, token, pid, beat, present(token, host)) for number, token, pid, beat, host in rows]


def expire(tx: Transaction, peer: Peer) -> int:
    """End a worker's claims, unless it has written a heartbeat since `peer` was read. Returns how many."""
    still_silent = has_state(worker, "alive") & (worker.c.heartbeat_at == peer.heartbeat_at)
    marked = tx.run(
        worker.update().where(worker.c.id == peer.id, still_silent).values(state="dead", task_id=None)
    )
    return task_states.release(tx, peer.id) if marked.rowcount else 0
