"""The calls of sim/check/embedding.cpp."""

import ctypes
import functools
import gc
import importlib
import importlib.util
import json
import operator
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from ._files import ABSENT, LIBRARY

_running = threading.RLock()


class CannotCheck(RuntimeError):
    """The PTX or the launch is wrong, or has something that is not implemented."""


class Findings(AssertionError):
    """What a launch did wrong. Each of `findings` is a dict, as in the command's JSON."""

    def __init__(self, findings: list[dict[str, Any]]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(
            f"{one['text']}\n  with seed {one['seed']} and {one['blocks']} blocks" for one in self.findings
        )


@functools.cache
def _library() -> ctypes.PyDLL:
    if not LIBRARY.exists():
        raise CannotCheck(ABSENT)
    return ctypes.PyDLL(str(LIBRARY))  # which keeps the interpreter's lock, so that calls take turns


def call(name: str, *texts: str) -> Any:
    function = _library()[f"interblock_check_{name}"]
    function.restype = ctypes.c_char_p
    answer = json.loads(function(*(text.encode() for text in texts)))
    if "error" in answer:
        raise CannotCheck(answer["error"])
    return answer


def load_native() -> ModuleType:
    """The build of interblock's native module that calls the checker in place of CUDA's runtime."""
    call("device")
    if importlib.util.find_spec("interblock_check._native") is None:
        raise CannotCheck("the Python package runs only under the interblock-check that pip has installed with it")
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | os.RTLD_DEEPBIND)  # PyTorch may have loaded the real runtime for all to see
    try:
        native = importlib.import_module("interblock_check._native")
    finally:
        sys.setdlopenflags(flags)
    native.keep_gil()
    return native


def configure(*, seed: int = 1, blocks: int = 32, strict: bool = False) -> None:
    """Sets for later launches what the command's options of the same names do."""
    if not 0 <= seed < 2**31 or not 1 <= blocks <= 4096:
        raise ValueError(f"seed is {seed} and blocks is {blocks}, but they must be in [0, 2**31) and [1, 4096]")
    call("configure", json.dumps({"seed": seed, "blocks": blocks, "is_strict": strict}))


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "untyped_storage")


def _locate(array: Any) -> tuple[int, tuple[int, int]]:
    """The address of its first element, and the start and the size of the allocation that it lies in."""
    if not isinstance(array, np.ndarray):
        if not array.is_cpu:
            raise TypeError(f"a tensor is on {array.device}, but the checker runs on the CPU")
        storage = array.untyped_storage()
        return array.data_ptr(), (storage.data_ptr(), storage.nbytes())
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    reaches = [(size - 1) * stride for size, stride in zip(whole.shape, whole.strides, strict=True)]
    start = whole.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return array.ctypes.data, (start, sum(map(abs, reaches)) + whole.itemsize if whole.size else 0)


def _sides(shape: int | Sequence[int]) -> list[int]:
    sides = [operator.index(side) for side in np.atleast_1d(shape)]
    if not 1 <= len(sides) <= 3 or not all(1 <= side < 2**31 for side in sides):
        raise ValueError(f"a shape is {shape}, but it must have one to three sides in [1, 2**31)")
    return [*sides, 1, 1][:3]


def _holds_addresses(array: Any) -> bool:
    return str(array.dtype).endswith("int64") and any(number >> 40 > 0 for number in array.reshape(-1)[:1024].tolist())


def _all_tensors() -> list[Any]:
    torch = sys.modules.get("torch")
    return [one for one in gc.get_objects() if torch and issubclass(type(one), torch.Tensor) and one.is_cpu]


@contextmanager
def running(arrays: Sequence[Any]) -> Iterator[None]:
    """Lets the body's launches access the arrays, and runs them to their end. Raises `Findings` if there are any."""
    reachable = [*arrays, *_all_tensors()] if any(map(_holds_addresses, arrays)) else arrays
    with _running:
        call("lend", json.dumps([_locate(array)[1] for array in reachable]))
        try:
            yield
        finally:
            answer = call("finish")
    if obstacles := [one["text"] for one in answer["findings"] if one["kind"] == "unsupported"]:
        raise CannotCheck(obstacles[0])
    if answer["findings"]:
        raise Findings(answer["findings"])
    if answer["has_ended_early"]:
        raise RuntimeError("the launch ended early, at a finding that is suppressed")


def launch(
    ptx: str,
    name: str,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    *arguments: Any,
    shared_bytes: int = 0,
    cluster: int | Sequence[int] = 1,
    cooperative: bool = False,
    from_triton: bool = False,
) -> None:
    """Runs a kernel to its end, and raises `Findings` if there are any.

    A NumPy array or a CPU tensor is passed as a pointer, and a NumPy scalar or `bytes` by value.
    """
    values, arrays = [], []
    for number, argument in enumerate(arguments):
        if isinstance(argument, np.ndarray) and not argument.flags.writeable:
            raise ValueError("an array is read-only, but a kernel could write it: pass a copy")
        if is_array(argument):
            arrays.append(argument)
            argument = np.uint64(_locate(argument)[0])
        if not isinstance(argument, np.generic | bytes):
            raise TypeError(
                f"argument {number} is {type(argument).__name__}: pass an array, or a type such as np.int32"
            )
        values.append(list(argument.tobytes() if isinstance(argument, np.generic) else argument))
    shape = {"grid": _sides(grid), "block": _sides(block), "cluster": _sides(cluster), "shared_bytes": shared_bytes}
    wanted = {"name": name, "arguments": values, "cooperative": cooperative, "from_triton": from_triton, **shape}
    with running(arrays):
        call("launch", ptx, json.dumps(wanted))
