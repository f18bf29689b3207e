"""The part of R's binary serialization format that itcq speaks.

The format is version 2 in XDR byte order, from "R Internals", section 1.8. Base R reads and writes
it in one call, and doubles cross as their own eight bytes, so nothing is rounded.
"""

import io
import math
import struct
from collections.abc import Mapping
from typing import Any

SYMBOL, PAIR, TEXT, LOGICAL, INTEGER, DOUBLE, COMPLEX = 1, 2, 9, 10, 13, 14, 15
CHARACTER, LIST, RAW, NULL, REFERENCE = 16, 19, 24, 254, 255
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, IS_LATIN1, IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 14, 1 << 15
HEADER = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)
NA_INTEGER = -(2**31)
NA_DOUBLE = struct.pack(">2I", 0x7FF00000, 1954)
_pack_two = struct.Struct(">2i").pack
HEADER_BYTES = len(HEADER)


class Record(dict[str, Any]):
    """Becomes a named list, and never a data frame."""


class Items(list[Any]):
    """Becomes a list without names, and never a vector."""


class Raw(bytes):
    """Becomes a raw vector."""


def serialize(value: Any) -> bytes:
    """What R's `unserialize` turns into `value`. Every number becomes a double, as one typed in R is.

    A mapping becomes a named list, or a data frame if it holds columns of one length. A sequence
    becomes a vector, a 2-D array a matrix, None NA, and bytes the integers that they spell.
    """
    return HEADER + _encode(value)


def unserialize(content: bytes) -> Any:
    """Read vectors and lists of them. Raises ValueError for anything else, such as code.

    A vector becomes a tuple, a list a list, and a list with names a dict. NULL, NA and NaN become None.
    Other attributes are checked and left out.
    """
    try:
        if content[:6] == HEADER[:6]:
            return Reader(content[HEADER_BYTES:]).item()
    except (struct.error, IndexError, TypeError) as error:
        raise ValueError("This is not R's data.") from error
    raise ValueError("This is not R's data.")


