"""The views that each study has over its wide tables, and the order of their columns."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Double, Select, Text, cast, func, null, select

from itcq.store import wide
from itcq.store.engine.transaction import Transaction
from itcq.store.tables import fingerprint, study, version
from itcq.study.rows import ESTIMAND_NAMES

# The physical columns behind each name, by their kind of value.
Columns = dict[str, dict[str, ColumnElement[Any]]]

_PREFIXES = ("results", "superseded", "provenance")


def view_suffix(name: str) -> str:
    """A study's name as it stands in its views' names: SQL reads unquoted ASCII as lower case."""
    return name.replace("-", "_").encode().lower().decode()


class Layout:
    """The columns of `results_<study>`, or with `retired` of `superseded_<study>`."""

    def __init__(self, tx: Transaction, study_id: int, *, retired: bool = False) -> None:
        self.name, edition = tx.run(select(study.c.name, study.c.edition).where(study.c.id == study_id)).one()
        factors, metrics = wide.Wide.load(tx, study_id, "factors"), wide.Wide.load(tx, study_id, "metrics")
        if retired:
            factors, metrics = factors.with_retired(), metrics.with_retired()
        self.rows = rows = metrics.table
        self.joined = rows.join(factors.table, factors.table.c.cell_id == rows.c.cell_id)
        self.factors, self.metrics = factors.columns, metrics.columns
        names = [name for name in ESTIMAND_NAMES if "str" in self.metrics.get(name, ()) and edition > 1]
        self.estimand = func.coalesce(*(self.metrics[n]["str"] for n in names), null()) if names else None
        self.metrics = {name: self.metrics[name] for name in (*names, *self.metrics)}

        self.columns: Columns = {}
        for name, by_kind in (
            *self._own(task_id="int").items(),
            *self.factors.items(),
            *self._own(rep="int", method="str").items(),
            *self.metrics.items(),
            *self._own(error="str", cpu_seconds="float", load_average="float").items(),
        ):
            while retired and name.lower() in map(str.lower, self.columns):  # The name is in use again.
                name = f"_{name}"
            self.columns[name] = by_kind

    def _own(self, **kinds: str) -> Columns:
        return {name: {kind: self.rows.c[name]} for name, kind in kinds.items()}


def create_views(tx: Transaction, study_id: int) -> None:
    """Make a study's views show the columns that there are now."""
    standing, superseded = Layout(tx, study_id), Layout(tx, study_id, retired=True)
    rows = standing.rows
    query = select().select_from(standing.joined)
    _create(tx, "results", standing.name, _merged(tx, standing.columns), query.where(wide.is_standing(rows)))
    columns = _merged(tx, superseded.columns) | {"code_hash": _code_hash(rows.c.version_id)}
    _create(tx, "superseded", standing.name, columns, query.where(rows.c.superseded_by.is_not(None)))
    create_provenance(tx, study_id)


def create_provenance(tx: Transaction, study_id: int) -> None:
    layout = Layout(tx, study_id)
    rows = layout.rows
    of_version = select(fingerprint.c.fingerprint).where(fingerprint.c.version_id == rows.c.version_id)
    columns = {
        "task_id": rows.c.task_id,
        "method": rows.c.method,
        "estimand": cast(null(), Text) if layout.estimand is None else layout.estimand,
        "fingerprint": func.coalesce(
            of_version.where(fingerprint.c.method == rows.c.method).scalar_subquery(),
            of_version.where(fingerprint.c.method.is_(None)).scalar_subquery(),
        ),
        "code_hash": _code_hash(rows.c.version_id),
        "method_seconds": rows.c.method_seconds,
    }
    _create(tx, "provenance", layout.name, columns, select().where(wide.is_standing(rows)))


def drop_views(tx: Transaction, name: str) -> None:
    for prefix in _PREFIXES:
        tx.backend.drop_view(tx.connection, _view_name(prefix, name))


def _merged(tx: Transaction, columns: Columns) -> dict[str, ColumnElement[Any]]:
    def merge(by_kind: Mapping[str, ColumnElement[Any]]) -> ColumnElement[Any]:
        if len(by_kind) > 1:
            return tx.backend.merge(list(by_kind.values()), has_text="str" in by_kind)
        return next(iter(by_kind.values()), cast(null(), Double))

    return {name: merge(by_kind) for name, by_kind in columns.items()}


def _code_hash(version_id: ColumnElement[Any]) -> ColumnElement[Any]:
    return select(version.c.code_hash).where(version.c.id == version_id).scalar_subquery()


def _create(
    tx: Transaction,
    prefix: str,
    name: str,
    columns: Mapping[str, ColumnElement[Any]],
    query: "Select[*tuple[Any, ...]]",
) -> None:
    # The user's names stay outside the query, where SQLAlchemy could take part of one for a parameter.
    text = tx.sql(query.add_columns(*columns.values()))
    tx.backend.replace_view(tx.connection, _view_name(prefix, name), list(columns), text)


def _view_name(prefix: str, name: str) -> str:
    return f"{prefix}_{view_suffix(name)}"
