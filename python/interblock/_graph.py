"""Graphs from NumPy arrays, and their plans. Neither needs a GPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._errors import Error, ErrorCode
from ._interop import index, integer, listed

_INT = np.iinfo(np.int32)


def _array(given: ArrayLike, what: str, dtype: DTypeLike | None = None) -> NDArray[Any]:
    try:
        return np.asarray(given, dtype)
    except (ValueError, OverflowError) as failure:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{what}: {failure}") from None


def _integers(given: ArrayLike, what: str, dtype: type[np.integer[Any]], end: int) -> NDArray[Any]:
    array = _array(given, what)
    if array.size and array.dtype.kind not in "iu":
        found = type(given).__name__ if array.ndim == 0 else array.dtype.name
        raise TypeError(f"{what} must be integers, in a list or an array, not {found}")
    if array.size and (array.min() < 0 or array.max() >= end):
        place = np.argwhere(np.atleast_1d((array < 0) | (array >= end)))[0]
        value = np.atleast_1d(array)[tuple(place)]
        raise Error(
            ErrorCode.INVALID_ARGUMENT, f"{what}{place.tolist()} is {value}, but it must be from 0 to {end - 1}"
        )
    return array.astype(dtype, copy=False)


def _for_each_task(array: NDArray[Any], what: str, tasks: int) -> NDArray[Any]:
    if array.shape not in ((), (tasks,)):
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{what} has the shape {array.shape}, but there are {tasks} tasks")
    return np.ascontiguousarray(np.broadcast_to(array, tasks))


class Graph:
    """Tasks and their dependencies."""

    def __init__(
        self,
        tasks: int,
        edges: ArrayLike = (),
        *,
        joins: int = 0,
        kinds: ArrayLike = 0,
        words: ArrayLike = 0,
        costs: ArrayLike = 100.0,
        keep: ArrayLike = (),
    ) -> None:
        """Each row of `edges` is a source and a target. A task gets its inputs in the order of their rows.

        Join j has the number `tasks + j`. `kinds`, `words` and `costs` (in nanoseconds) are one value or one for each
        task. `keep` lists tasks whose outputs the host will read, besides those that no task takes.
        """
        self.tasks = tasks = integer(tasks, "the number of tasks", 0, _native.MAX_NODES)
        joins = integer(joins, "the number of joins", 0, _native.MAX_NODES - tasks)
        ends = _integers(edges, "edges", np.int32, tasks + joins)
        if ends.size and ends.shape[1:] != (2,):
            raise Error(ErrorCode.INVALID_ARGUMENT, f"edges has the shape {ends.shape}, but it needs (number, 2)")
        self._native = _native.graph_of(
            _for_each_task(_integers(kinds, "kinds", np.uint16, 2**16), "kinds", tasks),
            _for_each_task(_integers(words, "words", np.uint32, 2**32), "words", tasks),
            _for_each_task(_array(costs, "costs", np.float32), "costs", tasks),
            joins,
            ends.ravel(),
            _integers(keep, "keep", np.int32, tasks).ravel(),
        )


class Plan:
    """A graph cut into strands. The options are those of `plan_options`, and affect only speed."""

    def __init__(
        self, graph: Graph, *, resident_blocks: int = 4224, ordered: bool = True, cluster_blocks: int = 1
    ) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"a plan takes a Graph, not {type(graph).__name__}")
        self.tasks = graph.tasks
        self._native = _native.Plan(
            graph._native,
            integer(resident_blocks, "resident_blocks", _INT.min, _INT.max),
            bool(ordered),
            integer(cluster_blocks, "cluster_blocks", _INT.min, _INT.max),
        )

    @classmethod
    def _of(cls, native: _native.Plan, tasks: int) -> "Plan":
        plan = cls.__new__(cls)
        plan.tasks, plan._native = tasks, native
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
        labels = None if names is None else [str(name) for name in listed(names, "names")]
        if labels is not None and len(labels) != self.tasks:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{len(labels)} names, but there are {self.tasks} tasks")
        return self._native.to_dot(labels)
