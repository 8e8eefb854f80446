"""Workspaces, and what they have in common with dataflows."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from . import _checking, _keeper, _native
from ._arrays import memory_of, require_contiguous, require_writable
from ._device import USES_CHECKER
from ._errors import Error, ErrorCode, Report
from ._interop import PER_THREAD_STREAM, Stream, nanoseconds, stream_handle
from ._layout import Handle, Layout
from ._native import drop
from ._streams import uncaptured
from ._uses import using

_Self = TypeVar("_Self", bound="Reporting")


def options_of(
    wait_limit: float,
    trap: bool,
    deadline: float | None,
    name: str = "",
    overlap: bool = False,
    clusters: bool = True,
    has_trace: bool = False,
) -> _native.Options:
    """Those of a dataflow, of which a workspace uses the first three."""
    limit = nanoseconds(wait_limit, "a wait limit")
    latest = None if deadline is None else nanoseconds(deadline, "a deadline")
    return _native.Options(limit, bool(trap), latest, name, bool(overlap), bool(clusters), has_trace)


class Reporting:
    """What a workspace and a dataflow have in common. `with` closes either."""

    _held: Any
    _handles: tuple[Handle, ...]
    _make: Callable[[int], Any]  # another such native object, in a stream

    @property
    def _native(self) -> Any:
        try:
            return self._held
        except AttributeError:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"the {type(self).__name__} is closed") from None

    def __del__(self, drop: Callable[[list[object]], None] = drop) -> None:
        """The garbage collector may run during a capture, which freeing memory in the usual way would ruin."""
        drop([vars(self).pop(name, None) for name in ("_held", "_on_device")])

    def check(self, stream: Stream = None) -> None:
        """Waits for the stream and the launches, and raises `LaunchError` if one has failed since the last `reset`."""
        self._native.check(self._waiting_in(stream, "a check"))
        _keeper.sweep()

    def poll(self) -> Report | None:
        """The report so far, if a launch has failed or is slow. Makes no CUDA call, and does not wait."""
        report: Report | None = self._native.poll()
        return report

    def reset(self, stream: Stream = None) -> None:
        """Makes it as new, in the order of the stream. Can be captured."""
        handle = stream_handle(stream)
        with using(handle, [], [self._native]):
            self._native.reset(handle)

    def close(self) -> None:
        """Calls `check`, and frees the memory even if that raises. A CUDA graph that uses it keeps it until it goes."""
        if "_held" in vars(self):
            try:
                self.check()
            finally:
                self.__del__()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.close()
        self.__del__()

    def _waiting_in(self, stream: Stream, doing: str) -> int:
        _checking.end_open_launch()
        return uncaptured(stream, doing)

    def _require(self, handle: Handle, which: str) -> None:
        if handle not in self._handles:
            problem = f"{which} is not in this workspace: it belongs to another layout, or was added too late"
            problem += "" if isinstance(self, Workspace) else ". A dataflow takes its layout as `objects`"
            raise Error(ErrorCode.INVALID_ARGUMENT, problem)

    def _twin(self: _Self) -> _Self:
        """One like it, with memory of its own. It may be made while a stream is captured."""

        def make() -> Any:
            made = self._make(PER_THREAD_STREAM)
            made.check(PER_THREAD_STREAM)
            return made

        twin = copy.copy(self)
        vars(twin).pop("_on_device", None)
        twin._held = _native.beside_captures(make)
        return twin


class Workspace(Reporting):
    """The device memory of a layout's objects, for one launch at a time."""

    def __init__(
        self,
        layout: Layout,
        stream: Stream = None,
        memory: object = None,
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
        handle, options = uncaptured(stream, "making a workspace", [memory]), options_of(wait_limit, trap, deadline)
        objects, self._handles = layout._as_it_is()
        self._make = lambda stream: _native.Workspace(objects, stream, options)
        if memory is None:
            self._held = self._make(handle)
            return
        given = memory_of(memory, "a workspace's memory", handle)
        require_contiguous(given)
        require_writable(given, "a workspace is zeroed and written")
        if USES_CHECKER and given.size >= objects.bytes():  # the host's arrays lack the alignment
            self._held = self._make(handle)
            return
        with using(handle, [given], [], on_gpu_only=True):
            self._held = _native.Workspace(objects, handle, options, given.array, given.address, given.size)
