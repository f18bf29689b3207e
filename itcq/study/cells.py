"""Cells: building them, checking them, and the text that is their identity."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, NoReturn

from itcq import limits
from itcq.errors import StudyError
from itcq.study.values import Value, check_names, plain

Cell = Mapping[str, Any]

_VECTOR_LENGTH = 100  # The most values that one level may have.
_TOO_MANY = f"A study may have at most {limits.CELLS:,} cells."


class FrozenCell(dict[str, Any]):
    """A cell as tasks get it: read-only, but unlike a mapping proxy it can be copied and pickled."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A cell is read-only. Make a copy with dict(cell).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return FrozenCell, (dict(self),)


def grid(**factors: object) -> list[dict[str, Any]]:
    """Every combination of the factors' levels. A lone value is a factor with one level.

    A level that is a vector goes inside the list of levels, as in `grid(weights=[(1, 1), (2, 1)])`.

    >>> grid(n=[10, 50], link="logit")
    [{'n': 10, 'link': 'logit'}, {'n': 50, 'link': 'logit'}]
    """
    _check_factors(factors)
    levels = [_levels(given) for given in factors.values()]
    if math.prod(map(len, levels)) > limits.CELLS:
        raise StudyError(_TOO_MANY)
    return [dict(zip(factors, values, strict=True)) for values in itertools.product(*levels)]


def _check_factors(factors: Sized) -> None:
    if len(factors) > limits.FACTORS:
        raise StudyError(f"A study may have at most {limits.FACTORS} factors.")


def _levels(given: object) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    if isinstance(given, set | frozenset):
        return sorted(given, key=repr)  # A set's order differs between processes.
    return list(itertools.islice(given, limits.CELLS + 1))


def cell_key(cell: Cell) -> str:
    """The canonical JSON that identifies a cell and so fixes its seeds. It can never change."""
    return "{" + ",".join(f"{_encode(name)}:{level_json(cell[name])}" for name in sorted(cell)) + "}"


def parse_cell(key: str) -> dict[str, Any]:
    """The values in a cell's key. A level that is a vector is a tuple."""
    return {
        name: tuple(level) if isinstance(level, list) else level for name, level in json.loads(key).items()
    }


def level_json(value: Value | Sequence[Value]) -> str:
    """A level as it stands in a cell's key, which is also how tables show a vector."""
    if isinstance(value, tuple | list):
        return f"[{','.join(map(level_json, value))}]"
    if isinstance(value, float):
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"  # Valid JSON, which readers take as infinite.
        if value.is_integer() and abs(value) < 2**63:
            value = int(value)
    return _encode(value)


_encode = json.JSONEncoder(ensure_ascii=False).encode


def keyed_cells(given: Any) -> dict[str, Cell]:
    """The cells of a list of mappings or a DataFrame, checked, by their keys."""
    if isinstance(given, Sized) and len(given) > limits.CELLS:
        raise StudyError(_TOO_MANY)
    if hasattr(given, "columns") and hasattr(given, "itertuples"):
        names = list(given.columns)
        check_names(names, "factor")
        given = (dict(zip(names, row, strict=True)) for row in given.itertuples(index=False, name=None))
    if isinstance(given, Mapping | str) or not isinstance(given, Iterable):
        raise StudyError("`cells` must be a list of dicts or a DataFrame, such as grid(n=[10, 50]).")
    cells: dict[str, Cell] = {}
    factors: dict[str, None] = {}
    for item in given:
        if not isinstance(item, Mapping):
            raise StudyError(f"Each cell must be a dict of factor values, not {item!r}.")
        if not item.keys() <= factors.keys():
            factors |= dict.fromkeys(item)
            _check_factors(factors)
            check_names(factors, "factor")
        cell = FrozenCell({name: _level(value, name) for name, value in item.items()})
        key = cell_key(cell)
        if key in cells:
            raise StudyError(f"Duplicate cell: {key} is listed twice. Use `repeats` to run a cell again.")
        cells[key] = cell
        if len(cells) > limits.CELLS:
            raise StudyError(_TOO_MANY)
    if not cells:
        raise StudyError("A study needs at least one cell. With no factors, use cells=[{}].")
    return cells


def _level(value: Any, name: str) -> Value | tuple[Value, ...]:
    if not (isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1):
        return plain(value, name)
    if len(value) > _VECTOR_LENGTH:
        raise StudyError(
            f"A level of {name!r} has {len(value):,} values; the limit is {_VECTOR_LENGTH}. "
            "Give the level a name, and look its values up by that."
        )
    return tuple(plain(item, name) for item in value)
