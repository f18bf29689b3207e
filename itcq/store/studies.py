"""Finding the studies that a database holds."""

from dataclasses import dataclass
from os.path import normpath
from typing import NamedTuple

from sqlalchemy import select

from itcq.errors import ItcqError
from itcq.store.engine.transaction import Transaction
from itcq.store.tables import file, fingerprint, study, version
from itcq.study.code import Code, File
from itcq.study.description import About, Description, is_file
from itcq.study.design import PILOT_SUFFIX
from itcq.study.until import Extension


class StudyKey(NamedTuple):
    """One version of one study."""

    id: int
    name: str
    version_id: int


@dataclass(frozen=True)
class Registration:
    """A stored study, in its current version."""

    id: int
    version_id: int
    description: Description

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def key(self) -> StudyKey:
        return StudyKey(self.id, self.name, self.version_id)


def study_ids(tx: Transaction) -> dict[str, int]:
    """Every study's id by its name, oldest first."""
    return tx.pairs(select(study.c.name, study.c.id).order_by(study.c.id))


def study_id(tx: Transaction, name: str) -> int:
    known = study_ids(tx)
    if name not in known:
        hint = f" Its pilot is {name + PILOT_SUFFIX}." if name + PILOT_SUFFIX in known else ""
        held = ", ".join(known) or "no study"
        raise ItcqError(f"There is no study {name!r} in {tx.backend.label}, which holds {held}.{hint}")
    return known[name]


def registration(tx: Transaction, name: str) -> Registration:
    query = select(study, version.c.design, version.c.design_hash, version.c.about)
    row = tx.run(query.where(study.c.id == study_id(tx, name), version.c.id == study.c.version_id)).one()
    source, code = _absolute(tx, row.source), stored_code(tx, row.version_id)
    about = About.from_json(row.about)
    description = Description(name, bool(row.pilot), source, row.design, row.design_hash, code, about)
    return Registration(row.id, row.version_id, description.located())


def is_current(tx: Transaction, key: StudyKey) -> bool:
    """Whether the study is still there, and has not been amended since."""
    return bool(tx.value(select(study.c.version_id).where(study.c.id == key.id)) == key.version_id)


def without_fingerprints(tx: Transaction) -> list[str]:
    """The names of the studies that itcq 0.1.0 stored, and no later itcq has loaded."""
    has_some = select(fingerprint).where(fingerprint.c.version_id == study.c.version_id).exists()
    return tx.values(select(study.c.name).where(~has_some).order_by(study.c.id))


def extensions(tx: Transaction, number: int) -> list[Extension]:
    """Those of the study with this id, oldest first."""
    query = select(version.c.extension).where(version.c.study_id == number, version.c.extension.is_not(None))
    return [Extension.from_json(text) for text in tx.values(query.order_by(version.c.id))]


def sources(tx: Transaction) -> dict[str, str]:
    """Every study's built-in name or absolute path by its name, oldest first."""
    rows = tx.run(select(study.c.name, study.c.source).order_by(study.c.id))
    return {name: _absolute(tx, source) for name, source in rows}


def study_files(tx: Transaction) -> list[str]:
    """The absolute path of each file of each user's study."""
    rows = tx.run(select(study.c.source, file.c.name).where(file.c.version_id == study.c.version_id))
    return [normpath(f"{_absolute(tx, source)}/../{name}") for source, name in rows if is_file(source)]


def stored_code(tx: Transaction, version_id: int) -> Code:
    used = (file.c.version_id == version_id) & (file.c.unused == 0)
    files = tx.run(select(file.c.name, file.c.hash, file.c.content).where(used))
    return Code({name: File(digest, text) for name, digest, text in sorted(files)})


def _absolute(tx: Transaction, source: str) -> str:
    return normpath(tx.backend.folder / source) if tx.backend.folder and is_file(source) else source
