"""Amendments, extensions and retries of a study. Each needs an exclusive transaction."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

from sqlalchemy import TableClause, false, func, or_, select, true

from itcq.errors import ItcqError
from itcq.store import registry, seeding, stages, task_states, views, wide
from itcq.store.engine.transaction import Transaction
from itcq.store.studies import Registration, StudyKey, extensions, is_current, registration, stored_code
from itcq.store.tables import Condition, among, cell, failure, has_state, study, task, version
from itcq.store.task_states import HAS_ENDED, IS_STEP
from itcq.study.code import Code
from itcq.study.description import Description
from itcq.study.replay import Replay
from itcq.study.until import Extension, fewest_reps, most_reps
from itcq.study.values import storable


class Redo(NamedTuple):
    """Results that no longer stand. None means every method, or every cell."""

    methods: Collection[str] | None = None
    cells: Collection[str] | None = None  # By their keys.
    per_cell: bool = False  # Whether the steps of those cells run again too.
    version_id: int | None = None  # If it is given, only the results made under that version.


class History(NamedTuple):
    """What an amendment must know of a study besides its current description."""

    methods: list[str]  # Those that have standing results.
    outdated: dict[int, Code]  # The earlier code whose results itcq 0.1.0 let stand, by version's id.
    extensions: list[Extension]
    metrics: list[str]
    failed_steps: list[str]  # The keys of the cells whose step failed.

    @classmethod
    def read(cls, tx: Transaction, number: int) -> Self:
        rows = wide.results_table(number)
        made = tx.run(select(rows.c.method, rows.c.version_id).distinct().where(wide.is_standing(rows))).all()
        in_use = among(version.c.id, {row.version_id for row in made})
        outdated = tx.values(
            select(version.c.id).where(in_use, version.c.outdated == 1).order_by(version.c.id)
        )
        methods = sorted({row.method for row in made} - {None})
        failed = select(cell.c.cell).where(
            cell.c.study_id == number, task.c.id == -cell.c.id, has_state(task, "failed")
        )
        return cls(
            methods,
            {each: stored_code(tx, each) for each in outdated},
            extensions(tx, number),
            list(wide.Wide.load(tx, number, "metrics").columns),
            tx.values(failed),
        )


@dataclass
class Effects:
    """What an amendment did, as its report tells it."""

    redone: list[str] = field(default_factory=list)  # A phrase for each part, with the cause.
    added: list[str] = field(default_factory=list)  # Methods.
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # Parts that changed, and whose results were said to stand.
    automatic: bool = False  # Whether it came with an upgrade of itcq.
    replayed: int = 0
    queued_tasks: int = 0
    withdrawn_tasks: int = 0
    superseded_rows: int = 0
    kept_rows: int = 0


@dataclass
class Amendment:
    description: Description
    reason: str
    changes: list[str]
    redo: list[Redo] = field(default_factory=list)
    effects: Effects = field(default_factory=Effects)
    rerun: bool = False
    rules_changed: bool = False
    retyped: Collection[str] = ()  # Cells whose key is the same, and whose values have other types.
    data_may_differ: bool = False  # `generate` changed, and yet its results stand.
    steps_may_differ: bool = False  # The same, of `per_cell`.
    is_an_edit: bool = False  # An extension and an automatic amendment are not.
    replay: Replay | None = None  # Of a sample of the results that stand, if one could be run.
    extension: Extension | None = None


def amend(tx: Transaction, old: Registration, amendment: Amendment) -> Effects:
    """Record a new version, supersede the results that no longer stand, and queue what is missing."""
    if not is_current(tx, old.key):
        raise ItcqError(f"Another command changed {old.name} meanwhile. Run this one again.")
    new, number = amendment.description, old.id
    version_id = registry.add_version(
        tx,
        number,
        new,
        reason=storable(amendment.reason),
        changes=storable("\n".join(amendment.changes)),
        rerun=int(amendment.rerun),
        rules_changed=int(amendment.rules_changed),
        extension=amendment.extension and amendment.extension.to_json(),
    )
    rows = wide.results_table(number)
    ids = seeding.cell_ids(tx, number)
    have = seeding.reps_by_cell(tx, number)
    rules = new.design.rules(extensions(tx, number))
    reps = {key: min(max(fewest_reps(own), have.get(key, 0)), most_reps(own)) for key, own in rules.items()}

    # Tasks in hand are running the old code, so their claims end here.
    task_states.requeue(tx, number, has_state(task, "running"))
    withdrawn = shrink(tx, number, version_id, {ids[key]: reps.get(key, 0) for key in ids})
    stale = _is_stale(rows, [*amendment.redo, Redo(amendment.effects.removed)], ids)
    if new.about.methods:  # A plain `run` left rows without a method, which no declared method would give.
        stale |= rows.c.method.is_(None) & rows.c.error.is_(None)
    tx.run(rows.update().where(wide.is_standing(rows), stale).values(superseded_by=version_id))
    if amendment.is_an_edit:  # Its `redo` covers what the edits of earlier amendments could have changed.
        tx.run(version.update().where(version.c.study_id == number).values(outdated=0))
    _redo_steps(tx, number, new, amendment.redo, ids)
    if amendment.is_an_edit and _limits(new) != _limits(old.description):
        over_limit = select(failure.c.task_id).where(failure.c.kind.in_(["timeout", "memory"]))
        _clear_failures(tx, number, version_id, new, task.c.id.in_(over_limit))
    if amendment.data_may_differ:
        tx.run(task.update().where(task.c.study_id == number).values(data_hash=None))
    requeued = _requeue_incomplete(tx, number, new)
    if amendment.effects.removed:
        _fail_without_results(tx, number)
    task_states.recount(tx, number)
    kept_rows = _retire_unused_metrics(tx, number)

    factors = wide.Wide.load(tx, number, "factors")
    factors.keep_only(tx, [each for each in factors.with_retired().numbers if each[0] in new.design.factors])
    ids = seeding.add_cells(tx, number, new.design, amendment.retyped)
    if new.about.has_per_cell:
        seeding.add_steps(tx, number, [ids[key] for key in reps])
    added = seeding.add_tasks(tx, {number: {ids[key]: n for key, n in reps.items()}}, [new.design.seed])
    task_states.wait_for_steps(tx, number)
    views.create_views(tx, number)

    effects = amendment.effects
    effects.queued_tasks, effects.withdrawn_tasks, effects.kept_rows = requeued + added, withdrawn, kept_rows
    effects.superseded_rows = tx.value(select(func.count()).where(rows.c.superseded_by == version_id))
    tx.run(version.update().where(version.c.id == version_id).values(effects=json.dumps(asdict(effects))))
    if (
        requeued
        or effects.superseded_rows
        or amendment.extension
        or _stopping(new) != _stopping(old.description)
    ):
        _reopen_cells(tx, number, new, rules, ids)
    _set_stage(tx, old.key._replace(version_id=version_id), amendment)
    return effects


def retry(tx: Transaction, name: str) -> int:
    """Queue what has failed, whose history stays in `failures`. Returns how many tasks that is in."""
    stored = registration(tx, name)
    number, description = stored.id, stored.description
    _clear_failures(tx, number, stored.version_id, description, true())
    if queued := _requeue_incomplete(tx, number, description):
        task_states.recount(tx, number)
        task_states.wait_for_steps(tx, number)
        own = cell.c.study_id == number
        tx.run(cell.update().where(own, cell.c.stopping.is_not(None)).values(stopping="open"))
        tx.run(study.update().where(study.c.id == number).values(findings=None))
        stages.set_blocked(tx, stored.key, None)
        stages.reopen(tx, number)
    return queued


def shrink(tx: Transaction, number: int, version_id: int, reps: Mapping[int, int]) -> int:
    """Withdraw the tasks beyond these reps, by cell's id, and supersede their results. Returns how many.

    If there are any, the cells must be counted again.
    """
    have = tx.pairs(select(cell.c.id, cell.c.tasks).where(cell.c.study_id == number))
    smaller = [(wanted, cell_id) for cell_id, wanted in reps.items() if wanted < have[cell_id]]
    if not smaller:
        return 0
    tx.update_each(cell, ["tasks"], smaller)

    def is_beyond(table: TableClause) -> Condition:
        return table.c.rep > select(cell.c.tasks).where(cell.c.id == table.c.cell_id).scalar_subquery()

    rows = wide.results_table(number)
    tx.run(rows.update().where(wide.is_standing(rows), is_beyond(rows)).values(superseded_by=version_id))
    task_states.withdraw(
        tx, number, IS_STEP & among(task.c.cell_id, [c for wanted, c in smaller if not wanted])
    )
    return task_states.withdraw(tx, number, is_beyond(task))


def _is_stale(rows: TableClause, redo: Sequence[Redo], ids: Mapping[str, int]) -> Condition:
    def matches(part: Redo) -> Condition:
        methods = true() if part.methods is None else rows.c.method.in_(list(part.methods))
        made_under = true() if part.version_id is None else rows.c.version_id == part.version_id
        return methods & made_under & _in_cells(rows, part.cells, ids)

    return or_(false(), *map(matches, redo))


def _in_cells(table: TableClause, keys: Collection[str] | None, ids: Mapping[str, int]) -> Condition:
    return true() if keys is None else among(table.c.cell_id, [ids[key] for key in keys if key in ids])


def _redo_steps(
    tx: Transaction, number: int, new: Description, redo: Sequence[Redo], ids: Mapping[str, int]
) -> None:
    if not new.about.has_per_cell:
        task_states.withdraw(tx, number, IS_STEP)
    for part in redo:
        if part.per_cell:
            task_states.requeue(tx, number, IS_STEP & _in_cells(task, part.cells, ids))


def _clear_failures(
    tx: Transaction, number: int, version_id: int, new: Description, chosen: Condition
) -> None:
    """Delete the failed rows of the chosen tasks, and queue the chosen steps that failed."""
    rows = wide.results_table(number)
    own = (task.c.study_id == number) & chosen
    steps = tx.values(select(task.c.cell_id).where(own, IS_STEP, has_state(task, "failed")))
    task_states.requeue(tx, number, IS_STEP & among(task.c.cell_id, steps))
    failed = wide.is_standing(rows) & rows.c.error.is_not(None)
    failed &= rows.c.task_id.in_(select(task.c.id).where(own, ~has_state(task, "running"))) | among(
        rows.c.cell_id, steps
    )
    if not new.about.methods:  # A method that is not declared can run again only with the rest of its task.
        beside_failure = rows.c.error.is_(None) & rows.c.task_id.in_(
            select(rows.c.task_id).where(failed).correlate(None)
        )
        tx.run(rows.update().where(wide.is_standing(rows), beside_failure).values(superseded_by=version_id))
    tx.run(rows.delete().where(failed))


def _requeue_incomplete(tx: Transaction, number: int, new: Description) -> int:
    """Queue each ended task that has no result, or has none for some declared method."""
    rows = wide.results_table(number)
    failed_whole = func.count(rows.c.method) < func.count()
    has_every_method = func.count(rows.c.method.distinct()) >= len(new.about.methods)
    own = select(rows.c.task_id).where(rows.c.task_id == task.c.id, wide.is_standing(rows))
    is_complete = own.group_by(rows.c.task_id).having(failed_whole | has_every_method).exists()
    return task_states.requeue(tx, number, HAS_ENDED & ~IS_STEP & ~is_complete)


def _fail_without_results(tx: Transaction, number: int) -> None:
    """A task whose only successful methods were removed has failed."""
    rows = wide.results_table(number)
    errors = select(rows.c.error).where(rows.c.task_id == task.c.id, wide.is_standing(rows))
    has_result = errors.where(rows.c.error.is_(None)).exists()
    task_states.fail(tx, number, ~IS_STEP & ~has_result, errors.limit(1).scalar_subquery())


def _retire_unused_metrics(tx: Transaction, number: int) -> int:
    """Take out of the results each metric that no standing row has. Returns how many rows stand."""
    metrics = wide.Wide.load(tx, number, "metrics")
    stored = [(name, kind) for name, kind in metrics.numbers if kind != wide.MISSING]
    counts = select(func.count(), *(func.count(metrics.column(each)) for each in stored))
    standing, *values = tx.run(counts.select_from(metrics.table).where(wide.is_standing(metrics.table))).one()
    used = [each for each, count in zip(stored, values, strict=True) if count]
    always_missing = {name for name, _ in metrics.numbers} - {name for name, _ in stored} if standing else ()
    metrics.keep_only(tx, [*used, *((name, wide.MISSING) for name in always_missing)])
    return int(standing)


def _limits(description: Description) -> tuple[object, ...]:
    return description.about.timeout, description.about.memory_limit


def _stopping(description: Description) -> tuple[object, ...]:
    """All but the results that decides how many reps a cell gets."""
    about = description.about
    return description.design_hash, about.level, about.reference, about.edition


def _reopen_cells(
    tx: Transaction,
    number: int,
    new: Description,
    rules: Mapping[str, Sequence[object]],
    ids: Mapping[str, int],
) -> None:
    """Have each cell that has a stopping rule judged again, from its first wave."""
    columns = ("stopping", "registered_reps", "expected_reps")
    tx.run(cell.update().where(cell.c.study_id == number).values(dict.fromkeys(columns)))
    states = [
        (
            None if all(isinstance(rule, int) for rule in own) else "open",
            None if key in new.design.until else new.design.repeats[key],
            None,
            ids[key],
        )
        for key, own in rules.items()
    ]
    tx.update_each(cell, columns, states)


def _set_stage(tx: Transaction, key: StudyKey, amendment: Amendment) -> None:
    """A failed replay check stands until the results are replayed with success, or none is left."""
    if amendment.replay or not stages.has_results(tx, key.id):
        stages.set_replay(tx, key, amendment.replay)
    elif (last := stages.last_replay(tx, key.id)) and last.differing:
        stages.set_replay(tx, key, last)
    else:
        stages.reopen(tx, key.id)
