"""Whether the items of an array or of a NumPy value are what a C++ type is made of."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

# As `number_family` in elements.cuh. The names are those of NumPy, ml_dtypes and PyTorch.
_FAMILIES = ("", "int{}", "uint{}", "float{}", "bool", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")
NOT_IN_NUMPY = ("bfloat", "float8_", "float6_", "float4_")


class Form(Enum):
    """As `element_form` in elements.cuh."""

    NUMBER = 0
    VECTOR = auto()  # also a complex number, a C array and an address
    STRUCTURE = auto()


@dataclass(frozen=True)
class Element:
    """A C++ type."""

    form: Form
    number: str  # the one type of number that it is made of, or empty
    size: int  # 0 for `void` and an incomplete type
    alignment: int

    @classmethod
    def of(cls, form: int, family: int, number_bytes: int, size: int, alignment: int) -> "Element":
        return cls(Form(form), _FAMILIES[family].format(8 * number_bytes), size, alignment)

    @cached_property
    def is_builtin(self) -> bool:
        """Whether it is a number of C++ itself, and not one of CUDA's classes."""
        return self.form is Form.NUMBER and not self.number.startswith(("float16", *NOT_IN_NUMPY))

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Plain bytes, if NumPy has no such type."""
        known = self.form is Form.NUMBER and not self.number.startswith(NOT_IN_NUMPY)
        return np.dtype(self.number if known else f"V{self.size}")

    def __str__(self) -> str:
        if self.form is Form.NUMBER:
            return self.number
        return f"a structure of {self.size} bytes" + (f", all {self.number}" if self.number else "")


@dataclass(frozen=True)
class Items:
    """What an array or a NumPy value holds."""

    name: str
    size: int
    numbers: frozenset[str]  # the types of all numbers in an item; none for plain bytes
    is_record: bool = False
    is_swapped: bool = False

    @classmethod
    def named(cls, name: str, size: int) -> "Items":
        return cls(name, size, frozenset([name]))

    @property
    def are_bytes(self) -> bool:
        return not self.is_record and self.numbers <= {"uint8", "int8"}


@lru_cache(maxsize=256)
def items_of(dtype: np.dtype[Any]) -> Items:
    dtype = dtype.base
    if dtype.fields is not None:
        fields = [items_of(field[0]) for field in dtype.fields.values()]
        numbers = frozenset(number for field in fields for number in field.numbers)
        swapped = any(field.is_swapped for field in fields)
        return Items(f"records of {dtype.itemsize} bytes, {dtype}", dtype.itemsize, numbers, True, swapped)
    if issubclass(dtype.type, np.void | np.bytes_):
        return Items(f"items of {dtype.itemsize} bytes", dtype.itemsize, frozenset())
    number = f"float{4 * dtype.itemsize}" if dtype.kind == "c" else dtype.name
    name = dtype.name if dtype.isnative else f"{dtype.name} in the other byte order"
    return Items(name, dtype.itemsize, frozenset([number]), is_swapped=not dtype.isnative)


def items_named(name: str, size: int) -> Items:
    """For the names of PyTorch and DLPack, which are NumPy's where it has the type."""
    return items_of(np.dtype(name)) if name in np.sctypeDict else Items.named(name, size)


def _bits_of(number: str) -> str:
    """The unsigned type that carries a number which NumPy lacks."""
    return ("uint16" if number == "bfloat16" else "uint8") if number.startswith(NOT_IN_NUMPY) else number


@lru_cache(maxsize=256)
def suits(items: Items, wanted: Element) -> bool:
    """Whether such items mean in C++ what they mean in Python, or are plain bytes, which mean nothing there."""
    if items.is_swapped or "object" in items.numbers:
        return False
    if wanted.is_builtin:
        return items.name == wanted.number
    if items.is_record and wanted.size % items.size and items.size % wanted.size:
        return False
    if not wanted.number or items.numbers <= {wanted.number, _bits_of(wanted.number)}:
        return wanted.form is not Form.NUMBER or not items.numbers or items.size == wanted.size
    if wanted.form is Form.NUMBER:
        return items.name == "uint8"
    # PyTorch can do little with unsigned types, so its programs keep such numbers in signed ones.
    if items.are_bytes or {number.removeprefix("u") for number in items.numbers} == {wanted.number.removeprefix("u")}:
        return True
    # Unsigned words are a usual store for structures, and a structure of bytes is a usual store for anything.
    stored = all(number.startswith("uint") for number in items.numbers) or wanted.number in ("uint8", "int8")
    return wanted.form is Form.STRUCTURE and stored
