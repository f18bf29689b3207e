"""Findings as data: declaring claims, refusing misspelt ones, and describing them without their code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from itcq.errors import StudyError
from itcq.stats.names import MEASURES
from itcq.study.findings import Check
from itcq.study.rule import Rule
from itcq.study.selection import Selector, alternatives, as_level, levels_in
from itcq.study.spelling import is_misspelling, suggestion

if TYPE_CHECKING:
    from itcq.study.study import Study

Described = dict[str, Any]

COUNTS = ("n_reps", "n_failed", "n_missing")
COLUMNS = (*MEASURES, *COUNTS, *(name + suffix for name in MEASURES for suffix in ("_mcse", "_n")))


@dataclass(frozen=True)
class Claim:
    """A sentence that `holds` if all its checks pass, and otherwise `fails`.

    For a `control`, the outcomes are `passed` and `failed`. A study's first claim is its verdict.
    With `any_cell` it holds if there is a cell and estimand in which all its checks pass.
    """

    id: str
    text: str
    checks: Sequence[Check]
    control: bool = False
    any_cell: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and self.id.strip() and isinstance(self.text, str)):
            raise StudyError(f"Claim {self.id!r} needs an id and a sentence, both as text, then its checks.")
        checks = _listed(self.checks, Check, f"The checks of claim {self.id!r}")
        if not checks:
            raise StudyError(f"Claim {self.id!r} needs at least one check.")
        if self.any_cell not in (True, False):
            raise StudyError(f"Claim {self.id!r} needs true or false for `any_cell`, not {self.any_cell!r}.")
        for check in checks:
            if self.any_cell and check.cells != "every":
                raise StudyError(
                    f"Check {check.id!r} of claim {self.id!r} has cells={check.cells!r}, but with `any_cell` "
                    "the claim chooses one cell for all its checks. Leave `cells` out."
                )
            if not check.is_computed:
                raise StudyError(
                    f"Check {check.id!r} of claim {self.id!r} has an Estimate, but a claim is made before "
                    "there are results. Give it the name of a measure or a metric, or a function of the rows."
                )
        object.__setattr__(self, "checks", checks)


def _listed(given: Any, kind: type, what: str) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    for item in items:
        if not isinstance(item, kind):
            raise StudyError(f"{what} must be a list of {kind.__name__}s, not of {type(item).__name__}.")
    return items


def validate_claims(study: Study) -> None:
    """Make `study.claims` a list, and refuse a claim that the study's declarations show to be misspelt."""
    study.claims = [] if study.claims is None else _listed(study.claims, Claim, "`claims`")
    if not study.claims:
        return
    selector, seen = Selector(study.design().cells.values()), set()
    for claim in study.claims:
        if claim.id in seen:
            raise StudyError(f"Two claims have the id {claim.id!r}.")
        seen.add(claim.id)
        for check in claim.checks:
            for mistake in (*selector.mistakes(check.where), *option_mistakes(check, study.methods or None)):
                raise StudyError(f"Check {check.id!r} of claim {claim.id!r} {mistake}")
        if claim.any_cell and not set.intersection(*(selector.union(check.where) for check in claim.checks)):
            raise StudyError(f"Claim {claim.id!r} has `any_cell`, but no cell is in all its checks' `where`.")


def named(check: Check, key: str) -> list[Any]:
    """The methods, or the estimands, that a check's `where` names."""
    return [name for each in alternatives(check.where) if key in each for name in levels_in(each[key])]


def option_mistakes(check: Check, methods: Sequence[str] | None) -> Iterator[str]:
    """What is wrong with a check's options, as phrases to follow its name. The `methods` may be unknown."""
    if check.value in COLUMNS and check.value not in MEASURES and (check.given or check.versus):
        yield f"asks for {check.value}, to which `given` and `versus` cannot apply."
    selected = named(check, "method")
    for name in selected if check.versus is None else [*selected, check.versus]:
        if methods is not None and name not in methods:
            yield f"names the method {name!r}, which the study does not have. {suggestion(name, methods)}"
    if check.versus is not None and set(selected or methods or ()) == {check.versus}:
        yield f"selects no method but {check.versus!r}, so `versus` has nothing to compare with it."


def validate_measures(claims: Sequence[Claim], source: str) -> None:
    """Refuse a name that is nearly a measure's, unless the study's `source` may make a metric of that name.

    Metrics are not declared, so any other name is looked up once there are results.
    """
    for claim in claims:
        for check in claim.checks:
            name = check.value
            if not isinstance(name, str) or name in COLUMNS:
                continue
            stem = name.removesuffix("_mcse").removesuffix("_n")
            meant = [measure + name[len(stem) :] for measure in MEASURES if is_misspelling(stem, measure)]
            if meant and not _may_be_metric(name, claims, source):
                raise StudyError(
                    f"Check {check.id!r} of claim {claim.id!r} asks for {name!r}, which is not a performance "
                    f"measure, nor a metric that the study's code names. {suggestion(name, meant)}"
                )


