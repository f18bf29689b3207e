"""A study's two wide tables, of factors and of metrics, and the views over them.

A name has one physical column for each kind of value seen under it, so no value is ever converted:
a metric that is first a 64-bit integer and later a fraction keeps both exactly.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from itcq import limits
from itcq.errors import StudyError
from itcq.store.transaction import Transaction, quoted
from itcq.study.values import Value, check_names

Role = Literal["factors", "metrics"]
Field = tuple[str, str]  # a name, and the name of a type

_MISSING = "NoneType"
_RESULT_COLUMNS = """
    task_id INTEGER NOT NULL, ordinal INTEGER NOT NULL, cell_id INTEGER NOT NULL, rep INTEGER NOT NULL,
    version_id INTEGER NOT NULL, superseded_by INTEGER, method TEXT, error TEXT,
    cpu_seconds DOUBLE PRECISION, load_average DOUBLE PRECISION"""


def fields_of(rows: Iterable[Mapping[str, Value]]) -> dict[Field, None]:
    """The fields in these rows, in the order first seen."""
    shapes = dict.fromkeys([(tuple(row), tuple(map(type, row.values()))) for row in rows])
    pairs = dict.fromkeys(pair for shape in shapes for pair in zip(*shape, strict=True))
    return dict.fromkeys((name, kind.__name__) for name, kind in pairs)


@dataclass
class Wide:
    study_id: int
    role: Role
    numbers: dict[Field, int]

    @classmethod
    def load(cls, tx: Transaction, study_id: int, role: Role) -> Self:
        found = tx.run(
            "SELECT name, kind, number FROM itcq_column WHERE study_id = :id AND role = :role ORDER BY number",
            id=study_id,
            role=role,
        )
        return cls(study_id, role, {(name, kind): number for name, kind, number in found})

    @property
    def table(self) -> str:
        return f"itcq_{self.role}_{self.study_id}"

    @property
    def columns(self) -> dict[str, list[tuple[str, str]]]:
        """Each name's (column, kind) pairs. Metrics are sorted, so that no race decides their order."""
        columns: dict[str, list[tuple[str, str]]] = {}
        for (name, kind), number in self.numbers.items():
            pairs = columns.setdefault(name, [])
            if kind != _MISSING:
                pairs.append((f"{self.table}.c{number}", kind))
        return dict(sorted(columns.items())) if self.role == "metrics" else columns

    def lacks(self, fields: Iterable[Field]) -> list[Field]:
        names = {name for name, _ in self.numbers}
        return [f for f in fields if f not in self.numbers and not (f[1] == _MISSING and f[0] in names)]

    def check(self, fields: Iterable[Field], factors: Iterable[str]) -> None:
        """Refuse metrics that could not stand beside those already here."""
        together = [*self.numbers, *fields]
        names = dict.fromkeys(name for name, _ in together)
        check_names(names, "metric", factors)
        if max(len(names), len({field for field in together if field[1] != _MISSING})) > limits.METRICS:
            raise StudyError(f"A study may have at most {limits.METRICS} metrics over all its tasks.")

    def add(self, tx: Transaction, fields: Iterable[Field]) -> None:
        new = {field: number for number, field in enumerate(self.lacks(fields), len(self.numbers) + 1)}
        rows = [(self.study_id, self.role, number, *field) for field, number in new.items()]
        tx.many("INSERT INTO itcq_column VALUES (?, ?, ?, ?, ?)", rows)
        self.add_columns(tx, new)

    def add_columns(self, tx: Transaction, numbers: Mapping[Field, int]) -> None:
        types = {"bool": "SMALLINT", "int": "BIGINT", "float": tx.backend.float_type, "str": "TEXT"}
        for (_, kind), number in numbers.items():
            if kind != _MISSING:
                tx.verbatim(f"ALTER TABLE {self.table} ADD COLUMN c{number} {types[kind]}")
        self.numbers |= numbers

    def insert(
        self,
        tx: Transaction,
        columns: Sequence[str],
        heads: Sequence[tuple[Any, ...]],
        rows: Sequence[Mapping[str, Value]],
    ) -> None:
        """Add rows, each made of a head with values for `columns` and a mapping of named values."""
        fields = [field for field in fields_of(rows) if field[1] != _MISSING]
        names = [name for name, _ in fields]
        values: list[list[Value]] = [list(map(row.get, names)) for row in rows]
        for place, (name, kind) in enumerate(fields):
            if kind == "bool" or names.count(name) > 1:
                for row in values:
                    value = row[place] if type(row[place]).__name__ == kind else None
                    row[place] = int(value) if isinstance(value, bool) else value
        physical = [*columns, *(f"c{self.numbers[field]}" for field in fields)]
        tx.insert(self.table, physical, [(*head, *row) for head, row in zip(heads, values, strict=True)])


def create_tables(tx: Transaction, study_id: int) -> None:
    metrics = f"itcq_metrics_{study_id}"
    tx.verbatim(f"CREATE TABLE itcq_factors_{study_id} (cell_id INTEGER PRIMARY KEY)")
    tx.verbatim(f"CREATE TABLE {metrics} ({_RESULT_COLUMNS})")
    # Whatever else goes wrong, a task cannot have two results.
    tx.verbatim(
        f"CREATE UNIQUE INDEX {metrics}_task ON {metrics} (task_id, ordinal) WHERE superseded_by IS NULL"
    )


def drop_tables(tx: Transaction, study_id: int, study: str) -> None:
    _drop_views(tx, study)
    for role in ("factors", "metrics"):
        tx.verbatim(f"DROP TABLE itcq_{role}_{study_id}")


def view_suffix(study: str) -> str:
    """A study's name as it stands in its views' names: SQL reads unquoted ASCII as lower case."""
    return study.replace("-", "_").encode().lower().decode()


def _drop_views(tx: Transaction, study: str) -> None:
    for prefix in ("results", "superseded"):
        tx.verbatim(f"DROP VIEW IF EXISTS {quoted(f'{prefix}_{view_suffix(study)}')}")


def create_views(tx: Transaction, study_id: int) -> None:
    """Make `results_<study>` and `superseded_<study>` show the columns that there are now."""
    study = tx.value("SELECT name FROM itcq_study WHERE id = :id", id=study_id)
    factors, metrics = Wide.load(tx, study_id, "factors"), Wide.load(tx, study_id, "metrics")

    def shown(wide: Wide) -> Iterable[str]:
        for name, pairs in wide.columns.items():
            only = pairs[0][0] if pairs else "CAST(NULL AS DOUBLE PRECISION)"
            yield f"{tx.backend.merge(pairs) if len(pairs) > 1 else only} AS {quoted(name)}"

    columns = ["task_id", *shown(factors), "rep", "method", *shown(metrics)]
    select = f"SELECT {', '.join(columns)}, error, cpu_seconds, load_average"
    tables = f"FROM {metrics.table} JOIN {factors.table} USING (cell_id)"
    code = f"(SELECT code_hash FROM itcq_version v WHERE v.id = {metrics.table}.version_id) AS code_hash"
    _drop_views(tx, study)
    for prefix, query in (
        ("results", f"{select} {tables} WHERE superseded_by IS NULL"),
        ("superseded", f"{select}, {code} {tables} WHERE superseded_by IS NOT NULL"),
    ):
        tx.verbatim(f"CREATE VIEW {quoted(f'{prefix}_{view_suffix(study)}')} AS {query}")
