"""From R's lists to a `Study` and its findings, so that the rules for those exist once."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from itcq.errors import StudyError
from itcq.study.cells import cell_key, keyed_cells
from itcq.study.claims import Claim
from itcq.study.compare import compare
from itcq.study.findings import Check, Finding
from itcq.study.spelling import suggestion
from itcq.study.study import Pilot, Protocol, Study
from itcq.study.until import Until

if TYPE_CHECKING:
    from itcq.stats import Estimate

_FUNCTION = {"function": (True,)}  # R sends this in place of a function.
_FUNCTIONS = ("run", "generate", "per_cell", "prepare", "decide", "tables")
_ESTIMATE = ("estimate", "mcse", "n")


class CellNumbers(NamedTuple):
    """The place of each cell in R's list, by its key. A pilot that is declared has places of its own."""

    study: dict[str, int]
    pilot: dict[str, int]


def _in_r(*_: object) -> NoReturn:
    raise AssertionError("Only the runtime calls a study's functions, and this one is in R.")


def build_study(described: Mapping[str, Any]) -> tuple[Study, CellNumbers]:
    known = [*_fields(Study), "generate", "methods"]
    given = _elements(described["study"], "`study`", known, ("name", "cells", "repeats", "seed"))
    if "figures" in given:
        raise StudyError("Only a study in Python can have `figures`. In R, draw them from `itcq export`.")
    for name in _FUNCTIONS:
        if name in given and given[name] != _FUNCTION:
            raise StudyError(f"`{name}` must be a function. Give its name, without quotes or parentheses.")
    arguments = _options(given)
    arguments |= dict.fromkeys(given.keys() & _FUNCTIONS, _in_r)
    arguments["run"] = _run(arguments.pop("generate", None), arguments.pop("methods", None), given)
    design, pilot_design = described["design"], described["pilot"]
    pilot = _elements(given.get("pilot", []), "`pilot`", _fields(Pilot))
    cells = keyed_cells(_cells(design))
    pilot_cells = keyed_cells(_cells(pilot_design)) if pilot else {}
    # A pilot without reps of its own takes a share of the study's, also in cells that the study lacks.
    designs = [design, pilot_design] if pilot and "repeats" not in pilot else [design]
    arguments["cells"], arguments["repeats"] = cells.values(), _repeats(given["repeats"], designs)
    arguments["pilot"] = Pilot(
        [*pilot_cells.values()] or None, _repeats(pilot.get("repeats"), [pilot_design])
    )
    if isinstance(given.get("protocol"), dict):
        texts = _elements(given["protocol"], "`protocol`", _fields(Protocol))
        arguments["protocol"] = Protocol(**{name: _text(text, name) for name, text in texts.items()})
    arguments["claims"] = [_claim(claim) for claim in _lists(given.get("claims"), "`claims`")]
    numbers = {key: number for number, key in enumerate(cells, 1)}
    pilot_numbers = {key: number for number, key in enumerate(pilot_cells, len(cells) + 1)}
    study = Study(**arguments)
    study.orders = {name: list(levels) for name, levels in dict(design["orders"] or {}).items()}
    return study, CellNumbers(numbers, pilot_numbers or numbers)


def build_findings(returned: Any) -> list[Finding]:
    """What `decide` returned: a finding, or a list of them."""
    return [_finding(finding) for finding in _lists(returned, "What `decide` returns")]


def build_estimate(given: Any) -> Estimate:
    from itcq.stats import Estimate

    elements = _options(_elements(given, "An estimate", _ESTIMATE))
    if len(elements) < len(_ESTIMATE) or not all(
        isinstance(x, int | float | None) for x in elements.values()
    ):
        raise StudyError("An estimate needs one number each as `estimate`, `mcse` and `n`.")
    estimate, mcse = (
        math.nan if elements[name] is None else float(elements[name]) for name in ("estimate", "mcse")
    )
    return Estimate(estimate, mcse, int(elements["n"] or 0))


def _run(generate: Any, methods: Any, given: Mapping[str, Any]) -> Any:
    if ("run" in given) == bool(generate) or bool(generate) != (methods is not None):
        raise StudyError("`study` needs either `generate` and `methods`, or else `run`.")
    if not generate:
        return _in_r
    declared = given["methods"]
    if not isinstance(declared, dict) or declared == _FUNCTION or not all(declared) or not declared:
        raise StudyError("`methods` must be a list with a name for each function, such as list(maic = maic).")
    for name, method in declared.items():
        if method != (True,):
            raise StudyError(f"The method `{name}` must be a function, such as function(data, cell) ...")
    return compare(_in_r, dict.fromkeys(declared, _in_r))


