"""Finds an array's memory, and refuses one that a kernel would misread."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _native
from ._device import USES_CHECKER
from ._elements import NOT_IN_NUMPY, Element, Items, items_named, items_of, suits
from ._errors import Error, ErrorCode
from ._interop import LEGACY_STREAM, could_be_stream, torch_stream_getter

# By DLPack's DLDataTypeCode.
_DLPACK_TYPES = ["int{}", "uint{}", "float{}", "handle{}", "bfloat{}", "complex{}", "bool"]
_DLPACK_TYPES += ["float8_e3m4", "float8_e4m3", "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz"]
_DLPACK_TYPES += ["float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
_DLPACK_DEVICES = (1,) if USES_CHECKER else (2, 3, 13)  # by DLDeviceType: the CPU; a GPU's, pinned and managed memory


@dataclass(frozen=True)
class Memory:
    array: object  # which keeps it alive
    what: str  # its name in an error
    address: int
    shape: Sequence[int]
    strides: Sequence[int] | None  # in bytes; None for C order
    items: Items
    read_only: bool
    stream: int | None  # where its library may have work on it

    @property
    def size(self) -> int:
        return self.items.size * math.prod(self.shape)


@dataclass(frozen=True)
class Borrowed:
    """A tensor that a launch must not hold, since PyTorch keeps track of its life and reuses it in CUDA graphs."""

    tensor: object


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


def _from_interface(array: object, interface: Mapping[str, Any], what: str) -> Memory:
    if interface.get("mask") is not None:
        raise Error(ErrorCode.UNSUPPORTED, f"{what} has a mask, which a kernel would not see: fill the gaps first")
    address, read_only = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    return Memory(
        array, what, address, shape, strides, _items(array, interface), bool(read_only), _stream(interface, what)
    )


def _from_tensor(tensor: Any, what: str) -> Memory:
    """PyTorch exports neither a parameter nor the stream, which is the current one."""
    torch = sys.modules["torch"]
    if tensor.is_conj() or tensor.is_neg():
        problem = f"{what} is a view whose memory is not yet conjugated or negated: give resolve_conj().resolve_neg()"
        raise Error(ErrorCode.INVALID_ARGUMENT, problem)
    if tensor.layout != torch.strided or not (tensor.is_cpu if USES_CHECKER else tensor.is_cuda):
        raise _no_array(what, f"a tensor on {tensor.device} with the layout {tensor.layout}")
    items = items_named(str(tensor.dtype).removeprefix("torch."), tensor.element_size())
    strides = [items.size * stride for stride in tensor.stride()]
    stream = None if USES_CHECKER else torch_stream_getter()(tensor.get_device()) or LEGACY_STREAM
    return Memory(tensor, what, tensor.data_ptr(), tuple(tensor.shape), strides, items, False, stream)


def _from_dlpack(array: Any, what: str, stream: int) -> Memory:
    """The array's library makes `stream` wait for its own work."""
    if array.__dlpack_device__()[0] not in _DLPACK_DEVICES:
        raise _no_array(what, f"{type(array)} on the device {array.__dlpack_device__()}")
    if USES_CHECKER:
        return memory_of(np.from_dlpack(array), what, stream)
    try:
        capsule = array.__dlpack__(stream=stream or LEGACY_STREAM, max_version=(1, 0))
    except TypeError:  # as the standard says, for a library from before DLPack 1.0
        capsule = array.__dlpack__(stream=stream or LEGACY_STREAM)
    exported = _native.ExportedArray(capsule)
    address, shape, strides, code, bits, read_only = exported.describe()
    if code >= len(_DLPACK_TYPES) or bits % 8:
        raise TypeError(f"{what} holds DLPack's type {code} of {bits} bits: view it as uint8")
    items = items_named(_DLPACK_TYPES[code].format(bits), bits // 8)
    return Memory(exported, what, address, shape, [items.size * one for one in strides], items, read_only, None)


def _no_array(what: str, found: object) -> TypeError:
    if USES_CHECKER:
        return TypeError(f"{what} must be a NumPy array or a CPU tensor under the checker, not {found}")
    return TypeError(f"{what} must be an array on the GPU, such as a CuPy array or a CUDA tensor, not {found}")


def memory_of(array: Any, what: str, stream: int) -> Memory:
    """`stream` is the one that will use it."""
    if isinstance(array, Borrowed):
        memory = _from_tensor(array.tensor, what)
        return memory if USES_CHECKER else replace(memory, array=None)
    if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
        return _from_tensor(array, what)
    if USES_CHECKER and isinstance(array, np.ndarray):
        return _from_interface(array, array.__array_interface__, what)
    # This interface comes first since it has records, and names the stream that is to wait for the launch.
    if not USES_CHECKER and (interface := getattr(array, "__cuda_array_interface__", None)) is not None:
        return _from_interface(array, interface, what)
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, what, stream)
    raise _no_array(what, type(array))


def require_contiguous(memory: Memory) -> None:
    if memory.strides is None or 0 in memory.shape:
        return
    size = memory.items.size
    for length, stride in zip(reversed(memory.shape), reversed(memory.strides), strict=True):
        if length > 1 and stride != size:
            raise Error(ErrorCode.INVALID_ARGUMENT, f"{memory.what} must be contiguous, in C order")
        size *= length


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
