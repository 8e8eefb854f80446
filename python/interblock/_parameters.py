"""What a kernel's parameters are, as signature.cuh describes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from itertools import islice

from ._elements import Element
from ._errors import Error, ErrorCode
from ._interop import index

_NUMBERS = ("char", "short", "int", "long", "double")  # which may follow another word of a type


class _Kind(Enum):
    BY_VALUE = 0
    POINTER = auto()
    WORKSPACE = auto()
    OBJECT = auto()
    ROLES = auto()
    FLOW = auto()
    FLOW_WITH_ARRAYS = auto()
    GRAPH_ARRAY = auto()
    HOST_CHANNEL = auto()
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
    outlasts_launch: bool  # its values do


@dataclass(frozen=True)
class Roles:
    """`roles` or `cluster_shared`."""

    roles: int
    shared_bytes: int
    clustered: bool


@dataclass(frozen=True)
class MessageFlow:
    writes_trace: bool
    alignment: int
    ordered: bool
    message: Element


@dataclass(frozen=True)
class ArrayFlow:
    writes_trace: bool
    has_steps: bool


@dataclass(frozen=True)
class ArrayHandle:
    """A graph's `array` or `matrix`."""

    is_matrix: bool
    element: Element


@dataclass(frozen=True)
class ChannelRef:
    to_host: bool
    message: Element


@dataclass(frozen=True)
class Foreign:
    """A handle whose owner exists only in C++."""


Flow = MessageFlow | ArrayFlow
Parameter = Value | Pointer | WorkspaceRef | Object | Roles | Flow | ArrayHandle | ChannelRef | Foreign


def _element(numbers: Iterator[int]) -> Element:
    return Element.of(*islice(numbers, 5))


@cache
def _object(size: int, fingerprint: int, outlasts_launch: int, *takes: int) -> Object:
    """There is one for each type, so that a quick launch can compare them by identity."""
    counts = tuple(count for count, is_taken in enumerate(takes, 1) if is_taken)
    return Object(size, counts, fingerprint, bool(outlasts_launch))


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
            return _object(*islice(numbers, 6))
        case _Kind.ROLES:
            roles, shared_bytes, clustered = islice(numbers, 3)
            return Roles(roles, shared_bytes, bool(clustered))
        case _Kind.FLOW:
            return MessageFlow(bool(next(numbers)), next(numbers), bool(next(numbers)), _element(numbers))
        case _Kind.FLOW_WITH_ARRAYS:
            return ArrayFlow(bool(next(numbers)), bool(next(numbers)))
        case _Kind.GRAPH_ARRAY:
            return ArrayHandle(bool(next(numbers)), _element(numbers))
        case _Kind.HOST_CHANNEL:
            return ChannelRef(bool(next(numbers)), _element(numbers))
        case _Kind.FOREIGN:
            return Foreign()


def _names_in(declared: str) -> list[str]:
    """The names in a list of parameters, from after its opening parenthesis."""
    names: list[str] = []
    words: list[str] = []
    brackets: list[str] = []
    for token in re.findall(r"\w+|::|\S", declared):
        if not brackets and token in (",", ")"):
            words = words[: words.index("=")] if "=" in words else words
            words = [word for word in words if word not in ("const", "volatile", "__restrict__", "__grid_constant__")]
            is_named = len(words) > 1 and words[-1].isidentifier() and words[-2] not in ("::", "struct", "enum")
            names.append(words[-1] if is_named and words[-1] not in _NUMBERS else "")
            if token == ")":
                break
            words = []
        elif token in ("(", "[", "{") or (token == "<" and brackets[-1:] in ([], ["<"])):
            brackets.append(token)
        elif brackets and token == {"(": ")", "[": "]", "{": "}", "<": ">"}[brackets[-1]]:
            brackets.pop()
        elif not brackets:
            words.append(token)
    return names


def _declared_names(source: str, kernel: str, count: int) -> list[str]:
    """NVRTC does not tell the names. They are empty unless the source itself spells out one such kernel."""
    text = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", source)
    function = re.escape(kernel.partition("<")[0].rpartition("::")[2].strip())
    starts = re.finditer(rf"__global__[^;{{}}]*?\b{function}\s*\(", text)
    found = {tuple(names) for start in starts if len(names := _names_in(text[start.end() :])) == count and any(names)}
    return list(found.pop()) if len(found) == 1 else [""] * count


class Signature:
    """A kernel's parameters, with their names."""

    def __init__(self, kernel: str, source: str, mangled: str) -> None:
        numbers = map(int, re.findall(r"L[my](\d+)E", mangled))
        self.kernel = kernel
        self.parameters = [_parameter(kind, numbers) for kind in numbers]
        self.names = _declared_names(source, kernel, len(self.parameters))
        # What errors call them.
        self.labels = [
            f'parameter {number} of {kernel} ("{name}")' if name else f"parameter {number} of {kernel}"
            for number, name in enumerate(self.names)
        ]

    def number_of(self, parameter: str | int) -> int:
        if not isinstance(parameter, str):
            return index(parameter, f"the number of a parameter of {self.kernel}", len(self.parameters))
        if parameter and parameter in self.names:
            return self.names.index(parameter)
        known = ", ".join(filter(None, self.names))
        advice = f"it has {known}" if known else "its declaration is not in the source itself, so give the number"
        raise Error(ErrorCode.INVALID_ARGUMENT, f'{self.kernel} has no parameter "{parameter}": {advice}')
