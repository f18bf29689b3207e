"""The map, and the tables behind it."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from itcq import Table

from ..design import CHAINS
from .cost import finished, predict
from .decision import integration_error
from .design import (
    BUDGETS,
    CHAIN_LIMIT,
    CONFIGURATION,
    EFFECTIVE_DRAWS,
    MAP,
    NETWORK,
    POINTS,
    TOLERANCE,
    rule_name,
)
from .validation import held_out_costs, spread

if TYPE_CHECKING:
    import pandas as pd


def cost_map(rows: pd.DataFrame) -> pd.DataFrame:
    """The predicted cost, with a row for each configuration that has one and a column for each Q."""
    import pandas as pd

    cells = pd.DataFrame(MAP)
    costs = predict(rows, cells).pivot(index=CONFIGURATION, columns="Q", values="cost")
    return costs.reindex(pd.MultiIndex.from_frame(cells[CONFIGURATION].drop_duplicates())).dropna()


def errors(rows: pd.DataFrame) -> pd.DataFrame:
    """The integration `error` of each network and Q that has one, with its MCSE."""
    import pandas as pd

    points = {rule_name(Q): Q for Q in POINTS}
    shifts = rows[rows["shift"].notna()]
    groups = shifts.assign(Q=shifts["method"].map(points)).groupby([*NETWORK, "Q"], observed=True)
    lines = [(*key, *integration_error(own)) for key, own in groups]
    return pd.DataFrame(lines, columns=[*NETWORK, "Q", "error", "error_mcse", "n_reps"])


def points_needed(rows: pd.DataFrame) -> dict[Any, int]:
    """For each network, the least Q from which on the error stays within the tolerance, if there is one."""
    needed = {}
    for network, own in errors(rows).groupby(NETWORK):
        too_few = own["Q"][own["error"] > TOLERANCE].to_numpy().max(initial=0)
        if len(enough := own["Q"][own["Q"] > too_few]):
            needed[network] = int(enough.min())
    return needed


def make_tables(results: pd.DataFrame) -> list[Table]:
    """Every table that has at least one row."""
    rows = finished(results)
    costs = cost_map(rows)
    tables = [
        Table(
            "map",
            costs.rename(columns=rule_name).rename_axis(columns=None).reset_index(),
            f"{map_caption(rows, costs)} Times are in seconds.",
        ),
        Table(
            "feasible",
            _feasible(costs, points_needed(rows)),
            f"The largest Q, up to {POINTS[-1]}, at which a typical network fits in a CPU minute, hour and "
            f"day; the least Q at which the estimated integration error stays within {TOLERANCE} posterior "
            "SD; and the CPU seconds at that Q. A gap means that no measured Q does. Random effects take the "
            "Q that fixed effects need.",
        ),
        Table(
            "integration_error",
            _error_by_points(errors(rows)),
            "The root mean square over networks of the shift in the contrast, in posterior SDs.",
        ),
        Table(
            "held_out",
            held_out_costs(rows),
            "CPU seconds as measured, and as predicted without any row of that cell. A cell with censored "
            "fits has a ratio only if their CPU proves the prediction too low; it is then an upper bound.",
        ),
    ]
    return [table for table in tables if len(table.frame)]


def map_caption(rows: pd.DataFrame, costs: pd.DataFrame) -> str:
    """What the map shows, and how far it can be trusted."""
    sentences = [
        f"Predicted CPU for {EFFECTIVE_DRAWS:,} effective draws, as a geometric mean over networks. It "
        "scales a whole fit, warm-up too, so it overstates the cost of a longer run where mixing is poor.",
        f"No fit ran for over {CHAINS * CHAIN_LIMIT} s: longer times combine timed gradients with the "
        "geometry of shorter fits.",
    ]
    if len(factors := np.exp(NormalDist().inv_cdf(0.95) * spread(rows))):
        sentences.append(
            f"Nine single networks in ten lie within a factor of the mean that is {factors.min():.1f} to "
            f"{factors.max():.1f}, depending on the outcome and effects."
        )
    if absent := len(MAP) // len(POINTS) - len(costs):
        sentences.append(f"{absent} configurations are absent, since too few fits like them have finished.")
    return " ".join(sentences)


def _feasible(costs: pd.DataFrame, needed: dict[Any, int]) -> pd.DataFrame:
    import pandas as pd

    table = costs.index.to_frame(index=False)
    for name, seconds in BUDGETS.items():
        fitting = (costs.columns[row <= seconds] for row in costs.to_numpy())
        table[f"Q_{name}"] = pd.array([max(points, default=None) for points in fitting], "Int64")
    enough = [needed.get(network) for network in table[NETWORK].itertuples(index=False, name=None)]
    cpu = [costs[Q].iloc[row] if Q else math.nan for row, Q in enumerate(enough)]
    return table.assign(Q_needed=pd.array(enough, "Int64"), seconds=cpu)


def _error_by_points(long: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    lines: dict[tuple[Any, ...], dict[str, Any]] = {}
    for *network, Q, error, mcse, reps in long.itertuples(index=False):
        line = lines.setdefault(tuple(network), dict(zip(NETWORK, network, strict=True), n_reps=reps))
        line |= {rule_name(Q): error, f"{rule_name(Q)}_mcse": mcse}
    return pd.DataFrame(list(lines.values()))
