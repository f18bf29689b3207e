"""What an amendment must redo, by comparing the fingerprints of two versions of a study."""

from dataclasses import dataclass, field, replace

from itcq.errors import ItcqError
from itcq.registration.selecting import cells_in, parse_where
from itcq.runtime.loading import load
from itcq.store.amending import Amendment, Effects, Redo
from itcq.study.description import Description, Fingerprints
from itcq.study.spelling import suggestion
from itcq.study.until import describe_where


@dataclass(frozen=True)
class Request:
    """What the author asked of `itcq amend`."""

    reason: str
    rerun: bool = False
    methods: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    keep: bool = False


def plan(old: Description, new: Description, request: Request, stored_methods: list[str]) -> Amendment:
    """The amendment, before any result has been replayed. `stored_methods` are those that have results."""
    was, now = _old_fingerprints(old, new), new.about.fingerprints
    assert now
    rules = [(each.about.claims, each.about.min_complete, each.about.level) for each in (old, new)]
    forms = dict(zip((old if old.about.fingerprints else new).design.cells, was.cells, strict=True))
    amendment = Amendment(
        new,
        request.reason,
        new.changes_from(old),
        rerun=request.rerun,
        rules_changed=was.rules != now.rules or rules[0] != rules[1],
        retyped=[
            key for key, form in zip(new.design.cells, now.cells, strict=True) if forms.get(key, form) != form
        ],
    )
    known = old.about.methods if old.about.fingerprints else stored_methods
    if new.about.methods:
        added = [name for name in new.about.methods if name not in known]
        removed = [name for name in dict.fromkeys([*known, *stored_methods]) if name not in new.about.methods]
        amendment.effects = Effects(added=added, removed=removed)

    changed = _changed_parts(was, now, amendment)
    if old.design.seed != new.design.seed and (not request.rerun or request.methods or request.where):
        raise ItcqError(
            "A new seed changes every result. Add --rerun, which keeps the old ones as superseded."
        )
    if request.keep:
        amendment.effects.kept = list(changed)
        amendment.steps_may_differ = was.per_cell != now.per_cell
        amendment.data_may_differ = was.task != now.task or bool(amendment.retyped)
    else:
        for part, redo in changed.items():
            amendment.redo.append(redo)
            amendment.effects.redone.append(f"{_extent(redo)}, since {part} changed")
    if request.rerun:
        _add_rerun(amendment, request)
    return amendment


def _old_fingerprints(old: Description, new: Description) -> Fingerprints:
    if old.about.fingerprints:
        return old.about.fingerprints
    with load(new.source, pilot=new.pilot, locale=new.about.locale) as runtime:
        return replace(runtime.unchanged_since(old.code), per_cell=None)


def _changed_parts(was: Fingerprints, now: Fingerprints, amendment: Amendment) -> dict[str, Redo]:
    """The results that each changed part could have changed, by its name in words."""
    if was.per_cell != now.per_cell:
        return {"what `per_cell` reaches": Redo(per_cell=True)}
    changed = {}
    if was.task != now.task or bool(was.methods) != bool(now.methods):
        changed[f"what `{'generate' if now.methods else 'run'}` reaches"] = Redo()
    else:
        for name, fingerprint in now.methods.items():
            if name not in amendment.effects.added and was.methods.get(name) != fingerprint:
                changed[f"what the method {name} reaches"] = Redo([name])
    if amendment.retyped:
        changed["the type or order of a cell's values"] = Redo(cells=amendment.retyped, per_cell=True)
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
    return results if redo.cells is None else f"{results} in {len(redo.cells):,} of the cells"
