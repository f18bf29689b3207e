"""The reps that a pilot suggests each cell of the full study will get, where a stopping rule decides that."""

import math
from statistics import median

import numpy as np

from itcq.analysis.groups import Groups
from itcq.analysis.measures import Measures
from itcq.stats.names import MEASURES, PROPORTIONS
from itcq.study.cells import cell_key
from itcq.study.design import Design
from itcq.study.rule import NEAR
from itcq.study.selection import levels_in
from itcq.study.until import Until


def planned_reps(planned: Design, groups: Groups | None) -> dict[str, int]:
    """By the cells' keys. A cell that the pilot did not run is taken to need what a typical one does."""
    reps = dict(planned.repeats)
    if groups is None:
        return reps
    needs = {rule: _needs(rule, Measures(groups)) for rule in set(planned.until.values())}
    typical = {rule: median(need.values()) if need else 0 for rule, need in needs.items()}
    for key, rule in planned.until.items():
        need = needs[rule].get(key, typical[rule])
        reps[key] = next((wave for wave in rule.waves() if wave >= need), rule.most)
    return reps


@np.errstate(all="ignore")
def _needs(rule: Until, measures: Measures) -> dict[str, float]:
    """The tasks at which the noisiest method and estimand of each pilot cell would reach the rule's MCSE."""
    groups, rows = measures.groups, measures.groups.rows
    estimate, mcse, n = measures.summary(rule.of)
    floor = measures.truth_mcse**2 if rule.of == "bias" else 0
    variance = (mcse**2 - floor) * n
    values = None if rule.of in MEASURES else measures.values(rule.of)
    if rule.of in PROPORTIONS or (values is not None and np.isin(values[~np.isnan(values)], (0, 1)).all()):
        share = (estimate * n + 1) / (n + 2)  # A few reps often all agree.
        if "coverage" in rule.of and rule.of in MEASURES:
            level = rows.about.level
            plausible = np.abs(estimate - level) <= NEAR * np.sqrt(level * (1 - level) / n)
            share = np.where(plausible, level, share)
        variance = share * (1 - share)
    tasks = variance / np.maximum(rule.mcse**2 - floor, 0) * groups.size / n

    needs: dict[str, float] = {}
    for group in np.flatnonzero(n > 1):
        names = {
            "method": rows.methods[groups.method[group]],
            "estimand": rows.estimands[groups.estimand[group]],
        }
        asked = {key: name for key, name in names.items() if key in rule.where and key not in rows.factors}
        if all(name in levels_in(rule.where[key]) for key, name in asked.items()):
            key = cell_key(rows.cells[groups.cell[group]])
            needs[key] = max(needs.get(key, 0), math.inf if np.isnan(tasks[group]) else tasks[group])
    return needs
