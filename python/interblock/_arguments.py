"""Checks a launch's arguments against the kernel's parameters, and packs them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from . import _native
from ._arrays import Memory, memory_of, require_contiguous, require_elements, require_writable
from ._channels import HostEnd
from ._elements import suits
from ._errors import Error, ErrorCode
from ._graph_arrays import Binding, GraphArray
from ._interop import LARGEST, LEGACY_STREAM, Stream, integer, stream_handle
from ._layout import Handle
from ._parameters import (
    ArrayHandle,
    ChannelRef,
    Object,
    Parameter,
    Pointer,
    Roles,
    Signature,
    Value,
    WorkspaceRef,
)
from ._plan import Plan
from ._uses import using
from ._values import bytes_of
from ._workspace import Reporting, Workspace


def add_roles(packed: _native.Arguments, given: object, wanted: Roles, which: str) -> None:
    if not isinstance(given, Sequence) or len(given) != wanted.roles:
        raise TypeError(f"{which} has {wanted.roles} roles: give a tuple with the number of blocks for each")
    counts = [integer(count, f"a count in {which}", -LARGEST) for count in given]
    packed.add_roles(counts, wanted.shared_bytes, wanted.clustered)


def add_value(packed: _native.Arguments, given: object, wanted: Parameter, which: str) -> None:
    """For an argument that has no memory of its own."""
    if isinstance(wanted, Roles):
        return add_roles(packed, given, wanted, which)
    if not isinstance(wanted, Value):
        raise TypeError(f"{which} belongs to a dataflow: make its ref the first, and launch the Dataflow")
    packed.add(bytes_of(given, wanted.element, which), 0, 0)


def pointer_memory(given: object, wanted: Pointer, which: str, stream: int) -> Memory:
    memory = memory_of(given, which, stream)
    require_contiguous(memory)
    require_elements(memory, wanted.element)
    if not wanted.to_const:
        require_writable(memory, "the kernel may write to it: make the parameter a pointer to const, or give a copy")
    return memory


def array_named(plan: Plan, name: str, which: str) -> GraphArray:
    for array in plan._arrays:
        if array.name == name:
            return array
    names = ", ".join(f'"{array.name}"' for array in plan._arrays) or "none"
    problem = f"{which} has the name of no array of the graph, which has {names}: give that array's bind(memory)"
    raise Error(ErrorCode.INVALID_ARGUMENT, problem)


def binding_for(
    given: object, wanted: ArrayHandle, plan: Plan, name: str, which: str, stream: int
) -> tuple[Memory, tuple[int, int, bool, int]]:
    """Returns the memory, and then the id of the graph's array and its order. `name` is the parameter's."""
    if not isinstance(given, Binding):
        given = array_named(plan, name, which).bind(given)
    array, element = given._array, wanted.element
    if array not in plan._arrays:
        raise Error(ErrorCode.INVALID_ARGUMENT, f'{which} gets "{array.name}", which is not in the planned graph')
    if wanted.is_matrix != array._is_matrix:
        raise TypeError(f'{which} is {"a matrix" if wanted.is_matrix else "an array"}, but "{array.name}" is not')
    if element.size != array._items.size or not suits(array._items, element):
        declared = f"{array._items.size} bytes of {array._items.name}"
        raise TypeError(f'{which} has elements of {element}, but "{array.name}" has {declared}')
    # The plan would place an element in shared memory with less alignment than the kernel counts on.
    if element.alignment > 16:
        raise Error(ErrorCode.UNSUPPORTED, f"{which} has elements that are aligned to more than 16 bytes")
    memory = memory_of(given._memory, which, stream)
    require_elements(memory, element)
    if plan._written >> array._id[0] & 1:
        require_writable(memory, f'a task writes "{array.name}"')
    return memory, (*array._id, *array._order_of(memory))


class Packed:
    """The arguments of one launch. If a dataflow makes it, they are for the parameters after its own."""

    def __init__(
        self,
        signature: Signature,
        stream: Stream,
        arguments: Sequence[object],
        flow: tuple[Reporting, Plan] | None = None,
        assume_resident: bool = False,
    ) -> None:
        first = 0 if flow is None else 1
        if len(arguments) != (count := len(signature.parameters) - first):
            raise TypeError(f"a launch of {signature.kernel} takes {count} arguments, not {len(arguments)}")
        self.native = _native.Arguments()
        self.stream = stream_handle(stream, (one._memory if isinstance(one, Binding) else one for one in arguments))
        self._arrays: list[Memory] = []
        self._owners: list[Reporting] = [given for given in arguments if isinstance(given, Workspace)]
        self._owners += [] if flow is None else [flow[0]]
        self._has_channels = False
        for number, given in enumerate(arguments, first):
            which = signature.labels[number]
            match wanted := signature.parameters[number]:
                case Pointer():
                    self._add_pointer(given, wanted, which)
                case WorkspaceRef():
                    if not isinstance(given, Workspace):
                        raise TypeError(f"{which} must be a Workspace, not {type(given).__name__}")
                    self.native.add_workspace(given._native, assume_resident)
                case Object():
                    self._add_object(given, wanted, which)
                case ChannelRef():
                    self._add_channel(given, wanted, which)
                case ArrayHandle() if flow is not None:
                    memory, binding = binding_for(given, wanted, flow[1], signature.names[number], which, self.stream)
                    self.native.add_array(*binding, memory.address, memory.read_only)
                    self._arrays.append(memory)
                case _:
                    add_value(self.native, given, wanted, which)

    def in_use(self) -> AbstractContextManager[None]:
        """For the launch itself."""
        natives = [owner._native for owner in self._owners]
        return using(self.stream, self._arrays, natives, has_channels=self._has_channels)

    def _add_pointer(self, given: object, wanted: Pointer, which: str) -> None:
        if given is None:
            return self.native.add(np.uintp(0).tobytes(), 0, 0)
        memory = pointer_memory(given, wanted, which, self.stream)
        self._arrays.append(memory)
        self.native.add(np.uintp(memory.address).tobytes(), 0, 0)

    def _add_object(self, given: object, wanted: Object, which: str) -> None:
        if not isinstance(given, Handle) or given._type != wanted:
            raise TypeError(f"{which} must be the Handle of an object of its type, from Layout.add")
        if not self._owners:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{which} lives in a Workspace, but the kernel takes none")
        self._owners[0]._require(given, which)
        self.native.add(*given._placed)

    def _add_channel(self, given: object, wanted: ChannelRef, which: str) -> None:
        if not isinstance(given, HostEnd) or given._type != wanted:
            raise TypeError(f"{which} must be a {'HostReceiver' if wanted.to_host else 'HostSender'} of its type")
        if given._owner not in self._owners:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{which} is a channel of another workspace or dataflow")
        if (given._stream or LEGACY_STREAM) != (self.stream or LEGACY_STREAM):
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{which} is a channel for another stream than the launch's")
        self._has_channels = True
        self.native.add(given._native.ref(), 0, 0)
