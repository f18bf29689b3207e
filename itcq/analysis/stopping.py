"""Judging whether each cell's reps are enough for its stopping rule.

A judgement is a function of the cell's results alone, and looks at them wave by wave from the first. So
the final reps are the same whatever the workers, the order, the crashes and the amendments were.
"""

from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri

from itcq.analysis.groups import Groups
from itcq.analysis.measures import Measures
from itcq.analysis.rows import KeyedRows
from itcq.stats.estimate import Floats, Mask
from itcq.stats.names import MEASURES, PROPORTIONS, input_metrics
from itcq.store import waves
from itcq.store.database import Database
from itcq.store.engine.transaction import Transaction
from itcq.store.studies import Registration, StudyKey, extensions, is_current, registration
from itcq.store.waves import Judgement, OpenCell
from itcq.study.rows import ESTIMAND_NAMES
from itcq.study.selection import levels_in
from itcq.study.until import Until, fewest_reps

# A rule that trusted the MCSE so far would stop just when the reps look better than the truth. So a share
# is given this many extra reps of each kind, which holds its bias to 1 / sqrt(8 * 8) of its MCSE,
_EXTRA_REPS = 8
# and any other variance is taken at its upper confidence limit of this level.
_CONFIDENCE = 0.9


class Look(NamedTuple):
    """A question to one cell: by what factor must its first `reps` grow to meet `rule`?"""

    rule: Until
    reps: int


def judge_wave(db: Database, key: StudyKey) -> None:
    """Add the next wave of a study whose tasks have all ended, in the cells that need one."""

    def read(tx: Transaction) -> tuple[Registration, dict[OpenCell, Judgement]] | None:
        stored = registration(tx, key.name) if is_current(tx, key) else None
        if not stored or not (cells := waves.open_cells(tx, stored)):
            return None
        design, about = stored.description.design, stored.description.about
        rules = design.rules(extensions(tx, stored.id))
        measured = {rule.of for each in cells for rule in rules[each.key] if isinstance(rule, Until)}
        frame, ids = waves.read_rows(
            tx, stored.id, {*measured, *input_metrics(about.edition), *ESTIMAND_NAMES}
        )
        factors = [name for name in design.factors if name in frame]
        rows = KeyedRows(frame, about, factors, np.searchsorted([each.id for each in cells], ids))
        judged = judge(rows, [rules[each.key] for each in cells], [each.reps for each in cells])
        return stored, dict(zip(cells, judged, strict=True))

    if found := db.read(read):
        db.write(lambda tx: waves.add_wave(tx, *found))


def judge(rows: KeyedRows, rules: Sequence[Sequence[int | Until]], have: Sequence[int]) -> list[Judgement]:
    """For each cell of `rows`, given its `rules` and its reps. The cells take each look together."""
    measures = Measures(Groups(rows))
    plans = {cell: _plan(own, have[cell]) for cell, own in enumerate(rules)}
    judged: dict[int, Judgement] = {}
    answers: dict[int, Any] = dict.fromkeys(plans)
    while answers:
        looks: dict[Until, dict[int, int]] = defaultdict(dict)
        for cell, answer in answers.items():
            try:
                look = plans[cell].send(answer)
            except StopIteration as end:
                judged[cell] = end.value
            else:
                looks[look.rule][cell] = look.reps
        answers = {}
        for rule, reps in looks.items():
            answers |= _growth_needed(measures, rule, reps, len(rules))
    return [judged[cell] for cell in plans]


def _plan(rules: Sequence[int | Until], have: int) -> Generator[Look, float, Judgement]:
    """Follow a cell's registered rule and then its extensions, each from where the last one ended."""
    reps = registered = 0
    unmet = []
    for number, rule in enumerate(rules):
        is_extension = number > 0
        if isinstance(rule, int):
            reps = max(reps, rule)
        else:
            growth = 0.0
            for wave in rule.waves(reps):
                if wave > have:
                    expected = round(min(reps * growth, rule.most))
                    wanted = max(wave, fewest_reps(rules))
                    return Judgement(wanted, "open", registered if is_extension else wave, expected)
                reps, growth = wave, (yield Look(rule, wave))
                if not growth > 1:  # It is NaN if no row has the measure, and then more reps would not help.
                    break
            if not growth <= 1:
                unmet.append(rule)
            if np.isnan(growth) and is_extension:  # Its method is gone, but the reps that it ran stay.
                reps = max(reps, min(have, rule.most))
        if not is_extension:
            registered = reps
    if reps > have:
        return Judgement(reps, "open", registered, reps)
    for rule in unmet:  # An extension's reps may have met a rule that ran out of its own.
        if not (yield Look(rule, reps)) <= 1:
            return Judgement(reps, "capped", registered, reps)
    return Judgement(reps, "precise", registered, reps)


@np.errstate(all="ignore")
def _growth_needed(measures: Measures, rule: Until, reps: Mapping[int, int], cells: int) -> dict[int, float]:
    """The answer to each cell's look: the square of its worst MCSE over the rule's."""
    groups = measures.groups
    limit = np.zeros(cells)
    limit[list(reps)] = list(reps.values())
    looked_at = groups.slots("rep") <= groups.spread(limit[groups.cell])
    estimate, mcse, n = measures.summary(rule.of, looked_at)

    values = measures.values(rule.of)
    is_share = np.full(len(groups), rule.of in PROPORTIONS)
    if rule.of not in MEASURES and values is not None:
        is_share = groups.count(looked_at & ~np.isnan(values) & (values != 0) & (values != 1)) == 0
    share = (estimate * n + _EXTRA_REPS) / (n + 2 * _EXTRA_REPS)
    floor = measures.truth_mcse**2 if rule.of == "bias" else 0
    cautious = (mcse**2 - floor) * (n - 1) / chdtri(n - 1, _CONFIDENCE) + floor
    growth = np.where(is_share, share * (1 - share) / n, cautious) / rule.mcse**2
    growth = np.where(np.isnan(growth), np.inf, growth)
    # A first wave that is all alike, such as one in which every interval covers, says too little.
    all_alike = (is_share & np.isin(estimate, (0, 1))) & (limit[groups.cell] <= rule.least)
    growth = np.where(all_alike, np.maximum(growth, 1 + 1e-9), growth)

    worst: Floats = np.full(cells, np.nan)
    counted = (n > 0) & _selected(groups, rule)
    np.fmax.at(worst, groups.cell[counted], growth[counted])
    return {cell: float(worst[cell]) for cell in reps}


def _selected(groups: Groups, rule: Until) -> Mask:
    """The groups whose method and estimand are in the rule's `where`."""
    rows, chosen = groups.rows, np.ones(len(groups), bool)
    for key, names, numbers in (
        ("method", rows.methods, groups.method),
        ("estimand", rows.estimands, groups.estimand),
    ):
        if key in rule.where and key not in rows.factors:
            chosen &= np.array([name in levels_in(rule.where[key]) for name in names])[numbers]
    return chosen
