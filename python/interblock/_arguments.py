"""Checks a launch's arguments against the kernel's parameters, and packs them."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._errors import Error, ErrorCode
from ._interop import LARGEST, integer, memory_of
from ._parameters import Casting, Flow, Object, Parameter, Pointer, Value, WorkspaceRef
from ._workspace import Handle, Workspace


def _value(given: Any, dtype: np.dtype[Any], which: str) -> bytes:
    if dtype.kind == "V":
        if not isinstance(given, bytes | np.generic | np.ndarray) or len(bytes(memoryview(given))) != dtype.itemsize:  # type: ignore[arg-type]
            raise TypeError(f"{which} is a structure: give its {dtype.itemsize} bytes, or a NumPy value of that size")
        return given if isinstance(given, bytes) else given.tobytes()
    if dtype.kind in "iu":
        given = integer(given, which, np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif not isinstance(given, (bool | np.bool_) if dtype.kind == "b" else numbers.Real):
        raise TypeError(f"{which} must be a {dtype.name}, not {type(given).__name__}")
    elif dtype.kind == "f" and float(np.finfo(dtype).max) < abs(given) < math.inf:
        raise Error(ErrorCode.TOO_LARGE, f"{which} is {given}, which does not fit into a {dtype.name}")
    return np.array(given, dtype).tobytes()


def _pointer(given: object, element: np.dtype[Any] | None, which: str) -> bytes:
    if given is None:
        return np.uintp(0).tobytes()
    memory = memory_of(given, which)
    # A pointer to bytes may point into anything.
    if element is not None and element.itemsize > 1 and memory.dtype != element:
        raise TypeError(f"{which} points to {element.name}, but the array holds {memory.dtype.name}")
    return np.uintp(memory.address).tobytes()


def add_casting(packed: _native.Arguments, given: object, wanted: Casting, which: str) -> None:
    if not isinstance(given, Sequence) or len(given) != wanted.roles:
        raise TypeError(f"{which} has {wanted.roles} roles: give a tuple with the number of blocks for each")
    counts = [integer(count, f"a count in {which}", -LARGEST) for count in given]
    packed.add_casting(counts, wanted.shared_bytes, wanted.clustered)


def pack(
    kernel: str, parameters: Sequence[Parameter], first: int, arguments: Sequence[object], assume_resident: bool
) -> _native.Arguments:
    """`arguments` are for the parameters from number `first` on."""
    if len(arguments) != len(parameters) - first:
        raise TypeError(f"a launch of {kernel} takes {len(parameters) - first} arguments, not {len(arguments)}")
    packed = _native.Arguments()
    workspace = next((given for given in arguments if isinstance(given, Workspace)), None)
    for number, (wanted, given) in enumerate(zip(parameters[first:], arguments, strict=True), first):
        which = f"parameter {number} of {kernel}"
        match wanted:
            case Value(dtype):
                packed.add(value := _value(given, dtype, which), value, 0)
            case Pointer(element):
                packed.add(value := _pointer(given, element, which), value, 0)
            case Casting():
                add_casting(packed, given, wanted, which)
            case WorkspaceRef():
                if not isinstance(given, Workspace):
                    raise TypeError(f"{which} must be a Workspace, not {type(given).__name__}")
                packed.add_workspace(given._native, assume_resident)
            case Object():
                if not isinstance(given, Handle) or given._type != wanted:
                    raise TypeError(f"{which} must be the Handle of an object of its type, from Layout.add")
                if workspace is None:
                    raise Error(ErrorCode.INVALID_ARGUMENT, f"{which} lives in a Workspace, but the kernel takes none")
                workspace._require(given, which)
                packed.add(given._plain, given._banded, wanted.band_bytes)
            case Flow():
                raise TypeError(f"{which} is a dataflow_ref: make it the first, and use Dataflow.launch")
    return packed
