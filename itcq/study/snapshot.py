"""What registration fixes about a study, and the check that its files still say the same."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from itcq.errors import CodeUnavailable, StudyError
from itcq.study.code import Code
from itcq.study.design import Design
from itcq.study.loading import is_file, loaded, main_file
from itcq.study.machine import cache_folder
from itcq.study.study import PILOT_SUFFIX, Protocol, Study


@dataclass(frozen=True)
class Snapshot:
    """A study as plain data.

    `source` is a built-in name or an absolute path. `about` has `protocol` (the fields of `Protocol`),
    `departures`, `reference` and `min_complete`, and for a pilot `planned`, the full design's JSON.
    """

    name: str
    pilot: bool
    source: str
    design_json: str
    design_hash: str
    code: Code
    about: dict[str, Any]

    @classmethod
    def take(cls, source: str, *, pilot: bool) -> Self:
        """Import a study and record it."""
        source = str(main_file(source)) if is_file(source) else source
        with loaded(source) as (study, code):
            return cls._of(study, code, source, pilot=pilot)

    @classmethod
    def _of(cls, study: Study, code: Code, source: str, *, pilot: bool) -> Self:
        design = study.design(pilot=pilot)
        protocol = Protocol(aims=study.protocol) if isinstance(study.protocol, str) else study.protocol
        about = {
            "protocol": asdict(protocol),
            "departures": list(study.departures),
            "reference": study.reference,
            "min_complete": float(study.min_complete),
        }
        if pilot:
            about["planned"] = study.design().to_json()
        name = study.name + PILOT_SUFFIX * pilot
        snapshot = cls(name, pilot, source, design.to_json(), design.hash, code, about)
        vars(snapshot)["design"] = design  # As typed, and without parsing the JSON again.
        return snapshot

    @cached_property
    def design(self) -> Design:
        return Design.from_json(self.design_json)

    @property
    def folder(self) -> Path:
        return main_file(self.source).parent

    def located(self) -> Self:
        """This snapshot, pointing at the working directory if its files are there and not where they were."""
        if is_file(self.source) and not Path(self.source).exists() and self.code.is_in(Path.cwd()):
            return replace(self, source=str(Path.cwd() / Path(self.source).name))
        return self

    def changes_from(self, old: "Snapshot") -> list[str]:
        """Lines that say how the design and code differ from `old`; none if they do not."""
        design = [] if self.design_hash == old.design_hash else self.design.changes_from(old.design)
        return [*design, *self.code.changes_from(old.code)]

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

    @contextmanager
    def opened(self) -> Iterator[Study]:
        """The live study, imported from its files as by `loaded`, if they are what was registered."""
        # numba's cache misses an edit to a function in another file.
        os.environ["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba" / self.code.hash[:16])
        with ExitStack() as stack:
            try:
                study, code = stack.enter_context(loaded(self.source))
                changes = self._of(study, code, self.source, pilot=self.pilot).changes_from(self)
            except StudyError as error:
                moved = is_file(self.source) and not Path(self.source).exists()
                advice = " If it has moved, run `itcq init` with its new path." if moved else ""
                raise CodeUnavailable(f"{error}{advice}") from error
            if changes:
                raise CodeUnavailable(self.refusal(changes))
            yield study
