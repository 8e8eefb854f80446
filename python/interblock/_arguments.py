"""Checks a launch's arguments against the kernel's parameters, and packs them."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import Memory, memory_of, require_elements, require_writable
from ._elements import Element, items_of, suits
from ._errors import Error, ErrorCode
from ._interop import LARGEST, integer
from ._layout import Handle
from ._parameters import Flow, Object, Parameter, Pointer, Roles, Value, WorkspaceRef
from ._workspace import Reporting, Workspace


@dataclass(frozen=True)
class Packed:
    native: _native.Arguments
    arrays: list[Memory]
    workspaces: list[_native.Workspace]


def _structure(given: object, wanted: Element, which: str) -> bytes:
    """Also CUDA's small floats, which are classes."""
    if isinstance(given, np.generic | np.ndarray):
        if given.nbytes == wanted.size and not suits(items := items_of(given.dtype), wanted):
            raise TypeError(f"{which} is {wanted}, but the value holds {items.name}; convert it, or give its bytes")
        given = given.tobytes()
    if not isinstance(given, bytes) or len(given) != wanted.size:
        raise TypeError(f"{which} is {wanted}: give its {wanted.size} bytes, or a NumPy value of that size")
    return given


def _value(given: Any, wanted: Element, which: str) -> bytes:
    if not wanted.is_builtin:
        return _structure(given, wanted, which)
    dtype = wanted.dtype
    if dtype.kind in "iu":
        given = integer(given, which, np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif not isinstance(given, (bool | np.bool_) if dtype.kind == "b" else numbers.Real):
        raise TypeError(f"{which} must be a {dtype.name}, not {type(given).__name__}")
    elif dtype.kind == "f" and float(np.finfo(dtype).max) < abs(given) < math.inf:
        raise Error(ErrorCode.TOO_LARGE, f"{which} is {given}, which does not fit into a {dtype.name}")
    return np.array(given, dtype).tobytes()


def _pointer(given: object, wanted: Pointer, which: str, arrays: list[Memory]) -> bytes:
    if given is None:
        return np.uintp(0).tobytes()
    memory = memory_of(given, which)
    require_elements(memory, wanted.element)
    if not wanted.to_const:
        require_writable(memory, "the kernel may write to it: make the parameter a pointer to const, or give a copy")
    arrays.append(memory)
    return np.uintp(memory.address).tobytes()


def add_roles(packed: _native.Arguments, given: object, wanted: Roles, which: str) -> None:
    if not isinstance(given, Sequence) or len(given) != wanted.roles:
        raise TypeError(f"{which} has {wanted.roles} roles: give a tuple with the number of blocks for each")
    counts = [integer(count, f"a count in {which}", -LARGEST) for count in given]
    packed.add_roles(counts, wanted.shared_bytes, wanted.clustered)


def pack(
    kernel: str,
    parameters: Sequence[Parameter],
    flow: Reporting | None,
    arguments: Sequence[object],
    assume_resident: bool,
) -> Packed:
    """If a dataflow launches the kernel, `arguments` are for the parameters after its own."""
    first = 0 if flow is None else 1
    if len(arguments) != len(parameters) - first:
        raise TypeError(f"a launch of {kernel} takes {len(parameters) - first} arguments, not {len(arguments)}")
    packed = _native.Arguments()
    arrays: list[Memory] = []
    workspace = next((given for given in arguments if isinstance(given, Workspace)), flow)
    for number, (wanted, given) in enumerate(zip(parameters[first:], arguments, strict=True), first):
        which = f"parameter {number} of {kernel}"
        match wanted:
            case Value(element):
                packed.add(_value(given, element, which), 0, 0)
            case Pointer():
                packed.add(_pointer(given, wanted, which, arrays), 0, 0)
            case Roles():
                add_roles(packed, given, wanted, which)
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
                packed.add(given._bytes, given._cluster_flag_at, given._cluster_bytes)
            case Flow():
                raise TypeError(f"{which} is a dataflow_ref: make it the first, and use Dataflow.launch")
    return Packed(packed, arrays, [given._native for given in arguments if isinstance(given, Workspace)])
