"""What `per_cell` returned, as JSON that holds only data, and back again exactly.

Numbers, text, lists and dicts stand as themselves, so SQL can read them. Anything else is an object whose
key "$" names its kind.
"""

import base64
import json
import math
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from itcq import limits
from itcq.errors import StudyError
from itcq.study.cells import FrozenCell
from itcq.study.values import plain

_R_BYTES = "$R"
_KINDS = "numbers, booleans, text, None, lists, dicts, NumPy arrays and pandas tables"


def encode(returned: object, factors: Collection[str], r_bytes: bytes | None = None) -> str:
    """Check what `per_cell` returned, and give its JSON.

    From R, `r_bytes` has all of it in R's own format, and `returned` has None for what Python cannot read.
    """
    if not isinstance(returned, Mapping):
        raise StudyError(
            f"`per_cell` must return a dict such as {{'truth': 0.3}}, not {type(returned).__name__}."
        )
    for name, value in returned.items():
        if not isinstance(name, str):
            raise StudyError(f"The names that `per_cell` returns must be text, not {name!r}.")
        if name in factors:
            raise StudyError(f"`per_cell` returned {name!r}, which is a factor. Give it another name.")
        if name in ("truth", "truth_mcse"):
            _check_truth(name, value)
    if r_bytes is None:
        stored = _Encoder().encode(dict(returned), "per_cell")
    elif len(r_bytes) > limits.CELL_BYTES:
        raise _too_large()
    else:
        readable = {name: value for name, value in returned.items() if value is not None and name != "$"}
        stored = _Encoder().encode(readable, "per_cell")
        stored[_R_BYTES] = base64.b64encode(r_bytes).decode()
    text = json.dumps(stored, separators=(",", ":"))
    if len(text) > 2 * limits.CELL_BYTES:
        raise _too_large()
    return text


def decode(text: str) -> dict[str, Any]:
    """The values again. Arrays and dicts are read-only, since every task of the cell shares them."""
    return dict(json.loads(text, object_hook=_decode_object))


def r_bytes_of(text: str) -> bytes:
    """The `r_bytes` that `encode` was given."""
    return base64.b64decode(json.loads(text)[_R_BYTES])


def truths(value: Any) -> Mapping[str | None, Any]:
    """A `truth` or `truth_mcse` by estimand. One that is not named by estimand stands under None."""
    return dict(value.items()) if hasattr(value, "items") else {None: value}


def _check_truth(name: str, value: object) -> None:
    for estimand, number in truths(value).items():
        is_number = np.ndim(number) == 0 and isinstance(plain(number, name), int | float | None)
        if not (is_number and isinstance(estimand, str | None)):
            raise StudyError(
                f"The {name!r} of `per_cell` must be one number, or a dict with a number for each "
                f"estimand's name, not {type(value).__name__} {str(value)[:60]}."
            )


def _too_large() -> StudyError:
    return StudyError(
        f"`per_cell` returned more than the limit of {limits.CELL_BYTES // 2**20} MB. "
        "Return a summary, or a seed from which each task can make the rest."
    )