def _encode(value: Any) -> bytes:
    if isinstance(value, Raw):
        return _pack_two(RAW, len(value)) + value
    if isinstance(value, Items):
        return encode_item(LIST, [_encode(item) for item in value], {})
    if isinstance(value, bytes):
        return _pack_two(INTEGER, len(value) // 4) + value
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return _named_list(dict(value), may_be_frame=not isinstance(value, Record))
    if getattr(value, "ndim", 0) == 1 and getattr(value, "dtype", None) == "float64":
        return _pack_two(DOUBLE, len(value)) + bytes(value.__array__().astype(">f8").tobytes())
    if getattr(value, "ndim", 0) > 1:
        return _vector(value.ravel(order="F").tolist(), dim=_integers(*value.shape))
    return _vector(list(value) if _is_column(value) else [value])


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _named_list(items: dict[Any, Any], *, may_be_frame: bool) -> bytes:
    attributes = {"names": _vector([str(name) for name in items])}
    lengths = {len(item) if _is_column(item) else None for item in items.values()}
    if may_be_frame and len(lengths) == 1 and (rows := lengths.pop()) is not None:
        attributes |= {"class": _vector(["data.frame"]), "row.names": _integers(NA_INTEGER, -rows)}
    return encode_item(LIST, [_encode(item) for item in items.values()], attributes)


def _vector(values: list[Any], **attributes: bytes) -> bytes:
    values = [value.item() if hasattr(value, "item") else value for value in values]
    known = [value for value in values if value is not None]
    if all(isinstance(value, bool) for value in known):
        return encode_item(LOGICAL, [_integer(NA_INTEGER if v is None else v) for v in values], attributes)
    if all(isinstance(value, int | float) for value in known):
        return encode_item(DOUBLE, [_double(value) for value in values], attributes)
    # pandas marks missing text with NaN.
    values = [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    if all(isinstance(value, str | None) for value in values):
        return encode_item(CHARACTER, [encode_text(value) for value in values], attributes)
    kinds = " and ".join(sorted({type(value).__name__ for value in known}))
    raise TypeError(f"R cannot be sent {kinds} in one vector: use numbers, booleans or text.")


def encode_item(kind: int, elements: list[bytes], attributes: dict[str, bytes]) -> bytes:
    if not attributes:
        return _pack_two(kind, len(elements)) + b"".join(elements)
    flags = kind | HAS_ATTRIBUTES | (IS_OBJECT if "class" in attributes else 0)
    pairs = [
        _pack_two(PAIR | HAS_TAG, SYMBOL) + encode_text(name) + item for name, item in attributes.items()
    ]
    return b"".join([_pack_two(flags, len(elements)), *elements, *pairs, _integer(NULL)])


def _integer(value: int) -> bytes:
    return struct.pack(">i", value)


def _integers(*values: int) -> bytes:
    return encode_item(INTEGER, [_integer(value) for value in values], {})


def _double(value: float | None) -> bytes:
    if isinstance(value, int) and float(value) != value:
        raise ValueError(f"R cannot hold the integer {value} exactly: send it as text.")
    return NA_DOUBLE if value is None else struct.pack(">d", value)


def encode_text(value: str | None) -> bytes:
    if value is None:
        return _pack_two(TEXT, -1)
    if "\0" in value:
        raise ValueError(f"R cannot hold the NUL character in {value!r}.")
    encoded = value.encode()
    return _pack_two(TEXT | IS_UTF8, len(encoded)) + encoded


class Reader:
    def __init__(self, content: bytes) -> None:
        self._read = io.BytesIO(content).read
        self._symbols: list[str] = []

    def _numbers(self, count: int, code: str) -> tuple[Any, ...]:
        layout = struct.Struct(f">{count}{code}")
        return layout.unpack(self._read(layout.size))

    def integer(self) -> int:
        return int(struct.unpack(">i", self._read(4))[0])

    def item(self) -> Any:
        flags = self.integer()
        kind = flags & 0xFF
        if kind == NULL:
            return None
        value = self.contents(kind, self.integer(), flags)
        names = self.attributes().get("names") if flags & HAS_ATTRIBUTES else None
        return dict(zip(names, value, strict=True)) if kind == LIST and names is not None else value

    def contents(self, kind: int, length: int, flags: int) -> Any:
        if kind == TEXT:
            encoding = "latin-1" if flags & IS_LATIN1 else "utf-8"
            return None if length < 0 else self._read(length).decode(encoding, "backslashreplace")
        if kind in (DOUBLE, COMPLEX):
            numbers = self._numbers(length if kind == DOUBLE else 2 * length, "d")
            return tuple(None if math.isnan(x) else x for x in numbers)
        if kind in (LOGICAL, INTEGER):
            cast = bool if kind == LOGICAL else int
            return tuple(None if x == NA_INTEGER else cast(x) for x in self._numbers(length, "i"))
        if kind == RAW:
            return self._numbers(length, "s")[0]
        if kind in (CHARACTER, LIST):
            items = [self.item() for _ in range(length)]
            return items if kind == LIST else tuple(items)
        raise ValueError("This holds more than data.")

    def attributes(self) -> dict[str, Any]:
        attributes = {}
        while (flags := self.integer()) != NULL:
            tag = self.integer()
            if flags & (0xFF | HAS_ATTRIBUTES | HAS_TAG) != PAIR | HAS_TAG:
                raise ValueError("This holds more than data.")
            if tag & 0xFF == SYMBOL:
                self._symbols.append(self.item())
                name = self._symbols[-1]
            elif tag & 0xFF == REFERENCE and tag >> 8:
                name = self._symbols[(tag >> 8) - 1]
            else:
                raise ValueError("This holds more than data.")
            attributes[name] = self.item()
        return attributes
