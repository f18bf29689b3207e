"""Running one task, the same way for a worker and for `itcq replay`."""

import json
from collections.abc import Mapping
from types import MappingProxyType

from itcq.study.rows import Result, as_result, clean_rows
from itcq.study.seeds import task_rng
from itcq.study.study import Study


class Executor:
    def __init__(self, study: Study, *, pilot: bool) -> None:
        self._study, self._pilot = study, pilot
        self._design = study.design(pilot=pilot)

    def prepare(self) -> dict[str, str]:
        """Run the study's `prepare`, then that of its `run` if it has one. Returns the versions they name."""
        versions: dict[str, str] = {}
        for prepare in (self._study.prepare, getattr(self._study.run, "prepare", None)):
            if prepare and isinstance(named := prepare(), Mapping):
                versions |= {str(name): str(version) for name, version in named.items()}
        return versions

    def run(self, key: str, rep: int) -> list[Result]:
        design = self._design
        # A cell that an amendment removed can still be retried or replayed.
        cell = design.cells[key] if key in design.cells else json.loads(key)
        returned = self._study.run(MappingProxyType(cell), task_rng(design.seed, key, rep, pilot=self._pilot))
        return [as_result(row) for row in clean_rows(returned, design.factors)]
