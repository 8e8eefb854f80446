"""A graph that is ready to run."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _keeper, _native
from ._arguments import Packed
from ._device import USES_CHECKER
from ._errors import Error, ErrorCode
from ._graph import Graph
from ._interop import Shape, Stream, index, integer, three_dimensions
from ._kernel import Kernel
from ._layout import Layout
from ._parameters import ArrayFlow, Flow, MessageFlow
from ._plan import Plan
from ._quick import quick_launcher
from ._streams import uncaptured
from ._values import dtype_for
from ._workspace import Reporting, options_of


class Cancellation(NamedTuple):
    """The earliest task that has cancelled a launch, what it passed to `cancel`, and in which step."""

    task: int
    value: int
    step: int


class Dataflow(Reporting):
    """A graph and the kernel that runs its tasks, for one launch at a time."""

    def __init__(
        self,
        kernel: Kernel,
        tasks: Graph | Plan,
        stream: Stream = None,
        *,
        name: str = "dataflow",
        wait_limit: float = 10.0,
        trap: bool = True,
        deadline: float | None = None,
        overlap: bool = False,
        clusters: bool = True,
        objects: Layout | None = None,
    ) -> None:
        """Plans a graph as it is now for the current GPU, allocates, and waits.

        The kernel's first parameter is a `dataflow_ref`, or for steps in time a `streaming_ref<>`. The layout's
        `objects` share the dataflow's workspace, so that a launch takes their handles.
        """
        if not isinstance(kernel, Kernel) or not isinstance(tasks, Graph | Plan):
            raise TypeError("a dataflow takes a Kernel, and then a Graph or a Plan")
        flow = next(iter(kernel._signature.parameters), None)
        if not isinstance(flow, Flow):
            raise TypeError(f"the first parameter of {kernel.name} must be a dataflow_ref or a streaming_ref<>")
        self._kernel, self._type = kernel, flow
        self._has_steps = isinstance(flow, ArrayFlow) and flow.has_steps
        if self._has_steps and isinstance(tasks, Plan):
            raise TypeError("steps in time take a Graph, not a Plan")
        if not isinstance(objects, Layout | None):
            raise TypeError(f"a dataflow's objects are a Layout, not {type(objects).__name__}")
        layout, self._handles = (objects or Layout())._as_it_is()
        options = options_of(wait_limit, trap, deadline, name, overlap, clusters, flow.writes_trace)
        handle = uncaptured(stream, "making a dataflow")

        def make(source: Any, stream: int) -> Any:
            if isinstance(flow, MessageFlow):
                message = flow.message.size, flow.alignment, flow.ordered
                return _native.Dataflow(source, layout, stream, options, *message)
            return (_native.SteppingFlow if flow.has_steps else _native.ArrayFlow)(source, layout, stream, options)

        with tasks._lock if isinstance(tasks, Graph) else nullcontext():
            self._held = make(tasks._native, handle)
            self.plan = Plan._of(self._held.plan(), tasks)
            source = tasks._native.copy() if isinstance(tasks, Graph) and self._has_steps else self.plan._native
        self._make = lambda stream: make(source, stream)
        self._quick = quick_launcher(kernel._signature, self.plan)

    def __call__(self, block: Shape, *arguments: object, stream: Stream = None, **options: Any) -> None:
        """`launch`, by default in the current stream of the first array's framework."""
        if options or self._has_steps or not self._launch_quickly(block, stream, arguments, 0, 1):
            self.launch(block, stream, *arguments, **options)

    def launch(
        self, block: Shape, stream: Stream, *arguments: object, steps: int | None = None, shared_bytes: int = 0
    ) -> None:
        """Runs the graph, or so many `steps` of it. Does not wait, and can be captured.

        `arguments` are the kernel's after the first. That for an `array` or a `matrix` is the memory of the graph's
        array of the same name.
        """
        if (steps is None) == self._has_steps:
            raise TypeError(f"a launch of {self._kernel.name} takes {'steps=' if self._has_steps else 'no steps'}")
        count = 1 if steps is None else integer(steps, "steps", 1)
        if self._launch_quickly(block, stream, arguments, shared_bytes, count):
            return
        sizes = three_dimensions(block, "block"), integer(shared_bytes, "shared_bytes")
        packed = Packed(self._kernel._signature, stream, arguments, (self, self.plan))
        with packed.in_use():
            self._native.launch(self._kernel._cubin, *sizes, count, packed.stream, packed.native)

    def _launch_quickly(self, block: Shape, stream: Stream, given: tuple[object, ...], shared: int, steps: int) -> bool:
        native, code = self._native, self._kernel._cubin
        return not USES_CHECKER and native.launch_quickly(self, code, self._quick, block, stream, given, shared, steps)

    def cancelled(self, stream: Stream = None) -> Cancellation | None:
        """Calls `check`, and tells which task has cancelled the latest launch, if one has."""
        if isinstance(self._type, MessageFlow):
            raise TypeError("only the tasks of a dataflow_ref<> or a streaming_ref<> can cancel")
        found = self._native.cancelled(self._waiting_in(stream, "asking for a cancellation"))
        _keeper.sweep()
        return None if found is None else Cancellation(*found)

    def to_trace(self, names: Sequence[str] | None = None, stream: Stream = None) -> str:
        """Calls `check`, and returns the latest launch as JSON for Perfetto. `names` has a label for each task."""
        if not self._type.writes_trace:
            raise Error(ErrorCode.INVALID_ARGUMENT, 'there is no trace: give the Kernel defines=["INTERBLOCK_TRACE"]')
        return str(self._native.trace(self.plan._labels(names), self._waiting_in(stream, "reading a trace")))

    def result(self, task: int, stream: Stream = None, dtype: DTypeLike | None = None) -> Any:
        """Calls `check`, and returns a kept task's output from the latest launch. `dtype` describes a structure."""
        return self._read(index(task, "a task", self.plan.tasks), stream, dtype)[0]

    def results(self, stream: Stream = None, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Likewise the outputs of all kept tasks, in the order of their numbers."""
        return self._read(None, stream, dtype)

    def _read(self, task: int | None, stream: Stream, dtype: DTypeLike | None) -> NDArray[Any]:
        if not isinstance(self._type, MessageFlow) or self._type.message.size == 0:
            raise TypeError(f"the tasks of {self._kernel.name} send no messages, so they have no outputs")
        chosen = dtype_for(self._type.message, dtype)
        outputs = self._native.outputs(task, self._waiting_in(stream, "reading a result"))
        _keeper.sweep()
        return np.frombuffer(outputs, chosen).copy()
