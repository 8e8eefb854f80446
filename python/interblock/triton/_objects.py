"""The objects that Triton's kernels use, and how they reach a kernel."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .. import _native
from .._dataflow import Dataflow
from .._errors import Error, ErrorCode
from .._graph import Graph
from .._interop import Stream
from .._kernel import Kernel
from .._layout import Handle, Layout
from .._plan import Plan
from .._workspace import Reporting
from ._language import Kind
from ._library import FLOW_SHARED_BYTES

# It never runs. Its parameters give the types.
_SOURCE = """#include <interblock/interblock.cuh>
namespace ib = interblock;
__global__ void objects(ib::dataflow_ref<void> dataflow, ib::tickets tickets, ib::counters counters, ib::turns turns,
                        ib::barriers barrier) {}"""
_MOST_OBJECTS, _HANDLE_BYTES = 16, 128  # as in functions.cuh


@cache
def _types() -> Kernel:
    return Kernel(_SOURCE, "objects")


def add_tickets(layout: Layout, dispensers: int = 1, *, name: str = "") -> Handle:
    """Adds an array of ticket dispensers, for `draw`."""
    return layout.add(_types(), "tickets", dispensers, name=name)


def add_counters(layout: Layout, count: int = 1, *, name: str = "") -> Handle:
    """Adds an array of counters, for `add`, `wait` and `arrive`."""
    return layout.add(_types(), "counters", count, name=name)


def add_turns(layout: Layout, lines: int = 1, *, name: str = "") -> Handle:
    """Adds an array of lines, for `wait_for_turn`, `pass_turn` and `skip_turn`."""
    return layout.add(_types(), "turns", lines, name=name)


def add_barrier(layout: Layout, most_blocks: int, *, name: str = "") -> Handle:
    """Adds a barrier of all blocks, for `sync`. Launches on its workspace are cooperative, so their grids must fit."""
    return layout.add(_types(), "barrier", 1, most_blocks, name=name)


def dataflow(tasks: Graph | Plan, stream: Stream = None, **options: Any) -> Dataflow:
    """Plans a graph that has edges and no arrays, for `next_task`. The options are those of `Dataflow`."""
    if not isinstance(tasks, Graph | Plan):
        raise TypeError("a dataflow for Triton takes a Graph or a Plan, and no kernel: any kernel can launch it")
    made = Dataflow(_types(), tasks, stream, **options | {"clusters": False, "overlap": False})
    if (needed := made._native.shared_bytes()) > FLOW_SHARED_BYTES:
        problem = f"the graph needs {needed} bytes of shared memory, but the limit in Triton is {FLOW_SHARED_BYTES}"
        raise Error(ErrorCode.TOO_LARGE, problem)
    return made


@dataclass(frozen=True)
class Pointer:
    """What Triton asks of a tensor."""

    address: int
    dtype: np.dtype[Any]

    def data_ptr(self) -> int:
        return self.address


class OnDevice:
    """A copy of a workspace's handle and those of its objects, since Triton has no parameters of such sizes."""

    def __init__(self, owner: Reporting) -> None:
        is_flow = isinstance(owner, Dataflow)
        if isinstance(owner, Dataflow) and owner._kernel is not _types():
            raise TypeError("a dataflow for a Triton kernel comes from interblock.triton.dataflow")
        own = owner._native.resident_ref()
        if is_flow:
            own += owner._native.flow_ref()[len(own) :]
        signature = _types()._signature
        kinds = {wanted: Kind[name.upper()] for name, wanted in zip(signature.names, signature.parameters, strict=True)}
        usable = [handle for handle in owner._handles if handle._type in kinds]
        if len(usable) > _MOST_OBJECTS:
            problem = f"a layout of {len(usable)} objects, but the limit in Triton is {_MOST_OBJECTS}"
            raise Error(ErrorCode.TOO_LARGE, f"{problem}; every object is an array, so merge those of one type")
        objects = b"".join(handle._placed[0].ljust(_HANDLE_BYTES, b"\0") for handle in usable)
        objects = objects.ljust(_MOST_OBJECTS * _HANDLE_BYTES, b"\0")
        self.memory = _native.Buffer(list(objects + own))
        self.needs_residency = owner._native.needs_residency()
        start = self.memory.address()
        self.handles = {
            handle: Pointer(start + i * _HANDLE_BYTES, np.dtype(kinds[handle._type].value))
            for i, handle in enumerate(usable)
        }
        self.owner = Pointer(start + len(objects), np.dtype((Kind.DATAFLOW if is_flow else Kind.WORKSPACE).value))


def on_device(owner: Reporting) -> OnDevice:
    made: OnDevice = vars(owner).get("_on_device") or vars(owner).setdefault("_on_device", OnDevice(owner))
    return made
