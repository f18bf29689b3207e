"""Which cells, methods and estimands a `where` selects."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from itcq.study.cells import Cell
from itcq.study.spelling import suggestion

Where = Mapping[str, Any] | Sequence[Mapping[str, Any]]

ROW_KEYS = ("method", "estimand")


def alternatives(where: Where) -> list[Mapping[str, Any]]:
    """The mappings of a `where`. A row is selected if it matches any of them."""
    return [where] if isinstance(where, Mapping) else list(where)


def as_level(given: Any) -> Any:
    """A level, or several, in Python's own hashable types."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, set | frozenset):
        given = sorted(given, key=repr)  # A set's order differs between processes.
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(as_level, given))
    return given


def levels_in(given: Any) -> tuple[Any, ...]:
    """A level or a list of levels, as a tuple of them."""
    level = as_level(given)
    return level if isinstance(level, tuple) else (level,)


class Selector:
    """An index of cells by their levels, so that a check for each of thousands of cells stays quick."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._having: dict[str, dict[Any, set[int]]] = {}
        self._count = 0
        for cell in cells:
            for factor, level in cell.items():
                self._having.setdefault(factor, defaultdict(set))[as_level(level)].add(self._count)
            self._count += 1

    def is_row_key(self, name: str) -> bool:
        """Whether the name selects rows within a cell. A factor called `estimand` stays a factor."""
        return name in ROW_KEYS and name not in self._having

    def cells(self, selection: Mapping[str, Any]) -> Collection[int]:
        """The numbers of the cells that have these levels."""
        each = [
            self._cells_with(name, given) for name, given in selection.items() if not self.is_row_key(name)
        ]
        return set.intersection(*sorted(each, key=len)) if each else range(self._count)

    def union(self, where: Where) -> set[int]:
        """The numbers of the cells that any of the mappings of a `where` selects."""
        return set().union(*map(self.cells, alternatives(where)))

    def mistakes(self, where: Where) -> Iterator[str]:
        """What `where` names that no cell has, as phrases to follow the name of a check."""
        for selection in alternatives(where):
            for name, given in selection.items():
                if self.is_row_key(name):
                    continue
                if name not in self._having:
                    hint = suggestion(name, [*self._having, *ROW_KEYS])
                    yield f"has {name!r} in `where`, which is not a factor. {hint}"
                    continue
                for level in self._wanted(name, given):
                    if not self._matching(name, level):
                        hint = suggestion(level, self._having[name])
                        yield f"has {name} = {level!r} in `where`, and no cell has that level. {hint}"
            if not self.cells(selection):
                yield f"has {dict(selection)!r} in `where`, and no cell has those levels together."

    def _cells_with(self, factor: str, given: Any) -> set[int]:
        if factor not in self._having:
            return set()
        levels = [level for wanted in self._wanted(factor, given) for level in self._matching(factor, wanted)]
        having = [self._having[factor][level] for level in levels]
        return having[0] if len(having) == 1 else set().union(*having)

    def _wanted(self, factor: str, given: Any) -> tuple[Any, ...]:
        """A list is several levels, unless the factor has that very vector as one."""
        level = as_level(given)
        return (level,) if isinstance(level, tuple) and self._matching(factor, level) else levels_in(level)

    def _matching(self, factor: str, wanted: Any) -> list[Any]:
        """The level itself, or else those that differ only by rounding, as 0.1 * 3 does from 0.3."""
        levels = self._having[factor]
        if wanted in levels:
            return [wanted]
        largest = max((abs(x) for x in levels if isinstance(x, float) and math.isfinite(x)), default=0)
        return [level for level in levels if _close(level, wanted, 1e-13 * largest)]


def _close(level: Any, wanted: Any, noise: float) -> bool:
    if isinstance(level, tuple) and isinstance(wanted, tuple) and len(level) == len(wanted):
        return all(_close(a, b, noise) for a, b in zip(level, wanted, strict=True))
    if {type(level), type(wanted)} in ({float}, {float, int}):
        # `noise` is for a level that should have been 0, such as the 2e-16 in np.arange(-1, 1, 0.1).
        return math.isclose(level, wanted, rel_tol=1e-12, abs_tol=0 if wanted else noise)
    return bool(level == wanted)