def _cells(design: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for names, levels in zip(design["names"], design["levels"], strict=True):
        if len(set(names) - {""}) != len(levels):
            raise StudyError("Each factor in `cells` needs a name of its own.")
        yield dict(zip(names, map(_unboxed, levels), strict=True))


def _repeats(repeats: Any, designs: Sequence[Mapping[str, Any]] = ()) -> Any:
    """If it is a function, R has already called that for each cell of the designs."""
    if repeats == _FUNCTION:
        by_cell = {
            cell_key(cell): _repeats(returned)
            for design in designs
            for cell, returned in zip(_cells(design), design["repeats"], strict=True)
        }
        return lambda cell: by_cell[cell_key(cell)]
    if isinstance(repeats, dict):
        return Until(**_options(_elements(repeats, "`repeats`", _fields(Until), _required(Until))))
    return _unboxed(repeats)


def _claim(claim: Any) -> Claim:
    given = _elements(claim, "A claim", _fields(Claim), _required(Claim))
    options = _options(given)
    options["checks"] = _checks(given["checks"])
    return Claim(**options)


def _finding(finding: Any) -> Finding:
    given = _elements(finding, "A finding", _fields(Finding), _required(Finding))
    options = _options(given)
    options |= {name: _text(given[name], name) for name in _required(Finding)}
    options |= {name: _checks(given.get(name)) for name in ("checks", "rests_on")}
    options["caveats"] = [_text(caveat, "caveats") for caveat in given.get("caveats", ())]
    return Finding(**options)


def _checks(checks: Any) -> list[Check]:
    return [_check(check) for check in _lists(checks, "`checks`")]


def _check(check: Any) -> Check:
    known = [*(name for name in _fields(Check) if name != "value"), "measure", *_ESTIMATE]
    options = _options(_elements(check, "A check", known, ("id",)))
    numbers = {name: options.pop(name) for name in _ESTIMATE if name in options}
    measure = options.pop("measure", None)
    if numbers and measure is None:
        return Check(value=build_estimate({name: (x,) for name, x in numbers.items()}), **options)
    if numbers or not (isinstance(measure, str) or callable(measure)):
        raise StudyError(
            f'Check {options["id"]!r} needs a `measure`: a name, such as "coverage", or a function. '
            "In `decide` it may give `estimate`, `mcse` and `n` instead."
        )
    return Check(value=measure, **options)


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _where(value) if name == "where" else _unboxed(value) for name, value in given.items()}


def _where(where: Any) -> Any:
    """A vector has several levels. A level that is itself a vector stands in a list."""
    if isinstance(where, list):
        return [_where(selection) for selection in where] or {}
    if not isinstance(where, dict):
        raise StudyError('`where` must be a named list, such as list(n = 400, method = "maic").')
    unboxed = {name: _unboxed(levels) for name, levels in where.items()}
    return {name: list(levels) if isinstance(levels, tuple) else levels for name, levels in unboxed.items()}


def _elements(
    given: Any, what: str, known: Collection[str], required: Collection[str] = ()
) -> dict[str, Any]:
    """The elements of a named list that are not NULL."""
    if given != [] and (not isinstance(given, dict) or given == _FUNCTION or not all(given)):
        raise StudyError(f"{what} must be a list with a name for each element.")
    for name in given:
        if name not in known:
            raise StudyError(
                f"`{name}` is not an element of {what[0].lower()}{what[1:]}. {suggestion(name, known)}"
            )
    elements = {name: value for name, value in dict(given).items() if value is not None}
    for name in required:
        if name not in elements:
            raise StudyError(f"{what} needs an element `{name}`.")
    return elements


def _lists(given: Any, what: str) -> list[Any]:
    """The lists in a list, whose own names do not matter. One may also stand alone."""
    if given is None:
        return []
    items = list(given.values()) if isinstance(given, dict) else given
    if all(isinstance(item, dict | None) for item in items):
        return [item for item in items if item is not None]
    if isinstance(given, dict):
        return [given]
    raise StudyError(f'{what} must be a list of lists, such as list(list(id = "covers", ...)).')


def _unboxed(value: Any) -> Any:
    """R has no single values, only vectors of length one."""
    if isinstance(value, list):
        return [_unboxed(item) for item in value]
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def _text(value: Any, name: str) -> str:
    if not isinstance(text := _unboxed(value), str):
        raise StudyError(f"`{name}` must be one piece of text.")
    return text


def _fields(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _required(kind: Any) -> list[str]:
    missing = dataclasses.MISSING
    return [
        field.name
        for field in dataclasses.fields(kind)
        if field.default is missing and field.default_factory is missing
    ]
