"""The names and values that can be stored exactly, for factors and metrics alike."""

import math
import sys
from collections.abc import Iterable

from itcq import limits
from itcq.errors import StudyError

Value = bool | int | float | str | None

RESERVED = ("task_id", "rep", "method", "error", "cpu_seconds", "load_average", "code_hash")


def check_names(names: Iterable[object], role: str, factors: Iterable[str] = ()) -> None:
    """Refuse names that could not each be a column of the results."""
    taken = {name: f"the reserved column {name!r}" for name in RESERVED}
    taken |= {name.lower(): f"the factor {name!r}" for name in factors}
    for name in names:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise StudyError(f"A {role}'s name must be printable text, not {name!r}.")
        if len(name.encode()) > limits.NAME_BYTES:
            raise StudyError(f"The {role} name {name[:80]!r} is longer than {limits.NAME_BYTES} bytes.")
        if name.lower() in taken:
            other = taken[name.lower()]
            case = " (SQL ignores case)" * (not other.endswith(repr(name)))
            stored = role == "metric" and not other.startswith("the metric")
            advice = "Rename it" + ", or leave it out: itcq stores that itself" * stored
            raise StudyError(f"The {role} {name!r} collides with {other}{case}. {advice}.")
        taken[name.lower()] = f"the {role} {name!r}"


def plain(value: object, name: object) -> Value:
    """`value` as a built-in scalar, with None for every kind of missing value."""
    if isinstance(value, float):
        return float(value) if value == value else None
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise StudyError(f"{name!r} does not fit in a 64-bit integer. Make it a float or text.")
        return int(value)
    if isinstance(value, str):
        return _text(value, name)
    # A value can come from NumPy or pandas only if they are loaded already.
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and isinstance(value, numpy.generic | numpy.ndarray) and value.ndim == 0:
        if type(value).__module__.startswith("numpy.ma") and numpy.ma.is_masked(value):
            return None
        if value.dtype.kind == "f":
            if numpy.isfinite(value) and math.isinf(float(value)):
                raise StudyError(f"{name!r} is too large for a 64-bit float.")
            return plain(float(value), name)
        if value.dtype.kind in "biuU":
            return plain(value.item(), name)
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    raise StudyError(
        f"{name!r} is of type {type(value).__name__}, which cannot be stored. "
        "Use one number, boolean, text or None."
    )


def _text(value: str, name: object) -> str:
    if len(value) > limits.TEXT:
        raise StudyError(f"{name!r} is longer than the limit of {limits.TEXT:,} characters.")
    text = storable(value)
    if text != value:
        raise StudyError(f"{name!r} holds a NUL or a broken Unicode character, which cannot be stored.")
    return text


def storable(text: str) -> str:
    """`text` with what no database accepts written as escapes."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")
