"""A study's results for a notebook. Each function reads one snapshot, and works while workers run.

`db` is an SQLite file or a PostgreSQL URL. By default it is `ITCQ_DB`, or else `itcq.db`.
"""

# The imports stand inside the functions, so that a study with `from itcq import *` does not pay for them.

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from itcq.errors import ItcqError

if TYPE_CHECKING:
    import pandas as pd

    from itcq.store.database import Database
    from itcq.store.stored_study import StoredStudy

Location = str | os.PathLike[str] | None


def results(study: str, db: Location = None) -> pd.DataFrame:
    """The study's rows, exactly as its `decide` gets them."""
    from itcq.analysis.results import Results

    record = _read(study, db)
    return Results.of(record.results, record.factors)


def performance(study: str, db: Location = None) -> pd.DataFrame:
    """The report's performance table at full precision, with a row for each cell, method and estimand.

    A measure `x` has the columns `x`, `x_mcse` and `x_n`.
    """
    from itcq.analysis.analysis import measured

    analysis = measured(_read(study, db))
    if analysis.has_results and not analysis.performance:
        lack = "no row has both `estimate` and `truth`, or a `p_value`. itcq.results() has its metrics."
        raise ItcqError(f"{study} has no performance measures: {analysis.errors.get('performance', lack)}")
    return analysis.measures.infer_objects()


def task_data(task_id: int, db: Location = None) -> Any:
    """What the study's `generate` gives for this task, made again in a process of its own.

    R's data frames, factors, vectors and lists come as DataFrames, Categoricals, arrays and dicts.
    """
    import math
    import operator

    from itcq.daemon.task_data import regenerate
    from itcq.store.results import read_cell_data
    from itcq.store.samples import stored_task

    number = operator.index(task_id)
    if number < 1:
        raise ItcqError(f"There is no task {number}. The column `task_id` of the results lists them.")
    with _opened(db) as database:
        stored, task, cell_data = database.read(
            lambda tx: (*stored_task(tx, number), read_cell_data(tx, [number], math.inf))
        )
    return regenerate(stored.description, task, cell_data)


def _opened(db: Location) -> Database:
    from itcq.store.database import Database

    return Database(os.fspath(db or os.environ.get("ITCQ_DB") or "itcq.db"))


def _read(study: str, db: Location) -> StoredStudy:
    from itcq.store.stored_study import read_study

    with _opened(db) as database:
        return read_study(database, study)
