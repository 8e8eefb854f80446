"""Values as the bytes of a C++ type, and back."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._elements import Element, items_of, suits
from ._errors import Error, ErrorCode
from ._interop import integer


def _structure(given: object, wanted: Element, which: str) -> bytes:
    """Also CUDA's small floats, which are classes."""
    if isinstance(given, np.generic | np.ndarray):
        if given.nbytes == wanted.size and not suits(items := items_of(given.dtype), wanted):
            raise TypeError(f"{which} is {wanted}, but the value holds {items.name}; convert it, or give its bytes")
        given = given.tobytes()
    if not isinstance(given, bytes) or len(given) != wanted.size:
        raise TypeError(f"{which} is {wanted}: give its {wanted.size} bytes, or a NumPy value of that size")
    return given


def bytes_of(given: Any, wanted: Element, which: str) -> bytes:
    if not wanted.is_builtin:
        return _structure(given, wanted, which)
    dtype = wanted.dtype
    size: Any = abs(given.item() if isinstance(given, np.generic) else given) if isinstance(given, numbers.Real) else 0
    if dtype.kind in "iu":
        given = integer(given, which, np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif not isinstance(given, (bool | np.bool_) if dtype.kind == "b" else numbers.Real):
        raise TypeError(f"{which} must be a {dtype.name}, not {type(given).__name__}")
    elif dtype.kind == "f" and float(np.finfo(dtype).max) < size < math.inf:
        raise Error(ErrorCode.TOO_LARGE, f"{which} is {given}, which does not fit into a {dtype.name}")
    return np.array(given, dtype).tobytes()


def dtype_for(message: Element, dtype: DTypeLike | None) -> np.dtype[Any]:
    """The type in which the host reads a message: the caller's, if that suits it."""
    chosen = message.dtype if dtype is None else np.dtype(dtype)
    if chosen.itemsize != message.size:
        raise TypeError(f"a message has {message.size} bytes, but {chosen} has {chosen.itemsize}")
    if not suits(items := items_of(chosen), message):
        raise TypeError(f"a message is {message}, but the dtype holds {items.name}")
    return chosen
