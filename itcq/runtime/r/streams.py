"""The states of R's generator, as pure functions of the identities in `seeds`. They can never change."""

import hashlib

from itcq.runtime.r.session import STATE_BYTES
from itcq.study.seeds import cell_identity, task_identity


def _state(identity: str) -> bytes:
    return hashlib.shake_128(identity.encode()).digest(STATE_BYTES)


def cell_state(seed: int, cell_key: str, *, pilot: bool) -> bytes:
    """That of a cell's `per_cell` step."""
    return _state(cell_identity(seed, cell_key, pilot=pilot))


def task_states(seed: int, cell_key: str, rep: int, methods: list[str], *, pilot: bool) -> list[bytes]:
    """That of `generate` or `run`, then one for each method, which depends on its name alone."""
    task = task_identity(seed, cell_key, rep, pilot=pilot)
    return [_state(task), *(_state(f"method|{task}|{method}") for method in methods)]
