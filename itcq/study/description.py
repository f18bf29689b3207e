"""A study as plain data: all that the database keeps of it, and all that is known without its code."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from itcq.study.code import Code
from itcq.study.design import PILOT_SUFFIX, Design
from itcq.study.until import check_measure

# Declarations need NumPy, which a command that only reads descriptions should not have to load.
if TYPE_CHECKING:
    from itcq.study.study import Study

EDITION = 2


def is_file(source: str) -> bool:
    """Whether a study's source is a path, rather than a built-in name."""
    return source.lower().endswith((".py", ".r"))


@dataclass(frozen=True, kw_only=True)
class Fingerprints:
    """Digests of the code that each part of a study can reach. While one is unchanged, its results stand.

    Each of the first three includes those before it, since a method works on what `generate` made, and
    `generate` on what `per_cell` did.
    """

    per_cell: str | None  # None if the study has no such step.
    task: str  # Of `generate`, or of a `run` that declares no methods.
    methods: dict[str, str]
    cells: list[str]  # Of the types of each cell's values, which its key leaves out, in the design's order.
    rules: str  # Of `decide` and all that it reaches.
    rule_words: list[str]  # The names and texts in that code, which include every metric that it reads.

    def of(self, method: str | None) -> str:
        """The fingerprint of a row with this method."""
        return self.task if method is None else self.methods.get(method, self.task)


@dataclass(frozen=True, kw_only=True)
class About:
    """What a study declares besides its design. The defaults are those of a study stored by itcq 0.1.0.

    In `edition` 1, metrics such as `estimand` and `truth_mcse` are ordinary ones with no meaning to itcq.
    """

    protocol: dict[str, str] = field(default_factory=dict)
    departures: list[str] = field(default_factory=list)
    reference: str | None = None
    min_complete: float = 0.9
    planned: str | None = None  # For a pilot, the JSON of the full design.
    edition: int = 1
    methods: list[str] = field(default_factory=list)  # Empty if `run` does not declare them.
    has_per_cell: bool = False
    claims: list[dict[str, Any]] = field(default_factory=list)
    level: float = 0.95
    timings: list[str] = field(default_factory=list)
    timeout: float | None = None
    memory_limit: int | None = None
    locale: dict[str, str] = field(default_factory=dict)  # How R sorts and parses, in every worker.
    orders: dict[str, list[str]] = field(default_factory=dict)  # The levels of each R factor.
    fingerprints: Fingerprints | None = None

    @classmethod
    def of(cls, study: Study, *, pilot: bool) -> Self:
        from itcq.study.claims import describe_claims
        from itcq.study.study import Protocol

        protocol = Protocol(aims=study.protocol) if isinstance(study.protocol, str) else study.protocol
        return cls(
            protocol=asdict(protocol),
            departures=list(study.departures),
            reference=study.reference,
            min_complete=float(study.min_complete),
            planned=study.design().to_json() if pilot else None,
            edition=EDITION,
            methods=study.methods,
            has_per_cell=study.per_cell is not None,
            claims=describe_claims(study.claims),
            level=float(study.level),
            timings=list(study.timings),
            timeout=None if study.timeout is None else float(study.timeout),
            memory_limit=study.memory_limit,
            orders=study.orders,
        )

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored: dict[str, Any] = json.loads(text)
        fingerprints = stored.pop("fingerprints", None)
        return cls(**stored, fingerprints=fingerprints and Fingerprints(**fingerprints))


@dataclass(frozen=True)
class Description:
    """One version of a study. `source` is a built-in name or an absolute path."""

    name: str
    pilot: bool
    source: str
    design_json: str
    design_hash: str
    code: Code
    about: About

    @classmethod
    def of(
        cls, study: Study, code: Code, source: str, *, pilot: bool, fingerprints: Fingerprints | None = None
    ) -> Self:
        _check_names_of_measures(study, code)
        design = study.design(pilot=pilot)
        name = study.name + PILOT_SUFFIX if pilot else study.name
        about = replace(About.of(study, pilot=pilot), fingerprints=fingerprints)
        description = cls(name, pilot, source, design.to_json(), design.hash, code, about)
        vars(description)["design"] = design  # This keeps the cells' types, and saves parsing the JSON.
        return description

    @cached_property
    def design(self) -> Design:
        return Design.from_json(self.design_json)

    def located(self) -> Self:
        """This description, pointing at the working directory if its files have moved there."""
        if is_file(self.source) and not Path(self.source).exists() and self.code.is_in(Path.cwd()):
            return replace(self, source=str(Path.cwd() / Path(self.source).name))
        return self

    def changes_from(self, old: Description) -> list[str]:
        """Lines that say how the design, claims and code differ from `old`; none if they do not."""
        from itcq.study.claims import claim_changes

        design = [] if self.design_hash == old.design_hash else self.design.changes_from(old.design)
        return [
            *design,
            *claim_changes(old.about.claims, self.about.claims),
            *self.code.changes_from(old.code),
        ]

    def refusal(self, changes: list[str]) -> str:
        """Why a changed study does not run, and what to do."""
        advice = (
            f"Run `itcq init --pilot {self.source}` to start the pilot again."
            if self.pilot
            else f"Undo the change, record it with `itcq amend {self.name} --reason TEXT`, "
            f"or start over with `itcq drop {self.name}`."
        )
        listed = "".join(f"  {line}\n" for line in changes)
        return f"{self.name} has changed since it was registered:\n{listed}{advice}"


def _check_names_of_measures(study: Study, code: Code) -> None:
    """Metrics are not declared, so only the study's text can tell one from a misspelt measure."""
    from itcq.study.claims import validate_measures

    source = "\n".join(file.text or "" for file in code.files.values())
    validate_measures(study.claims, source)
    for name in {rule.of for rule in study.design().until.values()}:
        check_measure(name, is_metric=len(re.findall(rf"\b{re.escape(name)}\b", source)) > 1)
