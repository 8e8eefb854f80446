"""Streams and numbers from the caller, in the form that the native module takes."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Protocol, SupportsIndex, TypeVar

from ._device import USES_CHECKER
from ._errors import Error, ErrorCode


class _HasStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


Stream = _HasStream | int
Shape = SupportsIndex | Sequence[SupportsIndex]
LARGEST = 2**63 - 1
LEGACY_STREAM = 1
_T = TypeVar("_T")


def integer(
    value: SupportsIndex, what: str, least: int = 0, most: int = LARGEST, above: ErrorCode = ErrorCode.TOO_LARGE
) -> int:
    if not isinstance(value, SupportsIndex):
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


def stream_handle(stream: Stream) -> int:
    """Under the checker each launch runs to its end, so one stream serves for all."""
    if hasattr(stream, "__cuda_stream__"):
        return 0 if USES_CHECKER else stream.__cuda_stream__()[1]
    if not isinstance(stream, int) or isinstance(stream, bool):
        raise TypeError(f"a stream is an object with __cuda_stream__ or a handle, not {type(stream).__name__}")
    if not could_be_stream(stream):
        raise Error(ErrorCode.INVALID_ARGUMENT, f"{stream} is not a stream's handle: are the arguments in order?")
    return 0 if USES_CHECKER else stream


def three_dimensions(shape: Shape, what: str) -> list[int]:
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if not 1 <= len(sizes) <= 3:
        raise Error(ErrorCode.INVALID_ARGUMENT, f"a {what} has one to three dimensions, not {len(sizes)}")
    return [integer(size, f"a {what}'s size", -LARGEST) for size in sizes] + [1] * (3 - len(sizes))
