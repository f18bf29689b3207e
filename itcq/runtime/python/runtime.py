"""The `Runtime` of a study that is written in Python."""

from __future__ import annotations

import platform
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from itcq.errors import StudyError
from itcq.runtime.protocol import Debug
from itcq.runtime.python.execution import Execution
from itcq.runtime.python.generators import generators_in
from itcq.runtime.python.import_guard import ImportGuard
from itcq.runtime.python.importing import on_import, own_modules
from itcq.runtime.python.isolation import ending_forks
from itcq.runtime.python.loading import Loaded, imported
from itcq.runtime.python.observing import Observer
from itcq.runtime.r.rfunction import R_VERSIONS
from itcq.study.code import Code
from itcq.study.description import Fingerprints
from itcq.study.findings import Figure, Finding, Table
from itcq.study.parts import Part, Task
from itcq.study.seeds import adopt, seed_loading

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


@contextmanager
def load_python(path: Path, built_in: str | None, *, pilot: bool, debug: Debug) -> Iterator[PythonRuntime]:
    with imported(path, built_in) as loaded, ExitStack() as until_unloaded:
        yield PythonRuntime(loaded, until_unloaded, pilot=pilot, debug=debug)


class PythonRuntime:
    _execution: Execution  # It is made by `prepare`.

    def __init__(self, loaded: Loaded, until_unloaded: ExitStack, *, pilot: bool, debug: Debug) -> None:
        self.study, self.code = loaded.study, loaded.code
        self._loaded, self._pilot, self._debug = loaded, pilot, debug
        self.locale: dict[str, str] = {}
        self._until_unloaded = until_unloaded
        self._tools: dict[str, str] = {}
        self._libraries: dict[str, str] = {}
        self._modules_seen = 0

    def fingerprints(self) -> Fingerprints:
        from itcq.runtime.python.fingerprints import fingerprints

        return fingerprints(self._loaded, pilot=self._pilot)

    def unchanged_since(self, old: Code) -> Fingerprints:
        from itcq.runtime.python.fingerprints import unchanged_since

        return unchanged_since(old, self._loaded, pilot=self._pilot)

    def prepare(self) -> None:
        from itcq.runtime.python.pools import seed_jobs, seeding_processes

        loaded, enter = self._loaded, self._until_unloaded.enter_context
        guard = ImportGuard(self.code, loaded.path.parent)
        enter(on_import(guard.check))
        enter(seeding_processes(loaded.path if own_modules() else None, loaded.folders.path_before))
        seed_loading()
        # It is watched so that a cache which it writes is not taken for an input of the next load.
        with Observer(loaded.path.parent).watching(), ending_forks():
            for prepare in (self.study.prepare, getattr(self.study.run, "prepare", None)):
                if prepare and isinstance(named := prepare(), Mapping):
                    self._tools |= {str(name): str(version) for name, version in named.items()}
        guard.raise_refusal()
        adopt(generators_in(own_modules()))
        seed_jobs(loaded.sources.values())
        self._execution = Execution(self.study, guard=guard, pilot=self._pilot, debug=self._debug)
        enter(self._execution.constant_seeds.watching(own_modules().values()))

    def versions(self) -> dict[str, str]:
        if len(sys.modules) != self._modules_seen:
            self._modules_seen = len(sys.modules)
            self._libraries = {
                name: version
                for name, module in sys.modules.copy().items()
                if name.isidentifier() and name[0] != "_" and name not in sys.stdlib_module_names
                if isinstance(version := getattr(module, "__dict__", {}).get("__version__"), str)
            }
        return self._libraries | {"python": platform.python_version()} | self._tools | R_VERSIONS

    def run_cell(self, key: str) -> Part:
        return self._execution.run_cell(key)

    def run_batch(
        self, tasks: Sequence[Task], cell_data: Mapping[str, str], deadline: float
    ) -> Iterator[Part]:
        return self._execution.run_batch(tasks, cell_data, deadline)

    def decide(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Finding]:
        return _ask(self.study.decide, "decide", Finding, results)

    def tables(self, results: pd.DataFrame, performance: pd.DataFrame) -> list[Table]:
        return _ask(self.study.tables, "tables", Table, results)

    def figures(self, results: pd.DataFrame) -> list[Figure]:
        return _ask(self.study.figures, "figures", Figure, results)


def _ask(
    function: Callable[[pd.DataFrame], Any] | None, name: str, kind: type[T], results: pd.DataFrame
) -> list[T]:
    """What one of the study's functions makes of its own copy of the results."""
    if function is None:
        return []
    answer = function(results.copy())
    items = list(answer) if isinstance(answer, list | tuple | Iterator) else [answer]
    for item in items:
        if not isinstance(item, kind):
            raise StudyError(
                f"`{name}` must return a list of {kind.__name__}s, but gave {type(item).__name__}."
            )
    return items
