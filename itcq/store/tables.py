"""The tables that the files in itcq.schema create, where their columns are explained.

The columns have no types here, so that values pass to and from the driver unconverted.
"""

from collections.abc import Iterable
from typing import Any

import sqlalchemy
from sqlalchemy import ColumnElement, Integer, TableClause, bindparam, literal_column, select

Condition = ColumnElement[bool]


def table(name: str, columns: Iterable[str]) -> TableClause:
    return sqlalchemy.table(name, *map(sqlalchemy.column, columns))


def _own(name: str, columns: str) -> TableClause:
    return table(f"itcq_{name}", columns.split())


meta = _own("meta", "schema_version last_id")
study = _own(
    "study", "id name pilot source version_id last_task_id blocked findings stage checker_id replay edition"
)
version = _own(
    "version",
    """id study_id created_at code_hash design_hash itcq_version reason rerun rules_changed tasks_done changes
       about design effects extension outdated""",
)
file = _own("file", "version_id name hash content unused")
fingerprint = _own("fingerprint", "version_id method fingerprint")
cell = _own(
    "cell",
    """id study_id cell tasks done failed cpu_seconds wall_seconds registered_reps stopping expected_reps
       other_cpu_seconds other_wall_seconds""",
)
cell_data = _own("cell_data", "cell_id study_id size data error traceback")
task = _own(
    "task",
    """id study_id cell_id rep state attempts crashes worker_id version_id started_at wall_seconds cpu_seconds
       load_average error warnings data_hash generate_seconds""",
)
worker = _own(
    "worker", "id token supervisor_host host pid processor state started_at heartbeat_at load_average task_id"
)
environment = _own("environment", "study_id worker_id versions")
failure = _own(
    "failure", "study_id task_id attempt worker_id version_id failed_at method kind error traceback"
)
column = _own("column", "study_id role number name kind retired")
progress = table("progress", ["study", "pending", "running", "done", "failed"])

NOW = select(_own("clock", "now").c.now).scalar_subquery()


def has_state(rows: TableClause, state: str) -> Condition:
    """The state stands in the statement itself, since a parameter would not match a partial index."""
    return rows.c.state == literal_column(f"'{state}'")


def among(values: ColumnElement[Any], ids: Iterable[int]) -> Condition:
    """The ids stand in the statement itself, since both databases limit the number of parameters."""
    ids = sorted(set(ids))
    if ids and ids[-1] - ids[0] < len(ids):  # They have no gap, as those of a claim seldom do.
        return values.between(ids[0], ids[-1])
    return values.in_(bindparam(None, ids, Integer, expanding=True, literal_execute=True))
