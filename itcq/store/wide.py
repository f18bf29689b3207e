"""A study's two wide tables, of factors and of metrics, and the views over them.

A name has one physical column for each kind of value seen under it, so no value is ever converted:
a metric that is first a 64-bit integer and later a fraction keeps both exactly.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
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
    retired: dict[Field, int]  # used only by superseded results

    @classmethod
    def load(cls, tx: Transaction, study_id: int, role: Role) -> Self:
        found = tx.run(
            """SELECT name, kind, number, retired FROM itcq_column
               WHERE study_id = :id AND role = :role ORDER BY number""",
            id=study_id,
            role=role,
        )
        wide = cls(study_id, role, {}, {})
        for name, kind, number, retired in found:
            (wide.retired if retired else wide.numbers)[name, kind] = number
        return wide

    def with_retired(self) -> Self:
        return replace(self, numbers=self.numbers | self.retired, retired={})

    def keep_only(self, tx: Transaction, names: Collection[str]) -> None:
        """Retire every other name, which frees it for another spelling or role."""
        tx.many(
            "UPDATE itcq_column SET retired = ? WHERE study_id = ? AND role = ? AND number = ?",
            [
                (int(name not in names), self.study_id, self.role, number)
                for (name, _), number in self.with_retired().numbers.items()
            ],
        )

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
        physical = {field for field in (*together, *self.retired) if field[1] != _MISSING}
        if max(len(names), len(physical)) > limits.METRICS:
            raise StudyError(f"A study may have at most {limits.METRICS} metrics over all its tasks.")

    def add(self, tx: Transaction, fields: Iterable[Field]) -> None:
        for field in self.lacks(fields):
            key = {"id": self.study_id, "role": self.role}
            if field in self.retired:
                number = self.numbers[field] = self.retired.pop(field)
                where = "study_id = :id AND role = :role AND number = :number"
                tx.run(f"UPDATE itcq_column SET retired = 0 WHERE {where}", **key, number=number)
            else:
                number = len(self.numbers) + len(self.retired) + 1
                tx.many(
                    "INSERT INTO itcq_column VALUES (?, ?, ?, ?, ?, 0)", [(*key.values(), number, *field)]
                )
                self.add_columns(tx, {field: number})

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

    def select(factors: Wide, metrics: Wide) -> str:
        taken: set[str] = set()

        def shown(wide: Wide) -> Iterable[str]:
            for name, pairs in wide.columns.items():
                while name.lower() in taken:  # A retired name may be in use again.
                    name = f"_{name}"
                taken.add(name.lower())
                only = pairs[0][0] if pairs else "CAST(NULL AS DOUBLE PRECISION)"
                yield f"{tx.backend.merge(pairs) if len(pairs) > 1 else only} AS {quoted(name)}"

        columns = ["task_id", *shown(factors), "rep", "method", *shown(metrics)]
        return f"SELECT {', '.join(columns)}, error, cpu_seconds, load_average"

    tables = f"FROM {metrics.table} JOIN {factors.table} USING (cell_id)"
    code = f"(SELECT code_hash FROM itcq_version v WHERE v.id = {metrics.table}.version_id) AS code_hash"
    with_retired = select(factors.with_retired(), metrics.with_retired())
    _drop_views(tx, study)
    for prefix, query in (
        ("results", f"{select(factors, metrics)} {tables} WHERE superseded_by IS NULL"),
        ("superseded", f"{with_retired}, {code} {tables} WHERE superseded_by IS NOT NULL"),
    ):
        tx.verbatim(f"CREATE VIEW {quoted(f'{prefix}_{view_suffix(study)}')} AS {query}")
