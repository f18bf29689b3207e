"""Whether a worker's process lives, told by a lock that the kernel drops when it dies.

Process ids would not do: they are reused, differ between containers, and outlive their zombies.
"""

import fcntl
import os
import socket
import uuid
from pathlib import Path

from itcq.store.engine.transaction import Backend


class Presence:
    """This process's lock."""

    def __init__(self, backend: Backend) -> None:
        self.token = uuid.uuid4().hex
        self._path = backend.locks / self.token
        self._is_needed, self._has_locks = backend.one_machine, True
        self._file = self._lock()

    def _lock(self) -> int:
        self._path.parent.mkdir(exist_ok=True)
        file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:
            if self._is_needed:
                raise
            # A cluster's home folder may have no locks. Without the file, others go by the heartbeat.
            self._path.unlink()
            self._has_locks = False
        return file

    def renew(self) -> None:
        """Lock a new file if someone has tidied ours away."""
        if self._has_locks and not self._path.exists() and self._path.parent.parent.exists():
            os.close(self._file)
            self._file = self._lock()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._file)


def is_alive(backend: Backend, token: str, host: str) -> bool | None:
    """Whether the process with this token lives, or None if it cannot be seen from here."""
    if not backend.one_machine and host != socket.gethostname():
        return None
    try:
        with lock_file(backend, token).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False if backend.one_machine else None
    except PermissionError:
        return None
    return False


def lock_file(backend: Backend, token: str) -> Path:
    return backend.locks / uuid.UUID(token).hex
