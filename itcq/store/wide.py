"""A study's two wide tables: one of factors with a row for each cell, and one of results.

A name has one physical column for each kind of value seen under it, so no value is ever converted:
a metric that is first a 64-bit integer and later a fraction keeps both exactly.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from types import NoneType
from typing import Any, Literal, Self

from sqlalchemy import ColumnElement, TableClause, column, select

from itcq import limits
from itcq.errors import StudyError
from itcq.store import tables
from itcq.store.engine.transaction import Transaction, without_nulls
from itcq.study.parts import Part
from itcq.study.rows import Row
from itcq.study.values import Value, check_names

Role = Literal["factors", "metrics"]
Field = tuple[str, str]  # A factor's or metric's name, and the name of a type.

MISSING = "NoneType"  # The kind of a field that has only ever been missing. It has no physical column.

_ALWAYS_FIT = 240  # So many metrics fit in a row of any database, whatever their values.

_RESULT_COLUMNS = {
    "task_id": "INTEGER NOT NULL",
    "ordinal": "INTEGER NOT NULL",  # The row's place among those that one call returned.
    "cell_id": "INTEGER NOT NULL",
    "rep": "INTEGER NOT NULL",
    "version_id": "INTEGER NOT NULL",
    "superseded_by": "INTEGER",
    "method": "TEXT",
    "error": "TEXT",
    "cpu_seconds": "DOUBLE PRECISION",  # Of the whole attempt.
    "load_average": "DOUBLE PRECISION",
    "method_seconds": "DOUBLE PRECISION",  # This and the next two are of the call that returned the row.
    "warnings": "TEXT",
    "reseeded": "SMALLINT",
}


@lru_cache(64)
def results_table(study_id: int) -> TableClause:
    """The table of results, without the columns of its metrics."""
    return tables.table(f"itcq_metrics_{study_id}", _RESULT_COLUMNS)


@lru_cache(64)
def factors_table(study_id: int) -> TableClause:
    return tables.table(f"itcq_factors_{study_id}", ["cell_id"])


def is_standing(results: TableClause) -> tables.Condition:
    return results.c.superseded_by.is_(None)


def fields_of(rows: Sequence[Row]) -> dict[Field, None]:
    """The fields in these rows, in the order first seen."""
    names, values = chain.from_iterable(rows), chain.from_iterable(map(dict.values, rows))
    pairs = dict.fromkeys(zip(names, map(type, values), strict=True))
    return dict.fromkeys((name, kind.__name__) for name, kind in pairs)


@dataclass
class Wide:
    study_id: int
    role: Role
    numbers: dict[Field, int]  # Field number 3 is stored in the column c3.
    retired: dict[Field, int]  # These are used only by superseded results.

    @classmethod
    def load(cls, tx: Transaction, study_id: int, role: Role) -> Self:
        wide = cls(study_id, role, {}, {})
        for row in tx.run(select(tables.column).where(wide._is_own).order_by(tables.column.c.number)):
            (wide.retired if row.retired else wide.numbers)[row.name, row.kind] = row.number
        return wide

    @property
    def _is_own(self) -> tables.Condition:
        return (tables.column.c.study_id == self.study_id) & (tables.column.c.role == self.role)

    @property
    def table(self) -> TableClause:
        return (results_table if self.role == "metrics" else factors_table)(self.study_id)

    def column(self, field: Field) -> ColumnElement[Any]:
        return column(f"{self.table.name}.c{self.numbers[field]}", is_literal=True)

    @property
    def columns(self) -> dict[str, dict[str, ColumnElement[Any]]]:
        """Each name's physical columns by kind. Metrics are sorted, so that no race decides their order."""
        columns: dict[str, dict[str, ColumnElement[Any]]] = {}
        for name, kind in self.numbers:
            by_kind = columns.setdefault(name, {})
            if kind != MISSING:
                by_kind[kind] = self.column((name, kind))
        return dict(sorted(columns.items())) if self.role == "metrics" else columns

    def with_retired(self) -> Self:
        return replace(self, numbers=self.numbers | self.retired, retired={})

    def keep_only(self, tx: Transaction, fields: Collection[Field]) -> None:
        """Retire every other field, which frees its name for another spelling or role."""
        known = self.with_retired().numbers
        kept = tables.among(tables.column.c.number, [known[field] for field in fields if field in known])
        tx.run(tables.column.update().where(self._is_own).values(retired=1))
        tx.run(tables.column.update().where(self._is_own, kept).values(retired=0))

    def lacks(self, fields: Iterable[Field]) -> list[Field]:
        names = {name for name, _ in self.numbers}
        return [
            (name, kind)
            for name, kind in fields
            if (name, kind) not in self.numbers and not (kind == MISSING and name in names)
        ]

    def check(self, fields: Iterable[Field], factors: Iterable[str]) -> None:
        """Refuse metrics that could not stand beside those already here."""
        together = [*self.numbers, *fields]
        names = dict.fromkeys(name for name, _ in together)
        check_names(names, "metric", factors)
        physical = {(name, kind) for name, kind in (*together, *self.retired) if kind != MISSING}
        if max(len(names), len(physical)) > limits.METRICS:
            raise StudyError(f"A study may have at most {limits.METRICS} metrics over all its tasks.")

    @property
    def may_overflow(self) -> bool:
        return len(self.numbers) > _ALWAYS_FIT

    def check_size(self, tx: Transaction, part: Part) -> None:
        """Refuse a part with a row that this database cannot hold. Its fields must have their columns."""
        fields = sorted(self.numbers, key=self.numbers.__getitem__)
        for row in (result.metrics for result in part.results):
            # This is lazy, so it costs nothing where a row has no limit.
            values = (row[name] for name, kind in fields if _has_value(row, name, kind))
            if not tx.backend.fits(values):
                raise StudyError(
                    f"These {len(row)} metrics do not fit in one row of PostgreSQL, which has 8 kB. "
                    "Return numbers in place of text, or join the texts into one metric."
                )

    def add(self, tx: Transaction, fields: Iterable[Field]) -> None:
        for field in self.lacks(fields):
            if field in self.retired:
                number = self.numbers[field] = self.retired.pop(field)
                this = self._is_own & (tables.column.c.number == number)
                tx.run(tables.column.update().where(this).values(retired=0))
            else:
                number = len(self.numbers) + len(self.retired) + 1
                tx.run(tables.column.insert().values((self.study_id, self.role, number, *field, 0)))
                self.add_columns(tx, {field: number})

    def add_columns(self, tx: Transaction, numbers: Mapping[Field, int]) -> None:
        types = {"bool": "SMALLINT", "int": "BIGINT", "float": tx.backend.float_type, "str": "TEXT"}
        for (_, kind), number in numbers.items():
            if kind != MISSING:
                tx.define(f"ALTER TABLE {self.table.name} ADD COLUMN c{number} {types[kind]}")
        self.numbers |= numbers

    def insert(
        self,
        tx: Transaction,
        columns: Sequence[str],
        heads: Sequence[tuple[Any, ...]],
        rows: Sequence[Mapping[str, Value]],
    ) -> None:
        """Add rows, each made of a head with values for `columns` and a mapping of named values."""
        # The work is done by column, which is several times quicker.
        stored = without_nulls(columns, heads)
        for name in dict.fromkeys(chain.from_iterable(rows)):
            given = [row.get(name) for row in rows]
            kinds = [kind for kind in dict.fromkeys(map(type, given)) if kind is not NoneType]
            for kind in kinds:
                own = given if len(kinds) == 1 else [each if type(each) is kind else None for each in given]
                if kind is bool:
                    own = [None if each is None else int(each) for each in own]
                stored[f"c{self.numbers[name, kind.__name__]}"] = own
        tx.insert(self.table, list(stored), zip(*stored.values(), strict=True))


def _has_value(row: Mapping[str, Value], name: str, kind: str) -> bool:
    return kind != MISSING and type(row.get(name)).__name__ == kind


def create_tables(tx: Transaction, study_id: int) -> None:
    columns = ", ".join(f"{name} {definition}" for name, definition in _RESULT_COLUMNS.items())
    tx.define(f"CREATE TABLE {factors_table(study_id).name} (cell_id INTEGER PRIMARY KEY)")
    tx.define(f"CREATE TABLE {results_table(study_id).name} ({columns})")
    create_key(tx, study_id)


def create_key(tx: Transaction, study_id: int) -> None:
    """Whatever else goes wrong, a method cannot give its rows twice for one task."""
    name = results_table(study_id).name
    tx.define(
        f"""CREATE UNIQUE INDEX {name}_task ON {name} (task_id, coalesce(method, ''), ordinal)
            WHERE superseded_by IS NULL"""
    )


def drop_tables(tx: Transaction, study_id: int) -> None:
    for table in (factors_table(study_id), results_table(study_id)):
        tx.define(f"DROP TABLE {table.name}")
