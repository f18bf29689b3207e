"""Watching the other workers, and freeing the tasks of those that are gone."""

import logging
from contextlib import suppress
from functools import partial

from itcq.daemon.tree import is_stopped
from itcq.store.database import Database
from itcq.store.engine.presence import lock_file
from itcq.store.workers import Peer, expire, peers

_STEP = 2.0  # seconds: the most silence that one look can add
_SUSPENDED = 3.0  # seconds of silence after which a stopped process's tasks may be taken

log = logging.getLogger("itcq")


class PeerMonitor:
    def __init__(self, db: Database, token: str, lease: float) -> None:
        self._db, self._token, self._lease = db, token, lease
        self._silence: dict[tuple[int, float], float] = {}  # by worker and its last heartbeat
        self._clock = 0.0

    def look(self, clock: float, *, idle: bool) -> None:
        """`clock` is the database's time at this process's last heartbeat.

        Another worker's silence counts only as that time advances, and by small steps. A held lock, a
        sleeping laptop or a stopped server that delays this process's heartbeat delays the others' too.
        """
        passed = min(max(clock - self._clock, 0), _STEP) if self._clock else 0
        self._clock = clock
        others = [peer for peer in self._db.read(peers) if peer.token != self._token]
        beats = [(peer.id, peer.heartbeat_at) for peer in others]
        self._silence = {beat: self._silence.get(beat, -passed) + passed for beat in beats}
        for peer, silence in zip(others, self._silence.values(), strict=True):
            if why := self._why_lost(peer, silence, idle):
                freed = self._db.write(partial(expire, peer=peer), exclusive=False)
                if freed:
                    log.warning("Worker %d %s; its %d task(s) are pending again.", peer.id, why, freed)
        for token in {peer.token for peer in others if peer.present is False}:
            with suppress(OSError):
                lock_file(self._db.backend, token).unlink()

    def _why_lost(self, peer: Peer, silence: float, idle: bool) -> str | None:
        if peer.present is False:
            return "has died"
        # A worker that holds its lock is alive, and may only be starved. It keeps its tasks while
        # this process has others to run.
        if peer.present and not idle:
            return None
        if silence > self._lease:
            return f"has been silent for {silence:.0f} s"
        if peer.present and silence > _SUSPENDED and is_stopped(peer.pid):
            return "is suspended"
        return None
