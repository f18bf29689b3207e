"""Running one task, the same way for a worker and for `itcq replay`."""

from collections.abc import Mapping

from itcq.study.generators import generators_in
from itcq.study.importing import own_modules
from itcq.study.rows import Failure, Result, as_result, clean_rows
from itcq.study.seeds import adopt, seed_loading, task_rng, watch_for_reseeding
from itcq.study.study import Study


class Executor:
    def __init__(self, study: Study, *, pilot: bool) -> None:
        self._study, self._pilot = study, pilot
        self._design = study.design(pilot=pilot)

    def prepare(self) -> dict[str, str]:
        """Run the study's `prepare`, then that of its `run` if it has one. Returns the versions they name."""
        versions: dict[str, str] = {}
        seed_loading()
        for prepare in (self._study.prepare, getattr(self._study.run, "prepare", None)):
            if prepare and isinstance(named := prepare(), Mapping):
                versions |= {str(name): str(version) for name, version in named.items()}
        adopt(generators_in(own_modules()))
        return versions

    def run(self, key: str, rep: int) -> list[Result]:
        design = self._design
        returned = self._study.run(design.cells[key], task_rng(design.seed, key, rep, pilot=self._pilot))
        watch_for_reseeding()
        return [as_result(row) for row in clean_rows(returned, design.factors)]


def failed(error: BaseException) -> list[Result]:
    """The results of a task that raised."""
    return [as_result({"error": Failure.of(error)})]
