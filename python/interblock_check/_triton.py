"""A driver for Triton that compiles for sm_80, whose products need no `wgmma`, and launches under the checker."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import triton
import triton.testing
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import get_cache_manager

from ._engine import CannotCheck, call, is_array, launch

# Triton's parameters have no single bit, and its launcher takes a number for any real type.
SCALARS = {
    f"{short}{bits}": f"{long}{bits}" for short, long in (("i", "int"), ("u", "uint")) for bits in (8, 16, 32, 64)
}
SCALARS |= {"i1": "int8", "u1": "uint8", "fp16": "float16", "fp32": "float32", "f32": "float32", "fp64": "float64"}


@dataclass
class Pointer:
    """Gives a NumPy array what Triton asks of a tensor."""

    base: Any

    def __post_init__(self) -> None:
        self.dtype = self.base.dtype

    def data_ptr(self) -> int:
        return int(self.base.ctypes.data)


def _parameters(kinds: Any, values: Any) -> Iterator[Any]:
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _parameters(kind, value)
        elif kind.startswith("*"):
            array = value.base if isinstance(value, Pointer | triton.TensorWrapper) else value
            yield array if is_array(array) else np.uint64(array.data_ptr())  # the checker's own memory
        elif kind in SCALARS:
            yield np.dtype(SCALARS[kind]).type(value)
        elif kind != "constexpr":
            raise CannotCheck(f"a parameter of the type {kind} is not implemented")


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.kinds = list(source.signature.values())
        self.metadata = metadata
        self.ptx = Path(get_cache_manager(metadata.hash).get_file(f"{source.name[:150]}.ptx")).read_text()

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        if x * y * z == 0:
            return
        about = self.metadata
        given = _parameters(self.kinds, rest[6:])  # which follow the stream, the function, two metadata and two hooks
        scratch = (np.empty(x * y * z * size, "u1") for size in (about.global_scratch_size, about.profile_scratch_size))
        options = {"shared_bytes": about.shared, "cooperative": about.launch_cooperative_grid, "from_triton": True}
        launch(self.ptx, about.name, (x, y, z), 32 * about.num_warps, *given, *scratch, **options)


def time_once(run: Callable[[], Any], *_: Any, quantiles: Sequence[float] | None = None, **__: Any) -> Any:
    """The checker's own milliseconds. So tuning checks each configuration once."""
    start = time.perf_counter()
    run()
    milliseconds = 1000 * (time.perf_counter() - start)
    return [milliseconds] * len(quantiles) if quantiles is not None and len(quantiles) > 1 else milliseconds


class Driver:
    launcher_cls = Launcher

    def __init__(self) -> None:
        self.utils = self

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", 80, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_benchmarker(self) -> Callable[..., Any]:
        return time_once

    def get_device_properties(self, device: int | None) -> dict[str, int]:
        own = call("device")
        return {
            "max_shared_mem": own["shared_bytes"],
            "multiprocessor_count": own["blocks"],
            "max_num_regs": 65536,
            "warpSize": 32,
        }

    def load_binary(self, name: str, *_: Any) -> tuple[str, str, int, int, int]:
        """A module, a function, its registers and spills, and the most threads."""
        return name, name, 32, 0, 1024

    def unload_module(self, module: str) -> None:
        """The engine keeps what it has parsed."""


def _with_pointers(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_with_pointers, value))
    return Pointer(value) if isinstance(value, np.ndarray) else value


def install() -> None:
    if triton.testing.do_bench is time_once:
        return
    triton.runtime.driver.set_active(Driver())
    triton.testing.do_bench = time_once
    run = triton.JITFunction.run

    def run_on_arrays(kernel: Any, *arguments: Any, **named: Any) -> Any:
        arrays = {name: Pointer(value) for name, value in named.items() if isinstance(value, np.ndarray)}
        return run(kernel, *_with_pointers(arguments), **(named | arrays))

    triton.JITFunction.run = run_on_arrays
