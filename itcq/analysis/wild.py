"""The reps whose estimate or standard error is wild, and what the measures would be without them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from itcq.analysis.groups import Groups, Summary, summary_columns
from itcq.analysis.measures import Measures
from itcq.rounding import count, listed, with_mcse
from itcq.stats.estimate import Mask
from itcq.stats.names import MEASURES
from itcq.stats.outliers import wild_estimates, wild_sizes
from itcq.study.findings import Table

_NAMED_GROUPS, _NAMED_TASKS = 3, 10  # beside the verdict


@dataclass(frozen=True)
class Wild:
    """`slots` flags the wild reps. `without` has every group's measures with those left out."""

    slots: Mask
    without: dict[str, Summary]
    tables: list[Table]
    notice: str


def find_wild(measures: Measures, summaries: dict[str, Summary]) -> Wild | None:
    groups, inputs = measures.groups, measures.inputs
    slots = (groups.transform(wild_estimates, inputs.error) + groups.transform(wild_sizes, inputs.se)) > 0
    if not slots.any():
        return None
    in_reference = groups.partner(slots.astype(float), measures.reference) == 1
    without = {
        name: measures.summary(name, ~(slots | in_reference) if name == "relative_precision" else ~slots)
        for name in MEASURES
    }
    tables = [_comparison(measures, slots, in_reference, summaries, without), _listing(measures, slots)]
    return Wild(slots, without, tables, _notice(groups, slots, summaries, without))


def _comparison(
    measures: Measures,
    slots: Mask,
    in_reference: Mask,
    summaries: dict[str, Summary],
    without: dict[str, Summary],
) -> Table:
    groups, answered = measures.groups, measures.inputs.answered
    affected = np.flatnonzero(groups.count(slots | (in_reference & answered)))
    frames = [
        groups.frame({"wild": label, "n_reps": groups.count(kept)} | summary_columns(each)).iloc[affected]
        for label, kept, each in (("with", answered, summaries), ("without", answered & ~slots, without))
    ]
    caption = (
        "Performance with and without the wild estimates, wherever there are any. Those of the reference "
        "method also change the others' relative_precision. Leaving them out can flatter a method."
    )
    frame = pd.concat(frames).sort_index(kind="stable").reset_index(drop=True)
    return Table("performance_without_wild", frame, caption)


def _listing(measures: Measures, slots: Mask) -> Table:
    groups, inputs = measures.groups, measures.inputs
    group = groups.spread(np.arange(len(groups)))[slots]
    columns = {"task_id": groups.task_id[slots], "estimate": inputs.estimate[slots], "se": inputs.se[slots]}
    frame = groups.rows.labelled(groups.cell[group], groups.method[group], groups.estimand[group], columns)
    return Table("wild_estimates", frame, "The wild estimates. `itcq replay TASK_ID` runs one again.")


def _notice(groups: Groups, slots: Mask, summaries: dict[str, Summary], without: dict[str, Summary]) -> str:
    n_wild = groups.count(slots)
    affected = np.argsort(-n_wild, kind="stable")[: np.count_nonzero(n_wild)].tolist()
    sentences = [
        f"In {count(n_wild.sum(), 'row')} the estimate or its se is infinite, or far beyond the rest. "
        "They are not left out."
    ]
    for group in affected[:_NAMED_GROUPS]:
        tasks = [str(task) for task in groups.of(groups.task_id, group)[groups.of(slots, group)]]
        place = f" for {where}" if (where := groups.describe(group)) else ""
        ids = f"{'task' if len(tasks) == 1 else 'tasks'} {listed(tasks, _NAMED_TASKS, ', ')}"
        sentences.append(
            f"{len(tasks):,}{place}, in {ids}: {_bias_and_se(summaries, group)} with them; "
            f"{_bias_and_se(without, group)} without."
        )
    if others := n_wild[affected[_NAMED_GROUPS:]].sum():
        sentences.append(f"The other {others:,} are in the tables under Performance.")
    return " ".join(sentences)


def _bias_and_se(summaries: dict[str, Summary], group: int) -> str:
    bias, se = summaries["bias"], summaries["empirical_se"]
    return (
        f"bias {with_mcse(bias.estimate[group], bias.mcse[group])} and "
        f"empirical SE {with_mcse(se.estimate[group], se.mcse[group])}"
    )
