"""Surrounds work in a stream with what its arrays need: a check of where they lie, an order, and a long enough life."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum

from . import _checking, _keeper, _native
from ._arrays import Memory
from ._device import USES_CHECKER
from ._errors import Error, ErrorCode
from ._streams import Order, StreamState, order_between, state_of

Owner = _native.Reporter


class Place(IntEnum):
    """As `cudaMemoryType`."""

    UNKNOWN = 0
    PINNED = 1
    DEVICE = 2
    MANAGED = 3


def _require_reachable(memory: Memory, stream: StreamState, on_gpu_only: bool) -> None:
    if memory.size == 0:
        return
    place, gpu = _native.place_of(memory.address)
    if place == Place.DEVICE and gpu != stream.gpu:
        problem = f"is on GPU {gpu}, but GPU {stream.gpu} is the current one"
    elif place == Place.PINNED and on_gpu_only:
        problem = "is in the host's memory, but it must be on the GPU"
    # What a capture allocates in the order of its stream has no memory until the graph runs.
    elif place == Place.UNKNOWN and (
        memory.address == 0 or (stream.capture is None and not _native.shares_host_pages())
    ):
        problem = f"has the address {memory.address:#x}, which CUDA does not know: it is the host's, or it was freed"
    else:
        return
    raise Error(ErrorCode.INVALID_ARGUMENT, f"{memory.what} {problem}")


def using(
    stream: int,
    arrays: Sequence[Memory],
    owners: Sequence[Owner],
    *,
    on_gpu_only: bool = False,
    has_channels: bool = False,
) -> AbstractContextManager[None]:
    """The body puts work into the stream that uses `arrays` and `owners`."""
    if USES_CHECKER:
        return _checking.launching([memory.array for memory in arrays], owners, has_channels)
    return _on_gpu(stream, arrays, owners, on_gpu_only)


@contextmanager
def _on_gpu(stream: int, arrays: Sequence[Memory], owners: Sequence[Owner], on_gpu_only: bool) -> Iterator[None]:
    state = state_of(stream)
    orders: dict[int, Order] = {}
    for memory in arrays:
        _require_reachable(memory, state, on_gpu_only)
        if memory.stream is not None and memory.stream != state.handle and memory.stream not in orders:
            theirs = state_of(memory.stream, f"the stream of {memory.what}")
            orders[memory.stream] = order_between(state, theirs, memory.what)
    held: list[object] = [*(memory.array for memory in arrays if memory.array is not None), *owners]
    has_work = True
    try:
        for other, order in orders.items():
            if order is Order.EVENTS:
                _native.wait_for(state.handle, other)
            elif order is Order.GRAPH_WAITS:
                held.append(_native.WaitInGraph(state.handle, other))
        yield
    except Error:
        # A refused call has queued nothing, but a graph may already wait for an event in `held`.
        has_work = state.capture is not None
        raise
    finally:
        if has_work and held:
            _keeper.of_gpu(state.gpu).hold(state.handle, held)
    for other, order in orders.items():
        if order is Order.EVENTS:
            _native.wait_for(other, state.handle)
