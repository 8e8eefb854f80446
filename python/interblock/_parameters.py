"""What a kernel's parameters are, as signature.cuh describes them."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np


class _Kind(Enum):
    STRUCTURE = 0
    POINTER = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOATING = auto()
    BOOLEAN = auto()
    WORKSPACE = auto()
    OBJECT = auto()
    CASTING = auto()
    FLOW = auto()
    FOREIGN = auto()


@dataclass(frozen=True)
class Value:
    """A number, or a structure, whose type is so many bytes."""

    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Pointer:
    element: np.dtype[Any] | None  # if it is a number


@dataclass(frozen=True)
class WorkspaceRef:
    pass


@dataclass(frozen=True)
class Object:
    size: int
    counts: tuple[int, ...]  # how many numbers its shape may have
    fingerprint: int
    band_bytes: int  # 0 unless it is a chain
    is_queue: bool


@dataclass(frozen=True)
class Casting:
    roles: int
    shared_bytes: int
    clustered: bool


@dataclass(frozen=True)
class Flow:
    message: np.dtype[Any]
    alignment: int
    ordered: bool


@dataclass(frozen=True)
class Foreign:
    """A handle whose owner exists only in C++."""


Parameter = Value | Pointer | WorkspaceRef | Object | Casting | Flow | Foreign
_LETTERS = {_Kind.STRUCTURE: "V", _Kind.SIGNED: "i", _Kind.UNSIGNED: "u", _Kind.FLOATING: "f", _Kind.BOOLEAN: "b"}


def _dtype(kind: int, size: int) -> np.dtype[Any]:
    return np.dtype(f"{_LETTERS[_Kind(kind)] if size <= 8 else 'V'}{size}")


def _parameter(kind: int, size: int, a: int, b: int, c: int, d: int) -> Parameter:
    match _Kind(kind):
        case _Kind.POINTER:
            return Pointer(_dtype(a, b) if b else None)
        case _Kind.WORKSPACE:
            return WorkspaceRef()
        case _Kind.OBJECT:
            return Object(size, tuple(count for count in (1, 2, 3) if a >> count & 1), b, c, bool(d))
        case _Kind.CASTING:
            return Casting(size // 8, a, bool(b))
        case _Kind.FLOW:
            return Flow(_dtype(a, b), c, bool(d))
        case _Kind.FOREIGN:
            return Foreign()
        case _:
            return Value(_dtype(kind, size))


def parameters_of(mangled: str) -> list[Parameter]:
    numbers = [int(digits) for digits in re.findall(r"L[my](\d+)E", mangled)]
    return [_parameter(*numbers[first : first + 6]) for first in range(0, len(numbers), 6)]
