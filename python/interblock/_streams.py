"""Which streams may be used, and how a launch is ordered with the stream that an array names."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from . import _native
from ._errors import Error, ErrorCode
from ._interop import LEGACY_STREAM, Stream, stream_handle


class StreamState(NamedTuple):
    handle: int
    gpu: int
    capture: int | None  # the number of the capture that it is part of
    is_blocking: bool  # CUDA orders it with the legacy default stream
    is_barred: bool  # it is the legacy default stream, while a blocking stream is captured


class Order(Enum):
    NOTHING = auto()
    EVENTS = auto()  # the launch waits for the array's stream, which then waits for the launch
    GRAPH_WAITS = auto()  # the graph waits for what is in the array's stream at the time of the capture


def state_of(handle: int, what: str = "the stream") -> StreamState:
    """Refuses a stream of another GPU than the current one."""
    handle = handle or LEGACY_STREAM
    state = StreamState(handle, *_native.stream_state(handle))
    if state.gpu != (current := _native.current_gpu()):
        problem = f"{what} belongs to GPU {state.gpu}, but GPU {current} is the current one"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
    return state


def uncaptured(stream: Stream, doing: str, arrays: Iterable[object] = ()) -> int:
    """The handle of a stream for a call that a CUDA graph cannot hold."""
    handle = stream_handle(stream, arrays)
    if state_of(handle).capture is not None:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{doing} cannot be captured into a CUDA graph: do it outside")
    return handle


def order_between(launch: StreamState, array: StreamState, what: str) -> Order:
    if array.capture is not None and array.capture != launch.capture:
        raise Error(
            ErrorCode.INVALID_ARGUMENT,
            f"{what} is in use in a stream that is being captured, but the stream of this call is not part of that "
            "capture, so the CUDA graph would lack the call: give the stream that is captured",
        )
    if launch.capture is not None and array.capture is None:
        # A barred stream takes no event. It comes before a replay in any blocking stream all the same.
        return Order.NOTHING if array.is_barred else Order.GRAPH_WAITS
    # An event in the legacy stream would needlessly make all blocking streams wait for each other.
    if LEGACY_STREAM in (launch.handle, array.handle) and launch.is_blocking and array.is_blocking:
        return Order.NOTHING
    if array.is_barred:
        problem = f"{what} is in use in the default stream, which nothing can wait for while a blocking one is captured"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
    return Order.EVENTS
