"""A checksum of what `generate` returned, which tells whether a later attempt has the same data."""

import io
import pickle
import zlib
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from itcq.study.parts import UNHASHABLE


class _Pickler(pickle.Pickler):
    """Its output is never loaded, so what cannot be pickled by name may stand as its contents."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.flags.c_contiguous:
            # NumPy's own way spends most of its time on the type.
            return tuple, ((value.dtype.str, value.shape, pickle.PickleBuffer(value.data)),)
        if isinstance(value, ModuleType):
            return str, (value.__name__,)
        if not (isinstance(value, FunctionType | type) and "<" in value.__qualname__):
            return NotImplemented
        if isinstance(value, type):
            return str, (value.__qualname__,)
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return tuple, ((value.__qualname__, value.__defaults__, value.__kwdefaults__, captured),)


def data_hash(data: object) -> int:
    file = io.BytesIO()
    arrays: list[pickle.PickleBuffer] = []  # These are read where they lie, without a copy.
    try:
        _Pickler(file, 5, buffer_callback=arrays.append).dump(data)
    except Exception:
        return UNHASHABLE
    checksum = zlib.crc32(file.getbuffer())
    for array in arrays:
        checksum = zlib.crc32(array.raw(), checksum)
    return checksum
