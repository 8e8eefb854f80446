"""Streams and numbers from the caller, in the form that the native module takes."""

import math
import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Protocol, SupportsIndex, TypeVar

from ._device import USES_CHECKER
from ._errors import Error, ErrorCode


class _HasStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


Stream = _HasStream | int | None
Shape = SupportsIndex | Sequence[SupportsIndex]
LARGEST = 2**63 - 1
LEGACY_STREAM = 1
PER_THREAD_STREAM = 2
_T = TypeVar("_T")


def integer(
    value: SupportsIndex, what: str, least: int = 0, most: int = LARGEST, above: ErrorCode = ErrorCode.TOO_LARGE
) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if not least <= number <= most:
        code = ErrorCode.INVALID_ARGUMENT if number < least else above
        raise Error(code, f"{what} is {number}, but it must be from {least} to {most}")
    return number


def index(value: SupportsIndex, what: str, end: int) -> int:
    return integer(value, what, 0, end - 1, above=ErrorCode.INVALID_ARGUMENT)


def listed(values: Iterable[_T], what: str) -> list[_T]:
    """Refuses what `list` would misread: a string's letters, a dictionary's keys, a set's chance order."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise TypeError(f"{what} must be a list, not {type(values).__name__}")
    return list(values)


def nanoseconds(seconds: float, what: str) -> int:
    if not math.isfinite(seconds):
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{what} of {seconds} s, but it must be finite")
    return round(max(-LARGEST, min(seconds * 1e9, LARGEST)))  # the library knows the limits


def could_be_stream(handle: int) -> bool:
    """0, 1 and 2 name the default streams. Any other handle is an address, which the driver would follow."""
    return 0 <= handle <= 2 or 2**22 <= handle <= LARGEST


def torch_stream_getter() -> Callable[[int], int]:
    """Gives the handle of a GPU's current stream, in a twentieth of the public call's time. Triton uses it too."""
    getter: Callable[[int], int] = sys.modules["torch"]._C._cuda_getCurrentRawStream
    return getter


def _current_stream(arrays: Iterable[object]) -> int:
    """That of the first array's framework. Without an array, it is whichever framework's is not the default stream."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    for array in arrays:
        if torch and isinstance(array, torch.Tensor) and array.is_cuda:
            return torch_stream_getter()(array.get_device())
        if cupy and isinstance(array, cupy.ndarray):
            return int(cupy.cuda.get_current_stream().ptr)
    of_torch = torch_stream_getter()(-1) if torch and torch.cuda.is_initialized() else 0
    return int(of_torch or (cupy.cuda.get_current_stream().ptr if cupy else 0))


def stream_handle(stream: Stream, arrays: Iterable[object] = ()) -> int:
    """Under the checker each launch runs to its end, so one stream serves for all."""
    if stream is None:
        return 0 if USES_CHECKER else _current_stream(arrays)
    if hasattr(stream, "__cuda_stream__"):
        return 0 if USES_CHECKER else stream.__cuda_stream__()[1]
    if not isinstance(stream, int) or isinstance(stream, bool):
        raise TypeError(f"a stream is None, an object with __cuda_stream__ or a handle, not {type(stream).__name__}")
    if not could_be_stream(stream):
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{stream} is not a stream's handle: are the arguments in order?")
    return 0 if USES_CHECKER else stream


def three_dimensions(shape: Shape, what: str) -> list[int]:
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if not 1 <= len(sizes) <= 3:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"a {what} has one to three dimensions, not {len(sizes)}")
    return [integer(size, f"a {what}'s size", -LARGEST) for size in sizes] + [1] * (3 - len(sizes))
