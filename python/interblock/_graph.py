"""Graphs from NumPy arrays. They need no GPU."""

import dataclasses
import math
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._elements import items_named, items_of
from ._errors import Error, ErrorCode
from ._graph_arrays import Form, GraphArray, Pieces
from ._interop import LARGEST, integer, listed

Operands = Pieces | Iterable[Pieces]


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


def _sides(shape: int | Sequence[int], what: str, counts: Sequence[int]) -> tuple[int, ...]:
    sides = tuple(integer(side, what, 1) for side in (shape if isinstance(shape, Sequence) else [shape]))
    if len(sides) not in counts:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{what} has {' or '.join(map(str, counts))} numbers, not {len(sides)}")
    return sides


def _columns(arrays: Sequence[NDArray[Any]]) -> tuple[tuple[int, ...], list[NDArray[Any]]]:
    """The shape that they broadcast to, and each in that shape and then flat."""
    try:
        shape = np.broadcast_shapes(*{array.shape for array in arrays})
    except ValueError as failure:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"the indices do not broadcast: {failure}") from None
    integer(math.prod(shape), "the number of tasks or edges in one call", 0, 2**30)
    return shape, [(array if array.shape == shape else np.broadcast_to(array, shape)).reshape(-1) for array in arrays]


class Graph:
    """Tasks, the arrays that they use, and their other dependencies. A call that raises leaves it as it was."""

    def __init__(
        self,
        tasks: int = 0,
        edges: ArrayLike = (),
        *,
        joins: int = 0,
        kinds: ArrayLike = 0,
        words: ArrayLike = 0,
        costs: ArrayLike = 100.0,
        keep: ArrayLike = (),
    ) -> None:
        """Starts with tasks that declare no data.

        Each row of `edges` is a source and a target. A task gets its inputs in the order of their rows.
        Join j has the number `tasks + j`. `kinds`, `words` and `costs` (in nanoseconds) are one value or one for each
        task. `keep` lists tasks whose outputs the host will read, besides those that no task takes.
        """
        tasks = integer(tasks, "the number of tasks", 0, _native.MAX_NODES)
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
        self._arrays: list[GraphArray] = []
        self._lock = threading.Lock()  # planning reads the native graph without the GIL

    @property
    def tasks(self) -> int:
        """The number of tasks."""
        return self._native.tasks()

    def data(self, dtype: Any, shape: int | Sequence[int], name: str = "", *, scratch: bool = False) -> GraphArray:
        """Adds an array with one or two dimensions, whose pieces are its elements.

        `dtype` is NumPy's or PyTorch's, and may be a record or a block such as `("f4", (32, 32))`. A launch need not
        store the final values of a `scratch` array.
        """
        sides = _sides(shape, "the shape of an array", (1, 2))
        return self._add_array(dtype, name, False, sides, (1,) * len(sides), scratch)

    def vector(self, dtype: Any, size: int, slice: int, name: str = "", *, scratch: bool = False) -> GraphArray:
        """Adds an array whose pieces are slices of `slice` elements. The last may be shorter."""
        sides = _sides(size, "a vector's size", (1,)), _sides(slice, "the size of a slice", (1,))
        return self._add_array(dtype, name, False, *sides, scratch)

    def matrix(
        self, dtype: Any, shape: Sequence[int], tile: Sequence[int], name: str = "", *, scratch: bool = False
    ) -> GraphArray:
        """Adds a matrix whose pieces are tiles. Those at the edges may be smaller."""
        sides = _sides(shape, "the shape of a matrix", (2,)), _sides(tile, "the shape of a tile", (2,))
        return self._add_array(dtype, name, True, *sides, scratch)

    def add(
        self,
        kind: ArrayLike = 0,
        *,
        reads: Operands = (),
        writes: Operands = (),
        updates: Operands = (),
        after: Sequence[ArrayLike] = (),
        word: ArrayLike = 0,
        cost: ArrayLike = 100.0,
        may_cancel: bool = False,
    ) -> Any:
        """Adds a task, as `graph::add` in C++, and returns its id.

        In place of any index or number there may be an array. They are broadcast together, and give a task for each
        element, in C order. The result is then an array of ids. Each entry of the list `after` is a task or a join.
        """
        operands = [
            (mode, pieces)
            for mode, given in enumerate((reads, writes, updates))
            for pieces in ([given] if isinstance(given, Pieces) else self._listed(given))
        ]
        if not isinstance(after, list | tuple):
            raise TypeError("after must be a list: [ids] gives each new task one of them, and list(ids) all")
        costs = _array(cost, "cost", np.float32)
        if not (np.isfinite(costs) & (costs >= 0)).all():
            raise Error(ErrorCode.INVALID_ARGUMENT, "a cost must be a finite number of nanoseconds, zero or more")
        arrays = [_integers(kind, "kind", np.uint16, 2**16), _integers(word, "word", np.uint32, 2**32), costs]
        arrays += [_integers(ids, "after", np.int32, 2**31) for ids in after]
        for mode, pieces in operands:
            arrays += self._indices(pieces, mode)
        shape, (kinds, words, costs, *rest) = _columns(arrays)
        inputs, indices = rest[: len(after)], rest[len(after) :]
        described = [
            (pieces._array._id[0], pieces._form, mode, pieces._delay, first, second)
            for (mode, pieces), first, second in zip(operands, indices[::2], indices[1::2], strict=True)
        ]
        with self._lock:
            first_id = self.tasks
            self._native.add_tasks(kinds, words, costs, bool(may_cancel), described, inputs)
        return np.arange(first_id, first_id + len(kinds)).reshape(shape) if shape else first_id

    def join(self, members: ArrayLike) -> int:
        """Adds a point that is reached when all these tasks and joins have finished, and returns its id."""
        if isinstance(members, list | tuple) and members:
            members = np.concatenate([np.ravel(part) for part in members])
        with self._lock:
            return self._native.join(self._nodes(members, "members").ravel().tolist())

    def add_edges(self, sources: ArrayLike, targets: ArrayLike, delay: int = 0) -> None:
        """Makes each target come after its source, of so many steps before. The two are broadcast together."""
        steps = integer(delay, "a delay", 0, 255)
        with self._lock:
            _, (first, second) = _columns([self._nodes(sources, "sources"), self._nodes(targets, "targets")])
            self._native.add_edges(first, second, steps)

    def _nodes(self, given: ArrayLike, what: str) -> NDArray[Any]:
        ids = _integers(given, what, np.int32, _native.FIRST_JOIN + self._native.joins())
        if (unknown := ids[(ids >= self.tasks) & (ids < _native.FIRST_JOIN)]).size:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{what} has {unknown[0]}, but there are {self.tasks} tasks")
        return ids

    @staticmethod
    def _listed(given: Any) -> list[Pieces]:
        pieces: list[Any] = [given] if isinstance(given, GraphArray) else listed(given, "the pieces of a task")
        if not all(isinstance(one, Pieces) for one in pieces):
            raise TypeError(
                "reads, writes and updates take pieces of an array, as in a[i] or a.all(), or a list of them"
            )
        return pieces

    def _indices(self, pieces: Pieces, mode: int) -> list[NDArray[Any]]:
        """The two arguments of its form."""
        name = pieces._array.name
        if pieces._array not in self._arrays:
            raise Error(ErrorCode.INVALID_ARGUMENT, f'"{name}" is an array of another graph')
        if integer(pieces._delay, f'the delay of a read of "{name}"', 0, 255) and mode != 0:
            raise Error(ErrorCode.INVALID_ARGUMENT, f'only a read has a delay, but "{name}" is written with one')
        first, second = (
            _integers(given, f'an index into "{name}"', np.int64, LARGEST) for given in (pieces._first, pieces._second)
        )
        if pieces._form is not Form.RANGE:
            return [first, second]
        shape, (starts, stops) = _columns([first, second])
        return [first, (stops - starts).reshape(shape)]

    def _add_array(
        self, dtype: Any, name: str, is_matrix: bool, shape: tuple[int, ...], piece: tuple[int, ...], scratch: bool
    ) -> GraphArray:
        if str(dtype).startswith("torch."):
            items, alignment = items_named(str(dtype).removeprefix("torch."), dtype.itemsize), dtype.itemsize
        else:
            whole = np.dtype(dtype)
            items, alignment = dataclasses.replace(items_of(whole), size=whole.itemsize), whole.alignment
        if items.size == 0:
            raise TypeError(f"the elements of an array cannot be {dtype}, which has no bytes")
        with self._lock:
            name = name.replace("\0", "\\0") or f"array {len(self._arrays)}"
            if any(name == other.name for other in self._arrays):
                raise Error(ErrorCode.INVALID_ARGUMENT, f'the graph already has an array "{name}"')
            sizes = (shape[0], (*shape, 1)[1]), (piece[0], (*piece, 1)[1])
            made = self._native.add_array(name, items.size, alignment, is_matrix, *sizes, bool(scratch))
            pieces = math.prod(-(-side // part) for side, part in zip(shape, piece, strict=True))
            self._arrays.append(GraphArray(name, made, items, shape, pieces, is_matrix))
            return self._arrays[-1]
