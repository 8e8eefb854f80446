"""Plans, which need no GPU."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._errors import Error, ErrorCode
from ._graph import Graph
from ._graph_arrays import GraphArray
from ._interop import index, integer, listed

_INT = (-(2**31), 2**31 - 1)
_MOST_DRAWN = 500  # tasks, since Graphviz takes minutes for thousands


class Plan:
    """A graph cut into strands. A notebook draws one of up to 500 tasks, if Graphviz is installed."""

    def __init__(
        self,
        graph: Graph,
        *,
        resident_blocks: int = 4224,
        ordered: bool = True,
        cluster_blocks: int = 1,
        operand_bytes: int = 20480,
    ) -> None:
        """Plans the graph as it is now. The options are those of `plan_options`, and affect only speed."""
        if not isinstance(graph, Graph):
            raise TypeError(f"a plan takes a Graph, not {type(graph).__name__}")
        options = (
            integer(resident_blocks, "resident_blocks", *_INT),
            bool(ordered),
            integer(cluster_blocks, "cluster_blocks", *_INT),
            integer(operand_bytes, "operand_bytes", *_INT),
        )
        with graph._lock:
            self._take(_native.Plan(graph._native, *options), graph)

    def _take(self, native: _native.Plan, source: "Graph | Plan") -> None:
        self._native = native
        self.tasks: int = source.tasks
        self._arrays: Sequence[GraphArray] = tuple(source._arrays)
        self._written: int = source._native.written() if isinstance(source, Graph) else source._written

    @classmethod
    def _of(cls, native: _native.Plan, source: "Graph | Plan") -> "Plan":
        plan = cls.__new__(cls)
        plan._take(native, source)
        return plan

    @property
    def strands(self) -> int:
        """How many lists of tasks the graph was cut into."""
        return self._native.strands()

    @property
    def blocks(self) -> int:
        """How many blocks are worth launching."""
        return self._native.blocks()

    def strand_of(self, task: int) -> int:
        """The strand that runs the task."""
        return self._native.strand_of(index(task, "a task", self.tasks))

    def to_dot(self, names: Sequence[str] | None = None) -> str:
        """The plan for Graphviz, with a box for each strand. `names` has a label for each task."""
        return self._native.to_dot(self._labels(names))

    def __repr__(self) -> str:
        return f"<Plan of {self.tasks} tasks in {self.strands} strands, for {self.blocks} blocks>"

    def _repr_svg_(self) -> Any:
        import graphviz

        return graphviz.Source(self.to_dot()).pipe("svg", encoding="utf-8") if self.tasks <= _MOST_DRAWN else None

    def _labels(self, names: Sequence[str] | None) -> list[str] | None:
        labels = None if names is None else [str(name) for name in listed(names, "names")]
        if labels is not None and len(labels) != self.tasks:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{len(labels)} names, but there are {self.tasks} tasks")
        return labels
