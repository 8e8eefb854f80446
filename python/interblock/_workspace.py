"""Workspaces, and what they have in common with dataflows."""

from collections.abc import Callable

from . import _keeper, _native
from ._arrays import DeviceArray, memory_of, require_writable
from ._device import USES_CHECKER
from ._errors import Error, ErrorCode, Report
from ._interop import Stream, nanoseconds, stream_handle
from ._layout import Handle, Layout
from ._native import drop
from ._streams import uncaptured
from ._uses import using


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
    _handles: frozenset[Handle]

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

    def _require(self, handle: Handle, which: str) -> None:
        if handle not in self._handles:
            problem = f"{which} is not in this workspace: it belongs to another layout, or was added too late"
            raise Error(ErrorCode.INVALID_ARGUMENT, problem)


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
            if memory is None or USES_CHECKER:  # the host's arrays lack the alignment
                if memory is not None and (size := memory_of(memory, "a workspace's memory").size) < layout._native.bytes():
                    problem = f"the layout needs a workspace of {layout._native.bytes()} bytes, but the array has {size}"
                    raise Error(ErrorCode.INVALID_ARGUMENT, problem)
                self._native = _native.Workspace(*common)
            else:
                given = memory_of(memory, "a workspace's memory")
                require_writable(given, "a workspace is zeroed and written")
                with using(handle, [given], [], on_gpu_only=True):
                    self._native = _native.Workspace(*common, memory, given.address, given.size)
            self._handles = frozenset(layout._handles)
