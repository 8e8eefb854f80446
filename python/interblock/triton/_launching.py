"""Puts `enter` and its end around a Triton kernel, and launches that as one of a workspace's launches."""

import linecache
import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import interblock_check
import triton
import triton.language as tl
from cuda.bindings import driver

from .. import _checking, _native
from .._device import USES_CHECKER
from .._errors import Error, ErrorCode
from .._layout import Handle
from .._streams import state_of
from .._uses import using
from .._workspace import Reporting
from . import _language
from ._library import library_for
from ._objects import OnDevice, on_device

_names: set[str] = set()


def _allow_all_shared_memory(_module: Any, function: int, name: str, *_: Any) -> None:
    """Triton asks for more than 48 KB only if its own share exceeds that, and the library's comes on top."""
    if name not in _names:
        return
    of_kernel, of_device = driver.CUfunction_attribute, driver.CUdevice_attribute
    most = driver.cuDeviceGetAttribute(
        of_device.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, _native.current_gpu()
    )[1]
    static = driver.cuFuncGetAttribute(of_kernel.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)[1]
    driver.cuFuncSetAttribute(function, of_kernel.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most - static)


if USES_CHECKER:
    interblock_check.use_for_triton()
else:
    triton.knobs.runtime.kernel_load_end_hook.add(_allow_all_shared_memory)


def _entering(body: Any) -> Any:
    """A kernel with the same parameters that calls `body`, which may thus return wherever it likes."""
    first, *rest = body.arg_names
    source = (
        f"def {body.__name__}({', '.join(one.name + ': tl.constexpr' * one.is_constexpr for one in body.params)}):\n"
        f"    interblock_block = interblock_enter({first})\n"
        f"    interblock_body({', '.join(['interblock_block', *rest])})\n"
        "    interblock_leave(interblock_block)\n"
    )
    file = f"<interblock.triton.kernel {body.__module__}.{body.__qualname__} {len(linecache.cache)}>"
    linecache.cache[file] = (
        len(source),
        None,
        source.splitlines(keepends=True),
        file,
    )  # where Triton looks for the source
    scope = {"interblock_enter": _language.enter, "interblock_body": body, "interblock_leave": _language.leave}
    scope |= {"tl": tl, "__name__": body.__module__}
    exec(compile(source, file, "exec"), scope)
    made = scope[body.__name__]
    made.__defaults__, made.__annotations__ = body.fn.__defaults__, body.fn.__annotations__
    hints = {name: getattr(body, name) for name in ("do_not_specialize", "do_not_specialize_on_alignment", "debug")}
    return triton.jit(made, **hints)


class _Kernel(triton.KernelInterface):  # type: ignore[misc]
    def __init__(self, body: Any) -> None:
        if not isinstance(body, triton.JITFunction) or not body.arg_names:
            raise TypeError("put it right above @triton.jit, on a function whose first parameter is for the workspace")
        self.fn, self.arg_names = _entering(body), body.arg_names
        self._defaults = {one.name: one.default for one in body.params if one.has_default}
        _names.add(body.__name__)

    def run(self, *arguments: Any, grid: Any, warmup: bool, **options: Any) -> Any:
        name = self.fn.__name__
        owner = arguments[0] if arguments else options.get(self.arg_names[0])
        if not isinstance(owner, Reporting):
            raise TypeError(
                f"the first argument of {name} must be a Workspace or a dataflow, not {type(owner).__name__}"
            )
        if options.get("num_ctas", 1) != 1:
            raise Error(ErrorCode.UNSUPPORTED, f"{name} has num_ctas={options['num_ctas']}, but only 1 is implemented")
        if len(arguments) > len(self.arg_names) or options.keys() & self.arg_names[: len(arguments)]:
            raise TypeError(f"{name} gets more than one argument for each of its parameters")
        options |= dict(zip(self.arg_names, arguments, strict=False))
        sides = grid(self._defaults | options) if callable(grid) else grid
        native, copy, active = owner._native, on_device(owner), triton.runtime.driver.active
        for parameter, given in options.items():
            if isinstance(given, Handle):
                if given not in copy.handles:
                    owner._require(given, f"{parameter} of {name}")
                    raise TypeError(f"{parameter} of {name} is an object that Triton's kernels cannot use")
                options[parameter] = copy.handles[given]
        options[self.arg_names[0]] = copy.owner
        library = library_for(active.get_current_target().arch)
        options["extern_libs"] = dict(options.get("extern_libs") or {}, interblock=library)
        options["launch_cooperative_grid"] = copy.needs_residency or options.get("launch_cooperative_grid", False)
        if warmup or math.prod(sides) == 0:
            return self._run(sides, True, options)

        compiled, stream = [], active.get_current_stream(active.get_current_device())
        with _in_use(stream, native, copy):
            blocks = math.prod(sides) if copy.needs_residency else 0
            native.launch_foreign(blocks, stream, lambda: compiled.append(self._run(sides, False, options)))
        return compiled[0]

    def _run(self, grid: Any, warmup: bool, options: dict[str, Any]) -> Any:
        try:
            return self.fn.run(grid=grid, warmup=warmup, **options)
        except triton.CompilationError as failure:
            inner = failure.__cause__  # the user's line, where the outer error has one of `_entering`
            if not isinstance(inner, triton.CompilationError):
                raise
        raise inner


def _in_use(stream: int, native: Any, copy: OnDevice) -> AbstractContextManager[None]:
    """Outside a CUDA graph nothing need be held, since freeing a workspace waits for its launches."""
    if USES_CHECKER:
        _checking.end_open_launch()
        return _checking.with_reports([native])
    held: list[Any] = [native, copy]
    return nullcontext() if state_of(stream).capture is None else using(stream, [], held)


def kernel(body: Any) -> Any:
    """A decorator for above `@triton.jit`. The first argument of a launch is then a `Workspace` or a `dataflow`.

    The kernel gets it as the `block` that this module's calls take. `triton.autotune` and `heuristics` go above this.
    """
    return _Kernel(body)
