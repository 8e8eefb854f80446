"""A graph that is ready to run."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arguments import pack
from ._graph import Graph, Plan
from ._interop import Shape, Stream, index, integer, nanoseconds, stream_handle, three_dimensions
from ._kernel import Kernel
from ._parameters import Flow
from ._workspace import Reporting


class Dataflow(Reporting):
    """A graph and the kernel that runs its tasks, for one launch at a time. Keep it while a CUDA graph uses it."""

    _native: _native.Dataflow

    def __init__(
        self,
        kernel: Kernel,
        tasks: Graph | Plan,
        stream: Stream,
        *,
        name: str = "dataflow",
        wait_limit: float = 10.0,
        trap: bool = False,
    ) -> None:
        """The kernel's first parameter is a `dataflow_ref`. Plans a graph for the current GPU, allocates, and waits."""
        if not isinstance(kernel, Kernel) or not isinstance(tasks, Graph | Plan):
            raise TypeError("a dataflow takes a Kernel, and then a Graph or a Plan")
        flow = next(iter(kernel._parameters), None)
        if not isinstance(flow, Flow):
            raise TypeError(f"the first parameter of {kernel.name} must be a dataflow_ref")
        self._kernel = kernel
        self._message = flow.message
        self._native = _native.Dataflow(
            tasks._native,
            flow.message.itemsize,
            flow.alignment,
            flow.ordered,
            stream_handle(stream),
            nanoseconds(wait_limit),
            bool(trap),
            name,
        )
        self.plan = Plan._of(self._native.plan(), tasks.tasks)

    def launch(self, block: Shape, stream: Stream, *arguments: object, shared_bytes: int = 0) -> None:
        """Runs the graph. `arguments` are the kernel's after the first. Does not wait, and can be captured."""
        self._native.launch(
            self._kernel._cubin,
            three_dimensions(block, "block"),
            integer(shared_bytes, "shared_bytes"),
            stream_handle(stream),
            pack(self._kernel.name, self._kernel._parameters, 1, arguments, False),
        )

    def result(self, task: int, stream: Stream, dtype: DTypeLike | None = None) -> Any:
        """Calls `check`, and returns a kept task's output from the latest launch. `dtype` describes a structure."""
        return self._read(index(task, "a task", self.plan.tasks), stream, dtype)[0]

    def results(self, stream: Stream, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Likewise the outputs of all kept tasks, in the order of their numbers."""
        return self._read(None, stream, dtype)

    def _read(self, task: int | None, stream: Stream, dtype: DTypeLike | None) -> NDArray[Any]:
        if self._message.itemsize == 0:
            raise TypeError("the tasks of a dataflow_ref<void> have no outputs")
        chosen = self._message if dtype is None else np.dtype(dtype)
        if chosen.itemsize != self._message.itemsize:
            raise TypeError(f"a message has {self._message.itemsize} bytes, but {chosen} has {chosen.itemsize}")
        return np.frombuffer(self._native.outputs(task, stream_handle(stream)), chosen).copy()
