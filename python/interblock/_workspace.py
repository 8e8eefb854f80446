"""Layouts, and the workspaces that hold their objects."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, SupportsIndex

from . import _keeper, _native
from ._arrays import DeviceArray, memory_of, require_writable
from ._errors import Error, ErrorCode, Report
from ._interop import LARGEST, Stream, index, integer, nanoseconds, stream_handle
from ._native import drop
from ._parameters import Object
from ._streams import uncaptured
from ._uses import using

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
    _plain: bytes
    _banded: bytes


class Layout:
    """A list of objects and their places in a workspace."""

    def __init__(self) -> None:
        self._native = _native.Layout()
        self._handles: list[Handle] = []
        self._lock = threading.Lock()  # the native layout is read and changed without the GIL

    def add(self, kernel: Kernel, parameter: int, *shape: SupportsIndex, name: str = "") -> Handle:
        """Places an object of the type of the kernel's parameter with this number, from 0.

        `shape` is the numbers that `layout::add` takes in C++, and reports call the object `name`. It runs one thread
        on the GPU and waits for the device, so it cannot be captured.
        """
        parameter = index(parameter, f"the number of a parameter of {kernel.name}", len(kernel._parameters))
        which = f"parameter {parameter} of {kernel.name}"
        wanted = kernel._parameters[parameter]
        if not isinstance(wanted, Object):
            raise TypeError(f"{which} is not an object that lives in a workspace")
        if len(shape) not in wanted.counts:
            raise TypeError(
                f"the shape of {which} has {' or '.join(map(str, wanted.counts))} numbers, not {len(shape)}"
            )
        numbers = [integer(number, f"a number in the shape of {which}", -LARGEST) for number in shape]
        if wanted.is_queue and len(numbers) == 3:
            integer(numbers[2], "a work queue's policy", WhenFull.REPORT.value, WhenFull.WAIT.value)
        name = name.replace("\0", "\\0") or which
        with self._lock:
            handle = Handle(wanted, *self._native.add(kernel._cubin, parameter, numbers, wanted.size, name))
            self._handles.append(handle)
        return handle

    @property
    def bytes(self) -> int:
        """The size of a workspace with this layout."""
        with self._lock:
            return self._native.bytes()


def options_of(
    wait_limit: float,
    trap: bool,
    deadline: float | None,
    name: str = "",
    overlap: bool = False,
    clusters: bool = True,
) -> _native.Options:
    """Those of a dataflow, of which a workspace uses the first three."""
    limit = nanoseconds(wait_limit, "a wait limit")
    latest = None if deadline is None else nanoseconds(deadline, "a deadline")
    return _native.Options(limit, bool(trap), latest, name, bool(overlap), bool(clusters))


class Reporting:
    """What a workspace and a dataflow have in common."""

    _native: _native.Workspace | _native.Dataflow

    def __del__(self, drop: Callable[[list[object]], None] = drop) -> None:
        """The garbage collector may run during a capture, which freeing memory in the usual way would ruin."""
        drop([vars(self).pop("_native", None)])

    def check(self, stream: Stream) -> None:
        """Waits for the stream, and raises `LaunchError` if a launch has failed since the last `reset`."""
        self._native.check(uncaptured(stream, "a check"))
        _keeper.sweep()

    def poll(self) -> Report | None:
        """The report so far, if a launch has failed or is slow. Makes no CUDA call, and does not wait."""
        return self._native.poll()

    def reset(self, stream: Stream) -> None:
        """Makes it as new, in the order of the stream. Can be captured."""
        handle = stream_handle(stream)
        with using(handle, [], [self._native]):
            self._native.reset(handle)


class Workspace(Reporting):
    """The device memory of a layout's objects, for one launch at a time."""

    _native: _native.Workspace

    def __init__(
        self,
        layout: Layout,
        stream: Stream,
        memory: DeviceArray | None = None,
        *,
        wait_limit: float = 10.0,
        trap: bool = True,
        deadline: float | None = None,
    ) -> None:
        """Zeroes the first `layout.bytes` bytes of `memory` in the stream, and keeps it alive; by default it allocates.

        The waits give up when all blocks have exited or waited for `wait_limit` seconds, and any one does after
        `deadline` seconds. A launch that fails traps, which ends the CUDA context, unless `trap` is false.
        """
        if not isinstance(layout, Layout):
            raise TypeError(f"a workspace takes a Layout, not {type(layout).__name__}")
        handle = uncaptured(stream, "making a workspace")
        common = (layout._native, handle, options_of(wait_limit, trap, deadline))
        with layout._lock:
            if memory is None:
                self._native = _native.Workspace(*common)
            else:
                given = memory_of(memory, "a workspace's memory")
                require_writable(given, "a workspace is zeroed and written")
                with using(handle, [given], [], on_gpu_only=True):
                    self._native = _native.Workspace(*common, memory, given.address, given.size)
            self._handles = frozenset(layout._handles)

    def _require(self, handle: Handle, which: str) -> None:
        if handle not in self._handles:
            problem = f"{which} is not in this workspace: it belongs to another layout, or was added too late"
            raise Error(ErrorCode.INVALID_ARGUMENT, problem)
