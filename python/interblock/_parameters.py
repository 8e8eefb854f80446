"""What a kernel's parameters are, as signature.cuh describes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from ._elements import Element


class _Kind(Enum):
    BY_VALUE = 0
    POINTER = auto()
    WORKSPACE = auto()
    OBJECT = auto()
    CASTING = auto()
    FLOW = auto()
    FOREIGN = auto()


@dataclass(frozen=True)
class Value:
    element: Element


@dataclass(frozen=True)
class Pointer:
    element: Element
    to_const: bool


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
    message: Element
    alignment: int
    ordered: bool


@dataclass(frozen=True)
class Foreign:
    """A handle whose owner exists only in C++."""


Parameter = Value | Pointer | WorkspaceRef | Object | Casting | Flow | Foreign


def _parameter(kind: int, numbers: Iterator[int]) -> Parameter:
    size, a, b, c, d = islice(numbers, 5)
    match _Kind(kind):
        case _Kind.BY_VALUE:
            return Value(Element.of(*islice(numbers, 5)))
        case _Kind.POINTER:
            return Pointer(Element.of(*islice(numbers, 5)), bool(a))
        case _Kind.WORKSPACE:
            return WorkspaceRef()
        case _Kind.OBJECT:
            return Object(size, tuple(count for count in (1, 2, 3) if a >> count & 1), b, c, bool(d))
        case _Kind.CASTING:
            return Casting(size // 8, a, bool(b))
        case _Kind.FLOW:
            return Flow(Element.of(*islice(numbers, 5)), a, bool(b))
        case _Kind.FOREIGN:
            return Foreign()


def parameters_of(mangled: str) -> list[Parameter]:
    numbers = map(int, re.findall(r"L[my](\d+)E", mangled))
    return [_parameter(kind, numbers) for kind in numbers]