def _may_be_metric(name: str, claims: Sequence[Claim], source: str) -> bool:
    """Whether the source assigns to the name or has it as a key, or quotes it more often than claims do."""
    word = re.escape(name)
    if re.search(rf"""(?<![\w.]){word}["'`]?\]* *(=(?!=)|<-)|["']{word}["'] *:""", source):
        return True
    texts = [claim.id for claim in claims]
    in_checks = [text for claim in claims for c in claim.checks for text in (c.id, c.value, c.label)]
    return len(re.findall(rf"""["']{word}["']""", source)) > [*texts, *in_checks].count(name)


def describe_claims(claims: Sequence[Claim]) -> list[Described]:
    """The claims as plain data, which is what the database keeps."""
    return [
        {"id": c.id, "text": c.text, "control": bool(c.control), "checks": list(map(_describe, c.checks))}
        | ({"any_cell": True} if c.any_cell else {})
        for c in claims
    ]


def _describe(check: Check) -> Described:
    described: Described = {"id": str(check.id)}
    if isinstance(check.value, str):
        described["measure"] = check.value
    else:
        name = getattr(check.value, "__name__", "")
        described["function"] = name if name.isidentifier() else "function"
    for option in fields(Rule):
        if (number := getattr(check, option.name)) is not None:
            described[option.name] = float(number)
    described["where"] = [
        {name: _as_lists(as_level(given)) for name, given in each.items()}
        for each in alternatives(check.where)
    ]
    return described | {name: getattr(check, name) for name in ("label", "cells", "given", "versus")}


def _as_lists(level: Any) -> Any:
    """The level as it comes back from JSON, so that a stored description equals a new one."""
    return list(map(_as_lists, level)) if isinstance(level, tuple) else level


def holds_function(described: Described) -> bool:
    """Whether judging this claim needs the study's code."""
    return any("function" in check for check in described["checks"])


def restore_claim(described: Described) -> Claim:
    """The claim that was described. In place of a function, a check has words that name it."""
    checks = []
    for stored in described["checks"]:
        options = dict(stored)
        value = options.pop("measure") if "measure" in options else f"{options.pop('function')}(rows)"
        checks.append(Check(value=value, **options))
    return Claim(described["id"], described["text"], checks, described["control"], "any_cell" in described)


def check_in_words(check: Check, claim: Claim) -> str:
    """Such as 'coverage is >= 0.93 in every cell where n = 400, method = maic'."""
    words = [str(check.value)]
    if check.versus is not None:
        words.append(f"less that of {check.versus}")
    if check.given is not None:
        words.append(f"given {check.given}")
    words.append(f"is {check.rule}")
    if check.target is not None and check.within_mcse is None:
        words.append(f"(target {check.target:.12g})")
    scopes = {"every": "in every cell", "any": "in at least one cell", "pooled": "on average over the cells"}
    if not claim.any_cell:
        words.append(scopes[check.cells])
    else:
        words.append(
            "in some cell and estimand" if check is claim.checks[0] else "in that same cell and estimand"
        )
    if all(selections := alternatives(check.where)):
        words.append("where " + "; or ".join(map(_selection_in_words, selections)))
    return " ".join(words)


def _selection_in_words(selection: Mapping[str, Any]) -> str:
    def text(level: Any) -> str:
        if isinstance(level, tuple):
            return f"[{', '.join(map(text, level))}]"
        return f"{level:.12g}" if isinstance(level, float) else str(level)

    return ", ".join(f"{name} = {text(as_level(given))}" for name, given in selection.items())


def claim_changes(old: list[Described], new: list[Described]) -> Iterator[str]:
    """Lines that show each changed claim, before and after."""
    before, after = ({claim["id"]: claim for claim in claims} for claims in (old, new))
    for id in before | after:
        if id not in after:
            yield f"claim removed: {id}"
        elif id not in before:
            yield f"claim added: {id}"
        elif before[id] != after[id]:
            yield f"claim changed: {id}"
        else:
            continue
        for heading, version in (("before", before), ("after", after)):
            if id in version:
                claim = restore_claim(version[id])
                yield f"  {heading}: {'(a control) ' if claim.control else ''}{claim.text}"
                for check in claim.checks:
                    label = f" ({check.label})" if check.label else ""
                    yield f"    {check.id}{label}: {check_in_words(check, claim)}"
    if [id for id in before if id in after] != [id for id in after if id in before]:
        yield f"order of claims, of which the first is the verdict: {', '.join(before)} -> {', '.join(after)}"


def claimed_metrics(described: list[Described]) -> set[str]:
    """The metrics that these claims name. A measure's name is among them, since a metric may have it too."""
    checks = [check for claim in described for check in claim["checks"]]
    return {name for check in checks for name in (check.get("measure"), check["given"]) if name is not None}
