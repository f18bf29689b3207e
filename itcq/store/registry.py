"""Registering, amending and dropping studies, and requeueing their tasks. Each needs to write alone."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import itcq
from itcq.errors import CodeUnavailable, ItcqError, StudyError
from itcq.store import wide
from itcq.store.recording import REQUEUED
from itcq.store.seeding import seed
from itcq.store.studies import Registration, registration, study_id, study_ids
from itcq.store.transaction import NOW, Transaction
from itcq.study.description import Description, is_file
from itcq.study.values import storable


class Amended(NamedTuple):
    changes: list[str]
    queued: int  # tasks
    superseded: int  # rows
    rules_changed: bool


def register(tx: Transaction, descriptions: Iterable[Description]) -> dict[str, str]:
    """Store and seed these studies. Says of each whether it was 'registered', 'replaced' or 'unchanged'.

    A study that differs from its registration is replaced if nothing rests on that, and refused otherwise.
    """
    outcomes: dict[str, str] = {}
    designs = {}
    for description in sorted(descriptions, key=lambda description: description.name):
        name = description.name
        old = registration(tx, name) if name in study_ids(tx) else None
        changes = description.changes_from(old.description) if old else []
        if old and not changes:
            _point_at(tx, old.id, description)
            outcomes.setdefault(name, "unchanged")
            continue
        if name in outcomes:
            raise StudyError(f"Two different studies are named {name!r}. Rename one.")
        if old and _is_frozen(tx, old):
            raise CodeUnavailable(description.refusal(changes))
        if old:
            drop(tx, name)
        designs[_add_study(tx, description)] = description.design
        outcomes[name] = "replaced" if old else "registered"
    if designs:
        seed(tx, designs)
    return outcomes


def amend(tx: Transaction, name: str, description: Description, reason: str, *, rerun: bool) -> Amended:
    """Record a new version of a study, and queue what it adds.

    Results outside the new design are superseded, and with `rerun` all are.
    """
    old = registration(tx, name)
    if description.name != name:
        raise StudyError(f"{description.source} now defines {description.name!r}, not {name!r}.")
    changes = description.changes_from(old.description)
    if not changes and not rerun:
        raise ItcqError(f"{name} has not changed, so there is nothing to amend.")
    if description.design.seed != old.description.design.seed and not rerun:
        raise ItcqError(
            "A new seed changes every result. Add --rerun, which keeps the old ones as superseded."
        )
    rules_changed = (
        description.about.fingerprints != old.description.about.fingerprints
        and description.about.fingerprints.rules != old.description.about.fingerprints.rules
    )
    version = _add_version(
        tx, old.id, description, storable(reason), rerun, rules_changed, "\n".join(changes)
    )
    _point_at(tx, old.id, description)
    # Tasks in hand are running the old code, so their claims end here.
    ended = "<> 'pending'" if rerun else "= 'running'"
    requeued = f"UPDATE itcq_task SET {REQUEUED}, crashes = 0 WHERE study_id = :id AND state {ended}"
    tx.run(requeued, id=old.id)
    if rerun:
        wide.Wide.load(tx, old.id, "metrics").keep_only(tx, [])
    wide.Wide.load(tx, old.id, "factors").keep_only(tx, description.design.factors)
    superseded = _withdraw(tx, old.id, description, version, rerun)
    added = seed(tx, {old.id: description.design})
    return Amended(changes, description.design.tasks if rerun else added, superseded, rules_changed)


def retry(tx: Transaction, name: str) -> int:
    """Requeue a study's failed tasks, whose history stays in `failures`. Returns how many."""
    number = study_id(tx, name)
    failed = "study_id = :id AND state = 'failed'"
    tx.run(
        f"""DELETE FROM itcq_metrics_{number}
            WHERE superseded_by IS NULL AND task_id IN (SELECT id FROM itcq_task WHERE {failed})""",
        id=number,
    )
    count = tx.run(f"UPDATE itcq_task SET {REQUEUED}, crashes = 0 WHERE {failed}", id=number).rowcount
    if count:
        tx.run("UPDATE itcq_study SET blocked = NULL, findings = NULL WHERE id = :id", id=number)
        _recount(tx, number)
    return count


def drop(tx: Transaction, name: str) -> None:
    """Delete a study and all that it stored."""
    number = study_id(tx, name)
    wide.drop_tables(tx, number, name)
    tx.run(
        "DELETE FROM itcq_file WHERE version_id IN (SELECT id FROM itcq_version WHERE study_id = :id)",
        id=number,
    )
    for table in ("task", "cell", "failure", "environment", "column", "version"):
        tx.run(f"DELETE FROM itcq_{table} WHERE study_id = :id", id=number)
    tx.run("DELETE FROM itcq_study WHERE id = :id", id=number)


