"""How far each study has got as a whole, and the moves between its stages.

working  -> checking    when work resumes on it, or its last task has ended
checking -> working     when the replay check passes and tasks are left; with none, -> finished
checking -> halted      when the check fails; the next `itcq work` checks again
finished -> working     when more tasks are queued
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Update, case, select

from itcq.store.engine.transaction import Transaction
from itcq.store.studies import StudyKey
from itcq.store.tables import Condition, among, cell, environment, has_state, study, task, worker
from itcq.store.wide import is_standing, results_table
from itcq.study.replay import Replay

_PENDING = select(task.c.id).where(
    has_state(task, "pending"), task.c.study_id.between(study.c.id, study.c.id)
)
_HAS_PENDING = _PENDING.order_by(task.c.study_id, task.c.id).limit(1).scalar_subquery().is_not(None)
_IS_RUNNING = study.c.id.in_(select(task.c.study_id).where(has_state(task, "running")))
_HAS_CHECKER = select(worker).where(worker.c.id == study.c.checker_id, has_state(worker, "alive")).exists()
_HAS_DONE = select(cell).where(cell.c.study_id == study.c.id, cell.c.done > 0).exists()
_HAS_OPEN_CELL = select(cell).where(cell.c.study_id == study.c.id, cell.c.stopping == "open").exists()
_HAS_WORK = _HAS_PENDING | _IS_RUNNING | _HAS_OPEN_CELL
_UNFINISHED = (
    select(study.c.id, study.c.name, study.c.version_id)
    .add_columns(study.c.stage, _HAS_PENDING, _IS_RUNNING, _HAS_CHECKER, study.c.blocked)
    .where(study.c.stage != "finished")
    .order_by(study.c.id)
)


class Backlog(NamedTuple):
    stage: str
    has_pending: bool
    has_running: bool
    has_checker: bool
    blocked: str | None


def unfinished(tx: Transaction) -> dict[StudyKey, Backlog]:
    return {
        StudyKey(number, name, version_id): Backlog(
            stage, bool(pending), bool(running), bool(checker), blocked
        )
        for number, name, version_id, stage, pending, running, checker, blocked in tx.run(_UNFINISHED)
    }


def has_work(tx: Transaction, study_id: int) -> bool:
    """Whether tasks are pending or running, or may still be added."""
    return bool(tx.value(select(_HAS_WORK).where(study.c.id == study_id)))


def has_open_cells(tx: Transaction, study_id: int) -> bool:
    """Whether a stopping rule may still add reps."""
    return bool(tx.value(select(_HAS_OPEN_CELL).where(study.c.id == study_id)))


def has_results(tx: Transaction, study_id: int) -> bool:
    """Whether any successful result stands."""
    rows = results_table(study_id)
    return bool(tx.value(select(select(rows).where(is_standing(rows), rows.c.error.is_(None)).exists())))


def set_blocked(tx: Transaction, key: StudyKey, reason: str | None) -> None:
    tx.run(_update(key).where(study.c.stage != "halted").values(blocked=reason))


def reopen(tx: Transaction, study_id: int) -> None:
    """Let workers take up a study again, if anything is left to do. A halted one stays halted."""
    tx.run(
        study.update()
        .where(study.c.id == study_id, study.c.stage == "finished", _HAS_WORK)
        .values(stage="working")
    )


def check_on_resuming(tx: Transaction, names: Collection[str], live_workers: Collection[int]) -> None:
    """Ask for a replay check of each study that is halted, or is half run and has no worker now."""
    named = study.update().where(study.c.name.in_(names))
    in_hand = study.c.id.in_(
        select(environment.c.study_id).where(among(environment.c.worker_id, live_workers))
    )
    resumes = (study.c.stage == "working") & _HAS_DONE & _HAS_WORK & ~in_hand
    tx.run(named.where(resumes | (study.c.stage == "halted")).values(stage="checking", checker_id=None))


def check_at_end(tx: Transaction, key: StudyKey) -> None:
    """Ask for the last replay check, if nothing else is left to do and there is anything to replay."""
    ended = (study.c.stage == "working") & ~_HAS_WORK
    stage = case((_HAS_DONE, "checking"), else_="finished")
    tx.run(_update(key).where(ended).values(stage=stage, checker_id=None))


def claim_check(tx: Transaction, key: StudyKey, worker_id: int) -> bool:
    """Whether this worker is the one to make the study's replay check."""
    wanted = (study.c.stage == "checking") & ~_HAS_CHECKER
    return bool(tx.run(_update(key).where(wanted).values(checker_id=worker_id)).rowcount)


def release_check(tx: Transaction, key: StudyKey, worker_id: int) -> None:
    tx.run(_update(key).where(study.c.checker_id == worker_id).values(checker_id=None))


def end_check(tx: Transaction, key: StudyKey, worker_id: int, replay: Replay | None) -> None:
    """Store the outcome of a check, which is None if there was nothing to replay."""
    if tx.value(select(study.c.checker_id).where(_is(key), study.c.stage == "checking")) == worker_id:
        set_replay(tx, key, replay or last_replay(tx, key.id))


def set_replay(tx: Transaction, key: StudyKey, replay: Replay | None) -> None:
    refusal = replay and replay.refusal(key.name)
    stage = "halted" if refusal else "finished"
    tx.run(
        _update(key).values(stage=stage, checker_id=None, blocked=refusal, replay=replay and replay.to_json())
    )
    reopen(tx, key.id)


def last_replay(tx: Transaction, study_id: int) -> Replay | None:
    text = tx.value(select(study.c.replay).where(study.c.id == study_id))
    return Replay.from_json(text) if text else None


def _is(key: StudyKey) -> Condition:
    return (study.c.id == key.id) & (study.c.version_id == key.version_id)


def _update(key: StudyKey) -> Update:
    return study.update().where(_is(key))
