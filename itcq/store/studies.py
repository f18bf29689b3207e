"""Finding the studies that a database holds."""

from dataclasses import dataclass
from os.path import normpath

from itcq.errors import ItcqError
from itcq.store.transaction import Transaction
from itcq.study.code import Code, File
from itcq.study.description import About, Description, is_file
from itcq.study.study import PILOT_SUFFIX


@dataclass(frozen=True)
class Registration:
    """A stored study, in its current version."""

    id: int
    version_id: int
    description: Description

    @property
    def name(self) -> str:
        return self.description.name


def study_ids(tx: Transaction) -> dict[str, int]:
    """Every study's id by its name, oldest first."""
    return tx.pairs("SELECT name, id FROM itcq_study ORDER BY id")


def study_id(tx: Transaction, name: str) -> int:
    known = study_ids(tx)
    if name not in known:
        hint = f" Its pilot is {name + PILOT_SUFFIX}." if name + PILOT_SUFFIX in known else ""
        held = ", ".join(known) or "no study"
        raise ItcqError(f"There is no study {name!r} in {tx.backend.label}, which holds {held}.{hint}")
    return known[name]


def registration(tx: Transaction, name: str) -> Registration:
    row = tx.run(
        """SELECT s.id, s.version_id, pilot, source, design, design_hash, about
           FROM itcq_study s JOIN itcq_version v ON v.id = s.version_id WHERE s.id = :id""",
        id=study_id(tx, name),
    ).one()
    source = _absolute(tx, row.source)
    code = stored_code(tx, row.version_id)
    description = Description(
        name, bool(row.pilot), source, row.design, row.design_hash, code, About.from_json(row.about)
    )
    return Registration(row.id, row.version_id, description.located())


def sources(tx: Transaction) -> dict[str, str]:
    """Every study's built-in name or absolute path by its name, oldest first."""
    rows = tx.run("SELECT name, source FROM itcq_study ORDER BY id")
    return {name: _absolute(tx, source) for name, source in rows}


def study_files(tx: Transaction) -> list[str]:
    """The absolute path of each file of each user's study."""
    rows = tx.run("SELECT source, f.name FROM itcq_study JOIN itcq_file f USING (version_id)")
    return [normpath(f"{_absolute(tx, source)}/../{name}") for source, name in rows if is_file(source)]


def _absolute(tx: Transaction, source: str) -> str:
    return normpath(tx.backend.folder / source) if tx.backend.folder and is_file(source) else source


def stored_code(tx: Transaction, version_id: int) -> Code:
    files = tx.run("SELECT name, hash, content FROM itcq_file WHERE version_id = :id", id=version_id)
    return Code({name: File(digest, text) for name, digest, text in sorted(files)})