def _is_frozen(tx: Transaction, study: Registration) -> bool:
    """Whether a registered study has, or once had, a result."""
    return not study.description.pilot and bool(
        tx.value(
            """SELECT EXISTS (SELECT 1 FROM itcq_cell WHERE study_id = :id AND done > 0)
                   OR EXISTS (SELECT 1 FROM itcq_version WHERE study_id = :id AND tasks_done > 0)""",
            id=study.id,
        )
    )


def _add_study(tx: Transaction, description: Description) -> int:
    for other in study_ids(tx):
        if wide.view_suffix(other) == wide.view_suffix(description.name):
            raise StudyError(
                f"The studies {other!r} and {description.name!r} would share one SQL view. Rename one."
            )
    number = _new_id(tx)
    tx.run(
        "INSERT INTO itcq_study (id, name, pilot, source, version_id) VALUES (:id, :name, :pilot, '', 0)",
        id=number,
        name=description.name,
        pilot=int(description.pilot),
    )
    _point_at(tx, number, description)
    _add_version(tx, number, description, None, False, False, "")
    wide.create_tables(tx, number)
    return number


def _add_version(
    tx: Transaction,
    study: int,
    description: Description,
    reason: str | None,
    rerun: bool,
    rules_changed: bool,
    changes: str,
) -> int:
    number = _new_id(tx)
    done = tx.value("SELECT coalesce(sum(done), 0) FROM itcq_cell WHERE study_id = :id", id=study)
    hashes = (description.code.hash, description.design_hash, itcq.__version__)
    amendment = (reason, int(rerun), int(rules_changed), done, changes)
    row = (number, study, *hashes, *amendment, description.about.to_json(), description.design_json)
    tx.many(f"INSERT INTO itcq_version VALUES (?, ?, {NOW}{', ?' * (len(row) - 2)})", [row])
    files = [(number, name, *file) for name, file in description.code.files.items()]
    tx.many("INSERT INTO itcq_file VALUES (?, ?, ?, ?)", files)
    tx.run(
        "UPDATE itcq_study SET version_id = :version, blocked = NULL, findings = NULL WHERE id = :id",
        version=number,
        id=study,
    )
    return number


def _new_id(tx: Transaction) -> int:
    return int(tx.value("UPDATE itcq_meta SET last_id = last_id + 1 RETURNING last_id"))


def _point_at(tx: Transaction, study: int, description: Description) -> None:
    folder, source = tx.backend.folder, description.source
    source = os.path.relpath(source, folder) if folder and is_file(source) else source
    tx.run(
        "UPDATE itcq_study SET source = :source WHERE id = :id AND source <> :source", source=source, id=study
    )


def _withdraw(tx: Transaction, study: int, description: Description, version: int, rerun: bool) -> int:
    """Delete the tasks that the design no longer has, and supersede results. Returns how many rows."""
    cells = tx.run("SELECT id, cell FROM itcq_cell WHERE study_id = :id", id=study).all()
    # `tasks` holds each cell's new number of reps until the recount.
    repeats = [(description.design.repeats.get(key, 0), number) for number, key in cells]
    tx.many("UPDATE itcq_cell SET tasks = ? WHERE id = ?", repeats)
    outside = "rep > (SELECT tasks FROM itcq_cell WHERE itcq_cell.id = cell_id)"
    tx.run(f"DELETE FROM itcq_task WHERE study_id = :id AND {outside}", id=study)
    superseded = tx.run(
        f"""UPDATE itcq_metrics_{study} SET superseded_by = :version
            WHERE superseded_by IS NULL AND {"TRUE" if rerun else outside}""",
        version=version,
    ).rowcount
    _recount(tx, study)
    return superseded


def _recount(tx: Transaction, study: int) -> None:
    counts = tx.run(
        """SELECT count(*), count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state = 'failed'),
                  coalesce(sum(cpu_seconds), 0), coalesce(sum(wall_seconds), 0), cell_id
           FROM itcq_task WHERE study_id = :id GROUP BY cell_id""",
        id=study,
    ).all()
    update = "UPDATE itcq_cell SET tasks = ?, done = ?, failed = ?, cpu_seconds = ?, wall_seconds = ? WHERE"
    tx.many(f"{update} study_id = ?", [(0, 0, 0, 0, 0, study)])
    tx.many(f"{update} id = ?", map(tuple, counts))
