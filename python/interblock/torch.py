"""Kernels and dataflows as custom operators of PyTorch, for `torch.compile` and CUDA graphs."""

import keyword
import threading
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ._arguments import array_named
from ._arrays import Borrowed
from ._dataflow import Dataflow
from ._errors import Error, ErrorCode
from ._interop import Shape, stream_handle
from ._kernel import Kernel
from ._parameters import ArrayHandle, Parameter, Pointer, Value
from ._streams import state_of
from ._workspace import Reporting

__all__ = ["custom_op"]

_NUMBERS = {"i": "SymInt", "u": "SymInt", "f": "float", "b": "bool"}


class _Twins:
    """The library orders the launches on a workspace, but cannot order replays. So each CUDA graph gets its own."""

    def __init__(self) -> None:
        self._latest = threading.local()

    def for_stream(self, stream: int) -> Callable[[Any], Any]:
        capture = state_of(stream).capture
        if getattr(self._latest, "capture", None) != capture:
            self._latest.capture, self._latest.made = capture, {}

        def choose(given: Any) -> Any:
            if capture is None or not isinstance(given, Reporting):
                return given
            if any(handle._type.outlasts_launch for handle in given._handles):
                return given
            if given not in self._latest.made:
                self._latest.made[given] = given._twin()
            return self._latest.made[given]

        return choose


def _type_in_schema(launched: Kernel | Dataflow, wanted: Parameter, name: str, label: str, number: int) -> str:
    if isinstance(wanted, Value) and wanted.element.is_builtin:
        return _NUMBERS[wanted.element.dtype.kind]
    if isinstance(wanted, Pointer):
        is_written = not wanted.to_const
    elif isinstance(wanted, ArrayHandle) and isinstance(launched, Dataflow):
        is_written = bool(launched.plan._written >> array_named(launched.plan, name, label)._id[0] & 1)
    else:
        raise TypeError(f"{label} is neither an array nor a number, so give its argument in `fixed`")
    return f"Tensor(a{number}!)" if is_written else "Tensor"


def custom_op(
    name: str,
    launched: Kernel | Dataflow,
    *,
    block: Shape | Callable[..., Shape],
    grid: Shape | Callable[..., Shape] | None = None,
    fixed: Mapping[str | int, object] | None = None,
    **options: Any,
) -> Any:
    """Registers an operator, such as `mine::scan`, that makes one launch in the current stream and returns nothing.

    `fixed` has arguments by their parameters' names: the workspace, its handles, and any that never change. The
    operator takes the others, and last the number of `steps` if a dataflow has those. It mutates the tensors whose
    pointers are not to const, or that a task writes. A kernel needs a `grid`. That, `block` and any of the launch's
    `options` may be a function of the operator's arguments.
    """
    if not isinstance(launched, Kernel | Dataflow) or (grid is None) != isinstance(launched, Dataflow):
        raise TypeError("an operator launches either a Kernel on a grid, or a Dataflow, which chooses its own")
    if name.count("::") != 1:
        raise Error(ErrorCode.INVALID_ARGUMENT, f'an operator\'s name is like "mine::scan", not "{name}"')
    if not isinstance(fixed, Mapping | None):
        raise TypeError(f"`fixed` is a dict from the parameters' names to their arguments, not {type(fixed).__name__}")
    if unknown := options.keys() - (launched.launch.__kwdefaults__ or {}).keys() | options.keys() & {"steps"}:
        raise TypeError(f"an operator has no option {min(unknown)}")
    signature = (launched._kernel if isinstance(launched, Dataflow) else launched)._signature
    constants = {signature.number_of(parameter): given for parameter, given in (fixed or {}).items()}
    numbers = range(1 if grid is None else 0, len(signature.parameters))
    declared = {}
    for number in sorted(set(numbers) - set(constants)):
        own, label = signature.names[number], signature.labels[number]
        spelled = own + "_" * keyword.iskeyword(own) or f"argument_{number}"
        declared[spelled] = _type_in_schema(launched, signature.parameters[number], own, label, number)
    if has_steps := isinstance(launched, Dataflow) and launched._has_steps:
        declared["steps_" if "steps" in declared else "steps"] = "SymInt"
    shapes, twins = [block] if grid is None else [grid, block], _Twins()

    def run(*given: Any) -> None:
        def settled(value: Any) -> Any:
            return value(*given) if callable(value) else value

        stream = stream_handle(None, given)
        rest = (Borrowed(one) if isinstance(one, torch.Tensor) else one for one in given)
        choose = twins.for_stream(stream)
        arguments = [choose(constants[number]) if number in constants else next(rest) for number in numbers]
        settings = {key: settled(value) for key, value in options.items()} | (
            {"steps": next(rest)} if has_steps else {}
        )
        choose(launched).launch(*map(settled, shapes), stream, *arguments, **settings)

    schema = f"({', '.join(f'{kind} {own}' for own, kind in declared.items())}) -> ()"
    mutated = [own for own, kind in declared.items() if "!" in kind]
    if not mutated:
        raise TypeError(f"{signature.kernel} writes no tensor, so a compiler would leave the operator out")
    return torch.library.custom_op(name, run, mutates_args=mutated, schema=schema)
