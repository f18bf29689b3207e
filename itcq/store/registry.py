"""Registering and dropping studies, and recording their versions. Each needs an exclusive transaction."""

import os
from collections.abc import Iterable

from sqlalchemy import func, select

import itcq
from itcq.errors import CodeUnavailable, StudyError
from itcq.store import seeding, tables, views, wide
from itcq.store.engine.transaction import Transaction
from itcq.store.studies import Registration, is_current, registration, study_id, study_ids
from itcq.store.tables import NOW, cell, file, fingerprint, meta, study, version
from itcq.study.description import Description, is_file


def register(tx: Transaction, descriptions: Iterable[Description]) -> dict[str, str]:
    """Store and seed these studies. Says of each whether it was 'registered', 'replaced' or 'unchanged'.

    A study that differs from its registration is replaced if nothing rests on that, and refused otherwise.
    """
    outcomes: dict[str, str] = {}
    reps, seeds = {}, []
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
        number = _add_study(tx, description)
        reps[number] = _add_design(tx, number, description)
        seeds.append(description.design.seed)
        outcomes[name] = "replaced" if old else "registered"
    seeding.add_tasks(tx, reps, seeds)
    return outcomes


def drop(tx: Transaction, name: str) -> None:
    """Delete a study and all that it stored."""
    number = study_id(tx, name)
    views.drop_views(tx, name)
    wide.drop_tables(tx, number)
    for table in (file, fingerprint):
        tx.run(
            table.delete().where(
                table.c.version_id.in_(select(version.c.id).where(version.c.study_id == number))
            )
        )
    for table in (
        tables.task,
        cell,
        tables.cell_data,
        tables.failure,
        tables.environment,
        tables.column,
        version,
    ):
        tx.run(table.delete().where(table.c.study_id == number))
    tx.run(study.delete().where(study.c.id == number))


def add_version(tx: Transaction, number: int, description: Description, **amendment: object) -> int:
    """Make `description` the current version of the study with this id. `amendment` has further columns."""
    version_id = _new_id(tx)
    columns = {
        "id": version_id,
        "study_id": number,
        "created_at": NOW,
        "code_hash": description.code.hash,
        "design_hash": description.design_hash,
        "itcq_version": itcq.__version__,
        "rerun": 0,
        "rules_changed": 0,
        "tasks_done": _tasks_done(tx, number),
        "changes": "",
        "about": description.about.to_json(),
        "design": description.design_json,
    }
    tx.run(version.insert().values(columns | amendment))
    _add_files(tx, version_id, description, description.code.files)
    _add_fingerprints(tx, version_id, description)
    current = {
        "version_id": version_id,
        "edition": description.about.edition,
        "blocked": None,
        "findings": None,
    }
    tx.run(study.update().where(study.c.id == number).values(**current, checker_id=None))
    _point_at(tx, number, description)
    return version_id


def adopt(tx: Transaction, stored: Registration, now: Description) -> None:
    """Complete what itcq 0.1.0 recorded of a study with what this itcq sees in the same code."""
    own_fingerprints = select(fingerprint).where(fingerprint.c.version_id == stored.version_id)
    if not is_current(tx, stored.key) or tx.run(own_fingerprints).first():
        return  # Another command came first.
    was, files = stored.description.code.files, now.code.files
    tx.run(version.update().where(version.c.id == stored.version_id).values(about=now.about.to_json()))
    _add_files(tx, stored.version_id, now, files.keys() - was.keys())
    unread = (file.c.version_id == stored.version_id) & file.c.name.in_(was.keys() - files.keys())
    tx.run(file.update().where(unread).values(unused=1))
    for number in tx.values(
        select(version.c.id).where(version.c.study_id == stored.id, version.c.outdated == 0)
    ):
        _add_fingerprints(tx, number, now)


def _is_frozen(tx: Transaction, stored: Registration) -> bool:
    return not stored.description.pilot and _tasks_done(tx, stored.id) > 0


def _tasks_done(tx: Transaction, number: int) -> int:
    """The tasks that have, or once had, a result. The author may have seen any of those."""
    rows = wide.results_table(number)
    return int(tx.value(select(func.count(rows.c.task_id.distinct())).where(rows.c.error.is_(None))))


def _add_study(tx: Transaction, description: Description) -> int:
    name = description.name
    for other in study_ids(tx):
        if views.view_suffix(other) == views.view_suffix(name):
            raise StudyError(f"The studies {other!r} and {name!r} would share one SQL view. Rename one.")
    number = _new_id(tx)
    tx.run(study.insert().values(id=number, name=name, pilot=int(description.pilot), source="", version_id=0))
    wide.create_tables(tx, number)
    add_version(tx, number, description)
    return number


def _add_design(tx: Transaction, number: int, description: Description) -> dict[int, int]:
    """Store a new study's cells and queue their steps. Returns the reps to queue, by cell's id."""
    design = description.design
    ids = seeding.add_cells(tx, number, design)
    tx.update_each(cell, ["stopping"], [("open", ids[key]) for key in design.until])
    if description.about.has_per_cell:
        seeding.add_steps(tx, number, ids.values())
    views.create_views(tx, number)
    return {ids[key]: reps for key, reps in design.repeats.items()}


def _add_files(tx: Transaction, version_id: int, description: Description, names: Iterable[str]) -> None:
    files = description.code.files
    rows = [(version_id, name, files[name].hash, files[name].text) for name in names]
    tx.insert(file, ["version_id", "name", "hash", "content"], rows)


def _add_fingerprints(tx: Transaction, version_id: int, description: Description) -> None:
    if known := description.about.fingerprints:
        rows = [(version_id, method, known.of(method)) for method in (None, *known.methods)]
        tx.insert(fingerprint, fingerprint.c.keys(), rows)


def _new_id(tx: Transaction) -> int:
    tx.run(meta.update().values(last_id=meta.c.last_id + 1))
    return int(tx.value(select(meta.c.last_id)))


def _point_at(tx: Transaction, number: int, description: Description) -> None:
    folder, source = tx.backend.folder, description.source
    source = os.path.relpath(source, folder) if folder and is_file(source) else source
    tx.run(study.update().where(study.c.id == number, study.c.source != source).values(source=source))
