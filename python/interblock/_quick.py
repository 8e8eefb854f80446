"""Sets up the native module's quick launches, and answers its questions. See native/quick_launch.hpp."""

import sys
from enum import IntEnum, auto

from . import _keeper, _native
from ._arguments import add_value, binding_for, pointer_memory
from ._arrays import Borrowed
from ._interop import stream_handle, torch_stream_getter
from ._parameters import ArrayHandle, ChannelRef, Flow, Object, Parameter, Pointer, Signature, Value, WorkspaceRef
from ._plan import Plan


class Rule(IntEnum):
    """How an argument is read."""

    SIGNED_INTEGER = 0
    UNSIGNED_INTEGER = auto()
    REAL = auto()
    POINTER = auto()
    GRAPH_ARRAY = auto()
    WORKSPACE = auto()
    OBJECT = auto()
    OTHER = auto()


_NUMBERS = {"i": Rule.SIGNED_INTEGER, "u": Rule.UNSIGNED_INTEGER, "f": Rule.REAL}


def _rule(wanted: Parameter, has_plan: bool) -> tuple[int, int, int, object]:
    match wanted:
        case Value(element) if element.is_builtin:
            return _NUMBERS.get(element.dtype.kind, Rule.OTHER), element.size, 1, ()
        case Pointer(element):
            return Rule.POINTER, max(element.size, 1), max(element.alignment, 1), ()
        case ArrayHandle(_, element) if has_plan:
            return Rule.GRAPH_ARRAY, element.size, element.alignment, ()
        case WorkspaceRef():
            return Rule.WORKSPACE, 0, 1, ()
        case Object():
            return Rule.OBJECT, 0, 1, wanted
    # No handle has this type, so such a launch is declined.
    return Rule.OBJECT if isinstance(wanted, ArrayHandle | ChannelRef | Flow) else Rule.OTHER, 0, 1, ()


class Advisor:
    """Its numbers count the arguments, which for a dataflow start at the second parameter."""

    stream_handle = staticmethod(stream_handle)
    keeper_of = staticmethod(_keeper.of_gpu)

    def __init__(self, signature: Signature, plan: Plan | None) -> None:
        self._plan = plan
        parameters = zip(signature.parameters, signature.labels, signature.names, strict=True)
        self.parameters = list(parameters)[0 if plan is None else 1 :]

    @staticmethod
    def framework_of(kind: type) -> tuple[bool, bool, object] | None:
        """As `framework` in native/python_arrays.hpp. A subclass may give its attributes another meaning."""
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        if torch and kind in (torch.Tensor, torch.nn.Parameter, Borrowed) and torch.cuda.is_initialized():
            return True, kind is Borrowed, torch_stream_getter()
        return (False, False, cupy.cuda.get_current_stream) if cupy and kind is cupy.ndarray else None

    def add_value(self, packed: _native.Arguments, number: int, given: object) -> None:
        add_value(packed, given, *self.parameters[number][:2])

    def accept(self, number: int, given: object) -> tuple[int, int, bool, int] | None:
        """Raises if the array is wrong. Otherwise returns its binding, unless each of its kind needs a full check."""
        wanted, which, name = self.parameters[number]
        if isinstance(wanted, Pointer):
            memory, binding = pointer_memory(given, wanted, which, 0), (0, 0, False, 0)
        else:
            assert isinstance(wanted, ArrayHandle)
            assert self._plan is not None
            memory, binding = binding_for(given, wanted, self._plan, name, which, 0)
        may_be_conjugated = memory.items.name.startswith("complex") and hasattr(given, "is_conj")
        return None if may_be_conjugated else binding


def quick_launcher(signature: Signature, plan: Plan | None = None) -> _native.QuickLauncher:
    """For a kernel's own launches, or for those of a dataflow with this plan."""
    advisor = Advisor(signature, plan)
    return _native.QuickLauncher(advisor, [_rule(wanted, plan is not None) for wanted, *_ in advisor.parameters])