class _Encoder:
    """Counts the bytes as it goes, so that too much is refused before it is copied."""

    def __init__(self) -> None:
        self._bytes = 0

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > limits.CELL_BYTES:
            raise _too_large()

    def encode(self, value: Any, name: str) -> Any:
        pandas = sys.modules.get("pandas")  # A value can come from pandas only if that is loaded.
        if isinstance(value, np.ndarray) and value.ndim:
            return self._array(value, name)
        if pandas and isinstance(value, pandas.DataFrame):
            columns = [self._column(column, name) for _, column in value.items()]
            return {"$": "table", "columns": columns, **self._axes(name, value.index, value.columns)}
        if pandas and isinstance(value, pandas.Series):
            labels = self._axes(name, value.index, pandas.Index([value.name], dtype=object))
            return {"$": "series", "columns": [self._column(value, name)], **labels}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key != "$" for key in value):
                return {key: self.encode(item, key) for key, item in value.items()}
            return {"$": "dict", "items": [self.encode(list(pair), name) for pair in value.items()]}
        if type(value) in (list, tuple):
            items = [self.encode(item, name) for item in value]
            return items if isinstance(value, list) else {"$": "tuple", "items": items}
        return self._scalar(value, name)

    def _scalar(self, value: Any, name: str) -> Any:
        self._count(len(value) if isinstance(value, str) else 8)
        if isinstance(value, float | np.floating) and not math.isfinite(value):
            return {"$": "float", "value": repr(float(value))}
        try:
            return value if isinstance(value, str) else plain(value, name)
        except StudyError:
            raise StudyError(
                f"{name!r} from `per_cell` is of type {type(value).__name__}, which cannot be stored. "
                f"It may return {_KINDS}."
            ) from None

    def _array(self, array: np.ndarray[Any, Any], name: str) -> dict[str, Any]:
        if isinstance(array, np.ma.MaskedArray | np.matrix) or array.dtype.kind not in "biufcUMmO":
            raise StudyError(f"{name!r} from `per_cell` is not a plain array of numbers, text or times.")
        if array.dtype.kind == "O":
            return {"$": "objects", "shape": array.shape, "items": self.encode(array.ravel().tolist(), name)}
        self._count(array.nbytes)
        content = base64.b64encode(array.tobytes()).decode()
        return {"$": "array", "dtype": array.dtype.str, "shape": array.shape, "base64": content}

    def _column(self, column: Any, name: str) -> dict[str, Any]:
        """A pandas column or a level of an index, with its type."""
        if column.dtype == "category":
            array = column.array
            categories = self._column(array.categories, name)
            return {
                "codes": self._array(array.codes, name),
                "categories": categories,
                "ordered": array.ordered,
            }
        is_numpy = isinstance(column.dtype, np.dtype)
        values = column.to_numpy() if is_numpy else column.to_numpy(object, na_value=None)
        return {"values": self._array(values, name), "dtype": str(column.dtype)}

    def _axes(self, name: str, rows: Any, columns: Any) -> dict[str, Any]:
        return {
            axis: [
                {"name": self.encode(label, name), **self._column(index.get_level_values(level), name)}
                for level, label in enumerate(index.names)
            ]
            for axis, index in (("index", rows), ("names", columns))
        }


def _decode_object(stored: dict[str, Any]) -> Any:
    match stored.get("$"):
        case None:
            return FrozenCell(stored)
        case "float":
            return float(stored["value"])
        case "tuple":
            return tuple(stored["items"])
        case "dict":
            return FrozenCell(stored["items"])
        case "array":
            return np.frombuffer(base64.b64decode(stored["base64"]), stored["dtype"]).reshape(stored["shape"])
        case "objects":
            array = np.fromiter(stored["items"], object, len(stored["items"])).reshape(stored["shape"])
            array.flags.writeable = False
            return array
        case kind:
            table = _decode_table(stored)
            return table if kind == "table" else table.iloc[:, 0]


def _decode_table(stored: Mapping[str, Any]) -> Any:
    import pandas as pd

    def column(part: Mapping[str, Any]) -> Any:
        if "codes" in part:
            categories = pd.Index(column(part["categories"]))
            return pd.Series(pd.Categorical.from_codes(part["codes"], categories, part["ordered"]))
        return pd.Series(part["values"], dtype=part["dtype"])

    def axis(levels: list[Mapping[str, Any]]) -> Any:
        indexes = [pd.Index(column(level), name=level["name"]) for level in levels]
        return indexes[0] if len(indexes) == 1 else pd.MultiIndex.from_arrays(indexes)

    index = axis(stored["index"])
    table = pd.DataFrame(dict(enumerate(map(column, stored["columns"]))), index=range(len(index)))
    return table.set_axis(index).set_axis(axis(stored["names"]), axis=1)
