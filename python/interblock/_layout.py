"""Layouts: the lists of objects that a workspace or a dataflow holds."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, SupportsIndex

from . import _native
from ._interop import LARGEST, integer
from ._parameters import Object

if TYPE_CHECKING:
    from ._kernel import Kernel


class WhenFull(IntEnum):
    """The third number of a work queue's shape."""

    REPORT = 0
    WAIT = 1


@dataclass(frozen=True, eq=False, repr=False)
class Handle:
    """An object in a layout, to pass to a kernel. `Layout.add` makes it."""

    _type: Object
    _placed: tuple[bytes, int, int]  # its bytes, and the two numbers about clusters that placing.cuh has


class Layout:
    """A list of objects and their places in a workspace."""

    def __init__(self) -> None:
        self._native = _native.Layout()
        self._handles: list[Handle] = []
        self._lock = threading.Lock()  # the native layout is read and changed without the GIL

    def add(self, kernel: Kernel, parameter: str | int, *shape: SupportsIndex, name: str = "") -> Handle:
        """Places an object of the type of the kernel's parameter with this name, or with this number from 0.

        `shape` is the numbers that `layout::add` takes in C++. Reports call the object `name`, or by default as the
        parameter is called. It runs one thread on the GPU and waits for the device, so it cannot be captured.
        """
        if not hasattr(kernel, "_signature"):
            raise TypeError(f"a layout adds the parameter of a Kernel, which comes first, not {type(kernel).__name__}")
        parameter = kernel._signature.number_of(parameter)
        wanted, which = kernel._signature.parameters[parameter], kernel._signature.labels[parameter]
        if not isinstance(wanted, Object):
            raise TypeError(f"{which} is not an object that lives in a workspace")
        if len(shape) not in wanted.counts:
            raise TypeError(
                f"the shape of {which} has {' or '.join(map(str, wanted.counts))} numbers, not {len(shape)}"
            )
        numbers = [integer(number, f"a number in the shape of {which}", -LARGEST) for number in shape]
        name = name.replace("\0", "\\0") or kernel._signature.names[parameter] or which
        with self._lock:
            handle = Handle(wanted, self._native.add(kernel._cubin, parameter, numbers, wanted.size, name))
            self._handles.append(handle)
        return handle

    @property
    def bytes(self) -> int:
        """The size of a workspace with this layout."""
        with self._lock:
            return self._native.bytes()

    def _as_it_is(self) -> tuple[_native.Layout, tuple[Handle, ...]]:
        with self._lock:
            return self._native.copy(), tuple(self._handles)
