"""A graph that is ready to run."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _keeper, _native
from ._arguments import pack
from ._elements import items_of, suits
from ._graph import Graph, Plan
from ._interop import Shape, Stream, index, integer, stream_handle, three_dimensions
from ._kernel import Kernel
from ._layout import Layout
from ._parameters import Flow
from ._streams import uncaptured
from ._uses import using
from ._workspace import Reporting, options_of


class Dataflow(Reporting):
    """A graph and the kernel that runs its tasks, for one launch at a time."""

    _native: _native.Dataflow

    def __init__(
        self,
        kernel: Kernel,
        tasks: Graph | Plan,
        stream: Stream,
        *,
        name: str = "dataflow",
        wait_limit: float = 10.0,
        trap: bool = True,
        deadline: float | None = None,
        overlap: bool = False,
        clusters: bool = True,
        objects: Layout | None = None,
    ) -> None:
        """The kernel's first parameter is a `dataflow_ref`. Plans a graph for the current GPU, allocates, and waits.

        The layout's `objects` share the dataflow's workspace, so that `launch` takes their handles.
        """
        if not isinstance(kernel, Kernel) or not isinstance(tasks, Graph | Plan):
            raise TypeError("a dataflow takes a Kernel, and then a Graph or a Plan")
        flow = next(iter(kernel._parameters), None)
        if not isinstance(flow, Flow):
            raise TypeError(f"the first parameter of {kernel.name} must be a dataflow_ref")
        self._kernel = kernel
        self._message = flow.message
        layout = Layout() if objects is None else objects
        if not isinstance(layout, Layout):
            raise TypeError(f"a dataflow's objects are a Layout, not {type(layout).__name__}")
        with layout._lock:
            self._native = _native.Dataflow(
                tasks._native,
                layout._native,
                flow.message.size,
                flow.alignment,
                flow.ordered,
                uncaptured(stream, "making a dataflow"),
                options_of(wait_limit, trap, deadline, name, overlap, clusters),
            )
            self._handles = frozenset(layout._handles)
        self.plan = Plan._of(self._native.plan(), tasks.tasks)

    def launch(self, block: Shape, stream: Stream, *arguments: object, shared_bytes: int = 0) -> None:
        """Runs the graph. `arguments` are the kernel's after the first. Does not wait, and can be captured."""
        packed = pack(self._kernel.name, self._kernel._parameters, self, arguments, False)
        handle = stream_handle(stream)
        sizes = three_dimensions(block, "block"), integer(shared_bytes, "shared_bytes")
        with using(handle, packed.arrays, [self._native, *packed.workspaces]):
            self._native.launch(self._kernel._cubin, *sizes, handle, packed.native)

    def result(self, task: int, stream: Stream, dtype: DTypeLike | None = None) -> Any:
        """Calls `check`, and returns a kept task's output from the latest launch. `dtype` describes a structure."""
        return self._read(index(task, "a task", self.plan.tasks), stream, dtype)[0]

    def results(self, stream: Stream, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Likewise the outputs of all kept tasks, in the order of their numbers."""
        return self._read(None, stream, dtype)

    def _read(self, task: int | None, stream: Stream, dtype: DTypeLike | None) -> NDArray[Any]:
        message = self._message
        if message.size == 0:
            raise TypeError("the tasks of a dataflow_ref<void> have no outputs")
        chosen = message.dtype if dtype is None else np.dtype(dtype)
        if chosen.itemsize != message.size:
            raise TypeError(f"a message has {message.size} bytes, but {chosen} has {chosen.itemsize}")
        if not suits(items := items_of(chosen), message):
            raise TypeError(f"a message is {message}, but the dtype holds {items.name}")
        outputs = self._native.outputs(task, uncaptured(stream, "reading a result"))
        _keeper.sweep()
        return np.frombuffer(outputs, chosen).copy()
