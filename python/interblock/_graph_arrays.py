"""The arrays of a graph, their pieces, and their memory in a launch."""

import dataclasses
import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from numpy.typing import ArrayLike

from ._arrays import Memory, require_contiguous
from ._elements import Items
from ._errors import Error, ErrorCode


class Form(IntEnum):
    """As `piece_form` in graph/model/arrays.cuh."""

    INDEX = 0
    PAIR = 1
    ROW = 2
    RANGE = 3
    ALL = 4


@dataclass(frozen=True, eq=False)
class Pieces:
    """One operand, for `Graph.add`. With arrays of indices, it is one for each of many tasks."""

    _array: "GraphArray"
    _form: Form
    _first: ArrayLike = 0
    _second: ArrayLike = 0
    _delay: int = 0

    def delayed(self, steps: int = 1) -> "Pieces":
        """For `reads`: the pieces as they were at the end of the step that lies so many back."""
        return dataclasses.replace(self, _delay=steps)


@dataclass(frozen=True, eq=False)
class Binding:
    """An array of a graph with its memory, for a launch."""

    _array: "GraphArray"
    _memory: object


@dataclass(frozen=True, eq=False, repr=False)
class GraphArray:
    """An array or a matrix of a graph. `a[i]`, `a[i, j]` and `a[i:j]` name its pieces."""

    name: str
    _id: tuple[int, int]
    _items: Items
    _shape: tuple[int, ...]  # in elements
    _pieces: int
    _is_matrix: bool

    def __getitem__(self, key: Any) -> Pieces:
        if isinstance(key, tuple):
            if len(key) != 2 or any(isinstance(part, slice) for part in key):
                raise TypeError(f'a piece of "{self.name}" is named by one index, two, or one slice; see row and all')
            return Pieces(self, Form.PAIR, *key)
        if self._is_matrix:
            raise TypeError(f'"{self.name}" is a matrix, so its tiles have two indices')
        if not isinstance(key, slice):
            return Pieces(self, Form.INDEX, key)
        if key.step is not None:
            raise TypeError(f'the pieces of one operand are neighbours, so a slice of "{self.name}" has no step')
        first = 0 if key.start is None else key.start
        return Pieces(self, Form.RANGE, first, self._pieces if key.stop is None else key.stop)

    __iter__ = None  # or Python would loop over the indices for ever

    def row(self, i: ArrayLike) -> Pieces:
        """A row of `Graph.data` with two dimensions, as one operand."""
        if self._is_matrix:
            raise TypeError(f'"{self.name}" is a matrix, so an operand is one tile or all')
        return Pieces(self, Form.ROW, i)

    def all(self) -> Pieces:
        """The whole array, as one operand."""
        return Pieces(self, Form.ALL)

    def bind(self, memory: object) -> Binding:
        """Gives the array its memory. A launch needs this only if the kernel's parameter has another name."""
        return Binding(self, memory)

    def _order_of(self, memory: Memory) -> tuple[bool, int]:
        """Checks the shape. Returns whether a matrix is row-major, and its leading dimension."""
        size = self._items.size
        if memory.items.is_record and self._items.is_record and memory.items.name != self._items.name:
            raise TypeError(f'{memory.what} holds {memory.items.name}, but "{self.name}" has {self._items.name}')
        if len(self._shape) == 2 and tuple(memory.shape[:2]) != self._shape:
            problem = f'has the shape {tuple(memory.shape)}, but "{self.name}" has {self._shape}'
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{memory.what} {problem}")
        if memory.size != size * (count := math.prod(self._shape)):
            problem = f'has {memory.size / size:.15g} elements, but "{self.name}" has {count}'
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{memory.what} {problem}")
        if not self._is_matrix:
            require_contiguous(memory)
            return False, 0
        rows, columns = self._shape
        if memory.strides is None:
            return True, columns
        # An element may itself be several items, in further dimensions.
        require_contiguous(dataclasses.replace(memory, shape=memory.shape[2:], strides=memory.strides[2:]))
        down, across = memory.strides[:2]
        if (across == size or columns == 1) and (rows == 1 or (down % size == 0 and down >= size * columns)):
            return True, columns if rows == 1 else down // size
        if (down == size or rows == 1) and across % size == 0 and across >= size * rows:
            return False, across // size
        problem = (
            f"has the strides {tuple(memory.strides)}, but a matrix has its rows or its columns contiguous, in order"
        )
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{memory.what} {problem}")
