"""What an amendment must redo, by comparing the fingerprints of two versions of a study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from itcq.errors import ItcqError, StudyError
from itcq.registration.selecting import cells_in, parse_where
from itcq.runtime.loading import load
from itcq.stats.names import input_metrics
from itcq.store.amending import Amendment, History, Redo
from itcq.study.code import Code
from itcq.study.description import Description, Fingerprints
from itcq.study.rows import ESTIMAND_NAMES
from itcq.study.selection import Selector
from itcq.study.spelling import suggestion
from itcq.study.until import Extension, Until, check_where, describe_where


@dataclass(frozen=True)
class Request:
    """What the author asked of `itcq amend`."""

    reason: str
    rerun: bool = False
    methods: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    keep: bool = False


def plan(old: Description, new: Description, request: Request, history: History) -> Amendment:
    """The amendment, before any result has been replayed."""
    if old.design.seed != new.design.seed and (not request.rerun or request.methods or request.where):
        raise ItcqError(
            "A new seed changes every result. Add --rerun, which keeps the old ones as superseded."
        )
    was, now = old.about.fingerprints or _compared_by_text(old.code, new), new.about.fingerprints
    assert now
    rules = [(each.about.claims, each.about.min_complete, each.about.level) for each in (old, new)]
    forms = dict(zip((old if old.about.fingerprints else new).design.cells, was.cells, strict=True))
    amendment = Amendment(
        new,
        request.reason,
        [
            *new.changes_from(old),
            *_new_meanings(history.metrics, old, new),
            *_void_extensions(history.extensions, old, new),
        ],
        rerun=request.rerun,
        rules_changed=was.rules != now.rules or rules[0] != rules[1],
        retyped=[
            key for key, form in zip(new.design.cells, now.cells, strict=True) if forms.get(key, form) != form
        ],
        is_an_edit=True,
    )
    effects = amendment.effects
    if new.about.methods:
        known = old.about.methods if old.about.fingerprints else history.methods
        effects.added = [name for name in new.about.methods if name not in known]
        effects.removed = [
            name for name in dict.fromkeys([*known, *history.methods]) if name not in new.about.methods
        ]

    changed = _changed_parts(was, now, effects.added)
    if amendment.retyped and was.per_cell == now.per_cell:
        changed["the type or order of a cell's values"] = Redo(cells=amendment.retyped, per_cell=True)
    for version_id, code in history.outdated.items():
        for part, redo in _changed_parts(_compared_by_text(code, new), now, effects.added).items():
            changed[f"{part} (code {code.hash[:12]})"] = redo._replace(version_id=version_id, per_cell=False)
    if request.rerun:
        _add_rerun(amendment, request)
    if request.keep:
        effects.kept = [part for part, redo in changed.items() if not _is_covered(redo, amendment.redo)]
        amendment.steps_may_differ = was.per_cell != now.per_cell
        if amendment.steps_may_differ and history.failed_steps:
            amendment.redo.append(Redo(cells=history.failed_steps, per_cell=True))
        amendment.data_may_differ = was.task != now.task or bool(amendment.retyped)
    else:
        for part, redo in changed.items():
            amendment.redo.append(redo)
            effects.redone.append(f"{_extent(redo)}, since {part} changed")
    return amendment


def _compared_by_text(old: Code, new: Description) -> Fingerprints:
    """What stands in for the fingerprints that itcq 0.1.0 did not record of this code."""
    with load(new.source, pilot=new.pilot, locale=new.about.locale) as runtime:
        return replace(runtime.unchanged_since(old), per_cell=None)


def _is_covered(redo: Redo, asked: Sequence[Redo]) -> bool:
    """Whether all of some methods' results are redone anyway."""
    whole = [name for each in asked if each.cells is None for name in each.methods or ()]
    return redo.methods is not None and set(redo.methods) <= set(whole)


def _new_meanings(metrics: Sequence[str], old: Description, new: Description) -> Iterator[str]:
    """A line that names the metrics which were ordinary ones to the itcq that stored the study."""
    if old.about.edition < new.about.edition:
        special = {*ESTIMAND_NAMES, *input_metrics(new.about.edition)} - set(input_metrics(old.about.edition))
        if names := [name for name in metrics if name in special]:
            yield f"the performance measures now read {', '.join(names)}, as in a new study"


def _void_extensions(extensions: Sequence[Extension], old: Description, new: Description) -> Iterator[str]:
    """A line for each extension that this edit leaves naming a cell or method that is not there."""

    def applies(extension: Extension, study: Description) -> bool:
        rows = extension.repeats.where if isinstance(extension.repeats, Until) else {}
        try:
            check_where(
                {**extension.where, **rows}, Selector(study.design.cells.values()), study.about.methods, ""
            )
        except StudyError:
            return False
        return True

    for extension in extensions:
        if applies(extension, old) and not applies(extension, new):
            yield f"the extension to {extension} names what the study no longer has"


def _changed_parts(was: Fingerprints, now: Fingerprints, added: Sequence[str]) -> dict[str, Redo]:
    """The results that each changed part could have changed, by its name in words."""
    if was.per_cell != now.per_cell:
        return {"what `per_cell` reaches": Redo(per_cell=True)}
    changed = {}
    if was.task != now.task or bool(was.methods) != bool(now.methods):
        changed[f"what `{'generate' if now.methods else 'run'}` reaches"] = Redo()
    else:
        for name, fingerprint in now.methods.items():
            if name not in added and was.methods.get(name) != fingerprint:
                changed[f"what the method {name} reaches"] = Redo([name])
    return changed


def _add_rerun(amendment: Amendment, request: Request) -> None:
    new = amendment.description
    where = parse_where(request.where, new)
    if "estimand" in where and "estimand" not in new.design.factors:
        raise ItcqError("A method gives all its estimands at once, so --where cannot choose among them.")
    methods = [*request.methods, *where.pop("method", ())]
    if methods and not new.about.methods:
        raise ItcqError(f"{new.name} does not declare its methods with `compare`, so none can run alone.")
    for name in methods:
        if name not in new.about.methods:
            raise ItcqError(f"{new.name} has no method {name!r}. {suggestion(name, new.about.methods)}")
    redo = Redo(methods or None, cells_in(where, new) if where else None, per_cell=not methods)
    amendment.redo.append(redo)
    place = f" where {describe_where(where)}" if where else ""
    amendment.effects.redone.append(f"{_extent(redo._replace(cells=None))}{place}, as asked")


def _extent(redo: Redo) -> str:
    results = "every result" if redo.methods is None else f"the results of {', '.join(redo.methods)}"
    if redo.version_id:
        return f"{results} from earlier code"
    return results if redo.cells is None else f"{results} in {len(redo.cells):,} of the cells"
