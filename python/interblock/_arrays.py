"""Reads an array's interface, and refuses an array that a kernel would misread. Makes no CUDA call."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ._device import USES_CHECKER
from ._elements import NOT_IN_NUMPY, Element, Items, items_of, suits
from ._errors import Error, ErrorCode
from ._interop import LEGACY_STREAM, could_be_stream


class DeviceArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Memory:
    array: object
    what: str  # its name in an error
    address: int
    size: int
    items: Items
    read_only: bool
    stream: int | None  # where its library may have work on it


def _items(array: object, interface: Mapping[str, Any]) -> Items:
    typestr = interface["typestr"]
    # The interface has no names for the small floats. Libraries export them as bytes or even as float16, and only the
    # array's own `dtype` tells them apart.
    if typestr[1:] in ("V1", "V2", "f1", "f2"):
        name = str(getattr(array, "dtype", "")).removeprefix("torch.")
        if name.startswith(NOT_IN_NUMPY):
            return Items.named(name, int(typestr[2]))
    fields = interface.get("descr") or []
    if typestr[1] == "V" and any(field[0] for field in fields):
        return items_of(np.dtype(fields))
    if typestr in ("<V2", "<f1"):  # as ml_dtypes writes them
        return Items.named("bfloat16", 2) if typestr == "<V2" else Items.named("float8_e5m2", 1)
    return items_of(np.dtype(typestr))


def _stream(interface: Mapping[str, Any], what: str) -> int | None:
    stream = interface.get("stream")
    if stream is None:
        return None
    if not isinstance(stream, int) or isinstance(stream, bool) or stream == 0 or not could_be_stream(stream):
        problem = f"{what} names the stream {stream!r}, but the interface allows only None, 1, 2 or a stream's handle"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
    return stream


def _tensor_interface(tensor: Any, what: str) -> Mapping[str, Any] | None:
    """PyTorch's own leaves out the stream, which is the current one, and changes that a view has yet to make."""
    torch = sys.modules["torch"]
    if tensor.is_conj() or tensor.is_neg():
        problem = f"{what} is a view whose memory is not yet conjugated or negated: give resolve_conj().resolve_neg()"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
    if not (tensor.is_cpu if USES_CHECKER else tensor.is_cuda):
        return None
    if USES_CHECKER:
        name, size = str(tensor.dtype).removeprefix("torch."), tensor.element_size()
        typestr = f"<V{size}" if name.startswith(NOT_IN_NUMPY) else np.dtype(name).str
        strides = [size * stride for stride in tensor.stride()]
        return {"typestr": typestr, "shape": tensor.shape, "strides": strides, "data": (tensor.data_ptr(), False)}
    try:
        interface: dict[str, Any] = tensor.__cuda_array_interface__
    except KeyError as failure:  # its answer for an 8-bit float
        raise TypeError(f"{what} holds {failure}, which its library cannot export: view it as uint8") from None
    return interface | {"stream": torch.cuda.current_stream(tensor.device).cuda_stream or LEGACY_STREAM}


def _interface(array: object, what: str) -> Mapping[str, Any]:
    if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
        interface = _tensor_interface(array, what)
    elif USES_CHECKER:
        interface = array.__array_interface__ if isinstance(array, np.ndarray) else None
    else:
        interface = getattr(array, "__cuda_array_interface__", None)
    if interface is not None:
        return interface
    if USES_CHECKER:
        raise TypeError(f"{what} must be a NumPy array or a CPU tensor under the checker, not {type(array)}")
    raise TypeError(f"{what} must be an array on the GPU, such as a CuPy array or a CUDA tensor, not {type(array)}")


def memory_of(array: object, what: str) -> Memory:
    interface = _interface(array, what)
    if interface.get("mask") is not None:
        raise Error(ErrorCode.UNSUPPORTED, f"{what} has a mask, which a kernel would not see: fill the gaps first")
    items = _items(array, interface)
    size = items.size
    shape = interface["shape"]
    strides = None if 0 in shape else interface.get("strides")
    for axis, length in reversed(list(enumerate(shape))):
        if strides is not None and length > 1 and strides[axis] != size:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{what} must be contiguous, in C order")
        size *= length
    address, read_only = interface["data"]
    return Memory(array, what, address, size, items, bool(read_only), _stream(interface, what))


def require_writable(memory: Memory, why: str) -> None:
    if memory.read_only:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{memory.what} is a read-only array, but {why}")


def require_elements(memory: Memory, wanted: Element) -> None:
    """That the array can be read through a pointer to `wanted`."""
    items, what = memory.items, memory.what
    if wanted.size == 0 or (wanted.is_builtin and wanted.number in ("int8", "uint8")):
        return  # a pointer to `void` or to bytes may point into anything
    if not suits(items, wanted) and not (wanted.number == "bool" and items.are_bytes):
        advice = "" if wanted.is_builtin else "; convert it, or view it as uint8 if its bytes are meant"
        raise TypeError(f"{what} points to {wanted}, but the array holds {items.name}{advice}")
    if past := memory.address % wanted.alignment:
        problem = f"{what} must be aligned to {wanted.alignment} bytes, but the array starts {past} bytes past that"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
    # A buffer of bytes may have room to spare.
    if memory.size % wanted.size and not (items.are_bytes and items.size == 1 and memory.size > wanted.size):
        problem = f"{what} points to {wanted}, but the array's {memory.size} bytes are not a whole number of those"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
