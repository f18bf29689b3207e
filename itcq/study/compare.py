"""Several methods on the same simulated data."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, TypeVar

from numpy.random import Generator, mtrand

from itcq.errors import Blocked, Crashed, StudyError
from itcq.study.cells import Cell
from itcq.study.rows import Failure, Row, clean_rows
from itcq.study.seeds import method_rng

Data = TypeVar("Data")

# SciPy's frozen distributions refer to this stream, and a copy of it would repeat its numbers.
_GLOBAL = mtrand._rand

on_failure: list[Callable[[BaseException], None]] = []  # for `itcq replay --pdb`


def compare(
    generate: Callable[[Cell, Generator], Data],
    methods: Mapping[str, Callable[[Data, Cell, Generator], Mapping[str, Any]]],
) -> Callable[[Cell, Generator], list[Row]]:
    """A study's `run` that calls `generate(cell, rng)` once, then each `method(data, cell, rng)`.

    A method gets its own copy of the data and a random stream that depends on its name, so adding,
    removing or reordering methods changes no other's numbers. A method that raises fails alone.
    """
    if not callable(generate) or not isinstance(methods, Mapping) or not methods:
        raise StudyError("Call compare(generate, {'name': method, ...}) with at least one method.")
    for name, method in methods.items():
        if not isinstance(name, str) or not callable(method):
            raise StudyError(f"compare needs a text name and a function, not {name!r}: {method!r}.")

    def run(cell: Cell, rng: Generator) -> list[Row]:
        data = generate(cell, rng)
        rows = []
        for name, method in methods.items():
            own_rng = method_rng(rng, name)
            own_data = deepcopy(data, {id(_GLOBAL): _GLOBAL})
            try:
                row, *more = clean_rows(method(own_data, cell, own_rng), tuple(cell))
                if more:
                    raise StudyError("A method of `compare` must return one row.")
            except (Blocked, Crashed):
                raise
            except (Exception, SystemExit) as error:
                for hook in on_failure:
                    hook(error)
                row = {"error": Failure.of(error)}
            rows.append(row | {"method": name})
        return rows

    return run
