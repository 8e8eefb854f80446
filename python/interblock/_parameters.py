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
    ROLES = auto()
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


@dataclass(frozen=True)
class Roles:
    """`roles` or `cluster_shared`."""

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


Parameter = Value | Pointer | WorkspaceRef | Object | Roles | Flow | Foreign


def _element(numbers: Iterator[int]) -> Element:
    return Element.of(*islice(numbers, 5))


def _parameter(kind: int, numbers: Iterator[int]) -> Parameter:
    match _Kind(kind):
        case _Kind.BY_VALUE:
            return Value(_element(numbers))
        case _Kind.POINTER:
            to_const = bool(next(numbers))
            return Pointer(_element(numbers), to_const)
        case _Kind.WORKSPACE:
            return WorkspaceRef()
        case _Kind.OBJECT:
            size, fingerprint, *takes = islice(numbers, 5)
            return Object(size, tuple(count for count, is_taken in enumerate(takes, 1) if is_taken), fingerprint)
        case _Kind.ROLES:
            roles, shared_bytes, clustered = islice(numbers, 3)
            return Roles(roles, shared_bytes, bool(clustered))
        case _Kind.FLOW:
            alignment, ordered = islice(numbers, 2)
            return Flow(_element(numbers), alignment, bool(ordered))
        case _Kind.FOREIGN:
            return Foreign()


def parameters_of(mangled: str) -> list[Parameter]:
    numbers = map(int, re.findall(r"L[my](\d+)E", mangled))
    return [_parameter(kind, numbers) for kind in numbers]
