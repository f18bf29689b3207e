"""A study, as its author declares it."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from itcq import limits
from itcq.errors import StudyError
from itcq.study.cells import Cell, keyed_cells
from itcq.study.claims import Claim, validate_claims
from itcq.study.compare import Comparison
from itcq.study.design import PILOT_SUFFIX, Design
from itcq.study.selection import Selector
from itcq.study.until import Until, check_where, whole

if TYPE_CHECKING:
    import pandas as pd
    from numpy.random import Generator

    from itcq.study.findings import Figure, Finding, Table

Repeats = int | Until | Callable[[Cell], int | Until]

_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


@dataclass(frozen=True)
class Pilot:
    """A smaller design for `--pilot`. By default: every cell, and a tenth of the reps, from 2 to 20."""

    cells: Iterable[Cell] | pd.DataFrame | None = None
    repeats: Repeats | None = None


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The study's account of itself for the report, as plain text under the ADEMP headings."""

    title: str = ""
    aims: str = ""
    design: str = ""
    estimands: str = ""
    methods: str = ""
    performance: str = ""


@dataclass
class Study:
    """A simulation study: `run(cell, rng)` is called once for every cell and rep.

    `per_cell(cell, rng)` runs once for each cell, and tasks find what it returns in `cell`. `timings`
    names the metrics that are measurements, and so differ when a task is run again.

    `decide`, `tables` and `figures` get the rows of `results_<study>` as a DataFrame, which may be
    incomplete. `prepare` runs once in each worker, untimed; it may return a dict of versions to
    record, and raises `Blocked` if the machine lacks something. `files` are those that the study
    depends on besides the modules it imports, relative to its folder. `reference` is the method that
    relative precision is measured against. A finding is undetermined when a check has less than
    `min_complete` of its registered reps. docs/studies.md has the details.
    """

    name: str
    cells: Iterable[Cell] | pd.DataFrame
    repeats: Repeats
    seed: int
    run: Callable[[Cell, Generator], Any]
    _: KW_ONLY
    per_cell: Callable[[Cell, Generator], Mapping[str, Any]] | None = None
    claims: Sequence[Claim] = ()
    decide: Callable[[pd.DataFrame], Sequence[Finding]] | None = None
    prepare: Callable[[], Mapping[str, str] | None] | None = None
    timeout: float | None = None
    max_memory: float | str | None = None
    files: Sequence[str | os.PathLike[str]] = ()
    pilot: Pilot = field(default_factory=Pilot)
    protocol: Protocol | str = ""
    departures: Sequence[str] = ()
    reference: str | None = None
    min_complete: float = 0.9
    level: float = 0.95
    timings: Sequence[str] = ()
    tables: Callable[[pd.DataFrame], Sequence[Table]] | None = None
    figures: Callable[[pd.DataFrame], Sequence[Figure]] | None = None

    def __post_init__(self) -> None:
        check_study_name(self.name)
        if isinstance(self.cells, Sized) and isinstance(self.repeats, int):  # Keying cells takes seconds.
            self._check_size("has", len(self.cells) * self.repeats)
        self._cells = keyed_cells(self.cells)
        self.cells = list(self._cells.values())
        self.orders: dict[str, list[str]] = {}  # The levels of each R factor, as the study orders them.
        self.seed = whole(self.seed, "`seed`", minimum=0)
        for name in ("run", "per_cell", "decide", "prepare", "tables", "figures"):
            given = getattr(self, name)
            if not callable(given) and (given is not None or name == "run"):
                raise StudyError(f"`{name}` must be a function, not {type(given).__name__}.")
        if self.timeout is not None and not _positive(self.timeout):
            raise StudyError(f"`timeout` must be a positive number of seconds, not {self.timeout!r}.")
        if not (_positive(self.min_complete) and self.min_complete <= 1):
            raise StudyError(f"`min_complete` must be above 0 and at most 1, not {self.min_complete!r}.")
        if not (_positive(self.level) and self.level < 1):
            raise StudyError(f"`level` must lie between 0 and 1, such as 0.95, not {self.level!r}.")
        if not isinstance(self.pilot, Pilot):
            raise StudyError("`pilot` must be a Pilot, such as Pilot(repeats=5).")
        if not isinstance(self.protocol, Protocol | str):
            raise StudyError("`protocol` must be text or a Protocol.")
        self.memory_limit = _bytes(self.max_memory)
        self.files = _listed(self.files, "files", str | os.PathLike)
        self.departures = _listed(self.departures, "departures", str)
        self.timings = _listed(self.timings, "timings", str)
        self._designs = {pilot: self._design(pilot=pilot) for pilot in (False, True)}
        validate_claims(self)

    @property
    def methods(self) -> list[str]:
        """The methods that `run` declares, as one made by `compare` does."""
        return list(self.run.methods) if isinstance(self.run, Comparison) else []

    def design(self, *, pilot: bool = False) -> Design:
        """The tasks that this study, or its pilot, registers."""
        return self._designs[pilot]

    def _design(self, *, pilot: bool) -> Design:
        cells = self._cells if not pilot or self.pilot.cells is None else keyed_cells(self.pilot.cells)
        given = self.pilot.repeats if pilot and self.pilot.repeats is not None else self.repeats
        rules = {key: given(cell) if callable(given) else given for key, cell in cells.items()}
        repeats = {
            key: rule.least if isinstance(rule, Until) else whole(rule, "`repeats`", minimum=1)
            for key, rule in rules.items()
        }
        if pilot and self.pilot.repeats is None:
            return Design(self.seed, cells, {key: min(n, max(2, n // 10), 20) for key, n in repeats.items()})
        design = Design(self.seed, cells, repeats, self._stopping_rules(cells, rules))
        self._check_size("may reach" if design.until else "has", design.most_tasks)
        return design

    def _check_size(self, verb: str, tasks: int) -> None:
        if tasks > limits.TASKS:
            raise StudyError(f"{self.name} {verb} {tasks:,} tasks; the limit is {limits.TASKS:,}.")

    def _stopping_rules(self, cells: Mapping[str, Cell], rules: Mapping[str, object]) -> dict[str, Until]:
        """The rule of each cell that has one and is in its `where`."""
        until = {key: rule for key, rule in rules.items() if isinstance(rule, Until)}
        if not until:
            return {}
        selector, keys, covered = Selector(cells.values()), list(cells), {}
        for rule in dict.fromkeys(until.values()):
            check_where(rule.where, selector, self.methods, "The stopping rule")
            covered[rule] = {keys[number] for number in selector.cells(rule.where)} if rule.where else cells
        return {key: rule for key, rule in until.items() if key in covered[rule]}


def check_study_name(name: object) -> None:
    """Refuse a name that could not be part of a view's name or a file's."""
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise StudyError(f"A study's name must be printable text, not {name!r}.")
    if len(name.encode()) > 46:  # With 'superseded_' and '-pilot' it must fit in a PostgreSQL name.
        raise StudyError(f"The study name {name[:80]!r} is longer than 46 bytes.")
    if name.endswith(PILOT_SUFFIX):
        raise StudyError(f"A study's name cannot end in {PILOT_SUFFIX!r}: `--pilot` adds that.")


def _listed(given: Any, what: str, kind: Any) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if given is not None and not all(isinstance(item, kind) for item in items):
        raise StudyError(f"`{what}` must be a list of text, not {given!r}.")
    return [] if given is None else items


def _positive(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def _bytes(size: Any) -> int | None:
    if size is None:
        return None
    written = re.fullmatch(r"(\d+\.?\d*) ?([KMGT])I?B?", str(size).strip().upper())
    amount = float(written[1]) * _UNITS[written[2]] if written else size
    if not _positive(amount) or amount < _UNITS["M"]:
        raise StudyError(f"`max_memory` must be a size such as '2GB', or a number of bytes, not {size!r}.")
    return int(amount)
