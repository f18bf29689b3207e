"""The part of R's binary serialization format that RFunction speaks.

The format is version 2 in XDR byte order, from "R Internals", section 1.8. Base R reads and writes
it in one call, and doubles cross as their own eight bytes, so nothing is rounded.
"""

import math
import struct
from collections.abc import Mapping
from typing import Any, BinaryIO

_SYMBOL, _PAIR, _TEXT, _LOGICAL, _INTEGER, _DOUBLE, _CHARACTER, _LIST, _NULL = (
    1,
    2,
    9,
    10,
    13,
    14,
    16,
    19,
    254,
)
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)
_NA_INTEGER = -(2**31)
_NA_DOUBLE = struct.pack(">2I", 0x7FF00000, 1954)
_pack_two = struct.Struct(">2i").pack


def serialize(value: Any) -> bytes:
    """What R's `unserialize` turns into `value`. Every number becomes a double, as one typed in R is.

    A mapping becomes a named list, or a data frame if it holds columns of one length. A sequence
    becomes a vector, a 2-D array a matrix, None NA, and bytes the integers that they spell.
    """
    return _HEADER + _encode(value)


def unserialize(stream: BinaryIO) -> Any:
    """Read nested lists of vectors without attributes. Each becomes a list, and NA and NaN become None."""
    stream.read(len(_HEADER))
    return _decode(stream)


def _encode(value: Any) -> bytes:
    if isinstance(value, bytes):
        return _pack_two(_INTEGER, len(value) // 4) + value
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return _named_list(dict(value))
    if getattr(value, "ndim", 0) > 1:
        return _vector(value.ravel(order="F").tolist(), dim=_integers(*value.shape))
    return _vector(list(value) if _is_column(value) else [value])


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _named_list(items: dict[Any, Any]) -> bytes:
    attributes = {"names": _vector([str(name) for name in items])}
    lengths = {len(item) if _is_column(item) else None for item in items.values()}
    if len(lengths) == 1 and (rows := lengths.pop()) is not None:
        attributes |= {"class": _vector(["data.frame"]), "row.names": _integers(_NA_INTEGER, -rows)}
    return _item(_LIST, [_encode(item) for item in items.values()], attributes)


def _vector(values: list[Any], **attributes: bytes) -> bytes:
    values = [value.item() if hasattr(value, "item") else value for value in values]
    known = [value for value in values if value is not None]
    if all(isinstance(value, bool) for value in known):
        return _item(_LOGICAL, [_integer(_NA_INTEGER if v is None else v) for v in values], attributes)
    if all(isinstance(value, int | float) for value in known):
        return _item(_DOUBLE, [_double(value) for value in values], attributes)
    # pandas marks missing text with NaN.
    values = [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    if all(isinstance(value, str | None) for value in values):
        return _item(_CHARACTER, [_text(value) for value in values], attributes)
    kinds = " and ".join(sorted({type(value).__name__ for value in known}))
    raise TypeError(f"R cannot be sent {kinds} in one vector: use numbers, booleans or text.")


def _item(kind: int, elements: list[bytes], attributes: dict[str, bytes]) -> bytes:
    if not attributes:
        return _pack_two(kind, len(elements)) + b"".join(elements)
    flags = kind | _HAS_ATTRIBUTES | (_IS_OBJECT if "class" in attributes else 0)
    pairs = [_pack_two(_PAIR | _HAS_TAG, _SYMBOL) + _text(name) + item for name, item in attributes.items()]
    return b"".join([_pack_two(flags, len(elements)), *elements, *pairs, _integer(_NULL)])


def _integer(value: int) -> bytes:
    return struct.pack(">i", value)


def _integers(*values: int) -> bytes:
    return _item(_INTEGER, [_integer(value) for value in values], {})


def _double(value: float | None) -> bytes:
    if isinstance(value, int) and float(value) != value:
        raise ValueError(f"R cannot hold the integer {value} exactly: send it as text.")
    return _NA_DOUBLE if value is None else struct.pack(">d", value)


def _text(value: str | None) -> bytes:
    if value is None:
        return _pack_two(_TEXT, -1)
    if "\0" in value:
        raise ValueError(f"R cannot hold the NUL character in {value!r}.")
    encoded = value.encode()
    return _pack_two(_TEXT | _IS_UTF8, len(encoded)) + encoded


def _decode(stream: BinaryIO) -> Any:
    flags, length = struct.unpack(">2i", stream.read(8))
    kind = flags & 0xFF
    if kind == _TEXT:
        return None if length < 0 else stream.read(length).decode(errors="backslashreplace")
    if kind == _DOUBLE:
        return [None if math.isnan(x) else x for x in struct.unpack(f">{length}d", stream.read(8 * length))]
    if kind in (_LOGICAL, _INTEGER):
        cast = bool if kind == _LOGICAL else int
        return [
            None if x == _NA_INTEGER else cast(x)
            for x in struct.unpack(f">{length}i", stream.read(4 * length))
        ]
    return [_decode(stream) for _ in range(length)]
