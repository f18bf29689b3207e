"""What a pilot says about the full study: its CPU time, and the reps that a target MCSE needs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
import pandas as pd

from itcq.analysis.groups import Groups, Summary
from itcq.analysis.performance import Performance
from itcq.analysis.rows import Indices
from itcq.analysis.verdicts import JudgedFinding
from itcq.store.stored_study import StoredStudy
from itcq.study.design import Design
from itcq.study.findings import Table
from itcq.study.selection import Selector

TARGET_MCSE = 0.01


@dataclass(frozen=True)
class Projection:
    """`cpu_seconds` is NaN until a task is done. `cells_measured` of the `cells` had one.

    Under a stopping rule `tasks` is an estimate, which lies from `least_tasks` to `most_tasks`.
    """

    tasks: int
    cells: int
    cells_measured: int
    cpu_seconds: float
    target_mcse: float
    least_tasks: int
    most_tasks: int


def project(record: StoredStudy, planned: Design, reps: Mapping[str, int], target_mcse: float) -> Projection:
    """Each planned cell costs what it did in the pilot, or else what the pilot's most similar cells did."""
    measured = [cell for cell in record.cells if cell.done]
    place = {cell.key: number for number, cell in enumerate(measured)}
    per_task = np.array([cell.cpu_seconds / (cell.done + cell.failed) for cell in measured])
    per_cell = np.array([cell.per_cell_seconds for cell in measured])
    selector = Selector(cell.values for cell in measured)
    having = cache(lambda name, level: np.fromiter(selector.cells({name: level}), np.intp))

    def most_similar(key: str) -> Indices:
        shared = np.zeros(len(measured))
        for name, level in planned.cells[key].items():
            shared[having(name, level)] += 1
        return np.flatnonzero(shared == shared.max())

    def cost(key: str) -> float:
        like = [place[key]] if key in place else most_similar(key)
        return float(per_cell[like].mean() + reps[key] * per_task[like].mean())

    return Projection(
        tasks=sum(reps.values()),
        cells=len(planned.cells),
        cells_measured=len(place.keys() & planned.cells),
        cpu_seconds=sum(map(cost, planned.cells)) if measured else math.nan,
        target_mcse=target_mcse,
        least_tasks=planned.tasks,
        most_tasks=planned.most_tasks,
    )


def forecast_table(findings: Sequence[JudgedFinding]) -> Table | None:
    """A row for each check whose rule implies a target."""
    rows = [
        {"check": f"{finding.id}: {check.id}", "rule": check.rule, **asdict(check.forecast)}
        for finding in findings
        for check in finding.checks
        if check.forecast
    ]
    caption = (
        "The chance that a method exactly on target fails each check at the planned reps, by Monte Carlo "
        "error alone. A check's estimates are taken to be independent."
    )
    return Table("chance_of_failing", pd.DataFrame(rows), caption) if rows else None


def reps_needed(
    findings: Sequence[JudgedFinding], groups: Groups, summaries: dict[str, Summary], target: float
) -> Table | None:
    """A row for each check, and for each summary in the group that needs most."""
    rows: list[tuple[str, str | None, float, float]] = [
        (f"{finding.id}: {check.id}", None, mcse, check.n_registered / check.n_cells)
        for finding in findings
        for check in finding.checks
        if check.n_cells and check.sufficient
        if 0 < (mcse := check.tally.largest_mcse if check.tally else check.mcse) < math.inf
    ]
    rows += _noisiest(groups, summaries)
    if not rows:
        return None
    frame = pd.DataFrame(rows, columns=["quantity", "noisiest_in", "pilot_mcse", "pilot_reps"])
    needed = (frame["pilot_reps"] * (frame["pilot_mcse"] / target) ** 2).round(6)
    frame["reps_needed"] = np.ceil(needed).clip(lower=2)
    caption = (
        f"Reps a cell for an MCSE of {target:g} (`report --target-mcse`) on each quantity's own scale, "
        "allowing for failures at the pilot's rate. A pilot's MCSEs are rough, and so are these."
    )
    return Table("reps_needed", frame, caption)


def planning_summaries(performance: Performance) -> dict[str, Summary]:
    """Bias and coverage. A few reps often all cover, so coverage is taken to be no better than nominal."""
    coverage, _, n = performance.measures["coverage"]
    level = performance.groups.rows.about.level
    with np.errstate(all="ignore"):
        share = np.maximum(coverage * (1 - coverage), level * (1 - level))
        return {"bias": performance.measures["bias"], "coverage": Summary(coverage, np.sqrt(share / n), n)}


def _noisiest(
    groups: Groups, summaries: dict[str, Summary]
) -> Iterator[tuple[str, str | None, float, float]]:
    for name, (_, mcse, _) in summaries.items():
        noise = np.where(np.isfinite(mcse), mcse * np.sqrt(groups.size), 0)
        if noise.any():
            group = noise.argmax()
            yield name, groups.describe(int(group)) or None, mcse[group], groups.size[group]
