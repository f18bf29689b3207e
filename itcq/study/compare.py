"""Several methods on the same simulated data."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from numpy.random import Generator, mtrand

from itcq.errors import Blocked, Crashed, StudyError
from itcq.study.cells import Cell
from itcq.study.rows import Failure, Row, check_label, clean_rows
from itcq.study.seeds import method_rng, watch_for_reseeding

Data = TypeVar("Data")

# SciPy's frozen distributions refer to this stream, and a copy of it would repeat its numbers.
_GLOBAL = mtrand._rand


@dataclass(frozen=True, eq=False)
class Comparison(Generic[Data]):
    """A `run` that declares its parts, so that itcq can run, time and redo each method by itself."""

    generate: Callable[[Cell, Generator], Data]
    methods: Mapping[str, Callable[[Data, Cell, Generator], Any]]

    def apply(self, name: str, data: Data, cell: Cell, task_rng: Generator) -> Any:
        """Call one method, with its own random stream and its own copy of the data."""
        own_rng = method_rng(task_rng, name)
        return self.methods[name](deepcopy(data, {id(_GLOBAL): _GLOBAL}), cell, own_rng)

    def __call__(self, cell: Cell, rng: Generator) -> list[Row]:
        """The rows of every method, for a `run` that uses a comparison as one of its steps."""
        data = self.generate(cell, rng)
        rows = []
        for name in self.methods:
            watch_for_reseeding()
            try:
                rows += clean_rows(self.apply(name, data, cell, rng), (), name)
            except (Blocked, Crashed):
                raise
            except (Exception, SystemExit) as error:
                rows.append({"error": Failure.of(error), "method": name})
        return rows


def compare(
    generate: Callable[[Cell, Generator], Data],
    methods: Mapping[str, Callable[[Data, Cell, Generator], Any]],
) -> Comparison[Data]:
    """A study's `run` that calls `generate(cell, rng)` once, then each `method(data, cell, rng)`.

    A method returns a row, or a row for each estimand. It gets its own copy of the data and a random
    stream that depends on its name, so adding, removing or reordering methods changes no other's numbers.
    A method that raises, crashes or passes a limit fails alone.
    """
    if not callable(generate) or not isinstance(methods, Mapping) or not methods:
        raise StudyError("Call compare(generate, {'name': method, ...}) with at least one method.")
    for name, method in methods.items():
        if not isinstance(name, str) or not callable(method):
            raise StudyError(f"compare needs a text name and a function, not {name!r}: {method!r}.")
        check_label(name)
    return Comparison(generate, methods)
