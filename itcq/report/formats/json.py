"""The report as strict JSON, at full precision. Missing is null, and infinite is "Inf" or "-Inf"."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from itcq.analysis.analysis import Analysis
from itcq.report.notices import notices
from itcq.report.overview import overview_tables
from itcq.report.provenance import provenance
from itcq.study.findings import Table


def strict(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, float):
        if math.isinf(value):
            return "Inf" if value > 0 else "-Inf"
        return None if math.isnan(value) else value
    if isinstance(value, str | int):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [strict(item) for item in value]
    return value.isoformat() if isinstance(value, date) else str(value)


def study_json(analysis: Analysis) -> dict[str, Any]:
    record, stored, registered = analysis.record, analysis.stored, analysis.as_registered
    tables = dict(_named(analysis))
    head = {
        "name": analysis.name,
        **_verdicts(analysis),
        "as_registered": _verdicts(registered) if registered else None,
        "notices": [notice._asdict() for notice in notices(analysis)],
        "findings_stored": {name: stored[name] for name in ("stored_at", "code_hash", "tasks")}
        if stored
        else None,
        "code_unavailable": analysis.unavailable or None,
        "errors": analysis.errors,
        "projection": analysis.projection,
        "protocol": analysis.about.protocol,
        "claims": analysis.about.claims,
        "stopping": record.stopping,
        "capped": [cell.values for cell in record.cells if cell.capped],
        "replay": record.replay,
        "departures": analysis.about.departures,
        "amendments": record.versions[1:],
        "warnings": [{"text": text, "tasks": tasks} for text, tasks in record.warnings.items()],
        "provenance": provenance(record),
        "captions": {name: table.caption for name, table in tables.items()},
    }
    return {**strict(head), "tables": {name: _records(table.frame) for name, table in tables.items()}}


def _verdicts(analysis: Analysis) -> dict[str, Any]:
    return {"status": analysis.status, "tasks": analysis.record.tasks, "findings": analysis.findings}


def _named(analysis: Analysis) -> Iterator[tuple[str, Table]]:
    """Every table under its id. Where two share one, the study's own keeps it."""
    performance = analysis.performance.tables if analysis.performance else []
    taken = set()
    general = (*performance, analysis.metrics, analysis.failures, analysis.reps_needed, analysis.forecasts)
    for table in (*analysis.tables, *general, *overview_tables(analysis.overview)):
        if table is not None:
            name = table.id
            while name in taken:
                name += "_"
            taken.add(name)
            yield name, table


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    def values(column: pd.Series) -> list[Any]:
        array = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(object)
        ready = array.dtype.kind in "biuf" and np.isfinite(array).all()
        return list(array.tolist() if ready else map(strict, column.tolist()))

    names = list(frame.columns)
    return [
        dict(zip(names, row, strict=True)) for row in zip(*(values(frame[n]) for n in names), strict=True)
    ]


def render_json(studies: Sequence[dict[str, Any]]) -> str:
    return json.dumps({"studies": studies}, allow_nan=False) + "\n"
