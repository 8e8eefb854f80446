"""Compiles a kernel with NVRTC, and launches it."""

import os
from collections.abc import Sequence
from pathlib import Path

from cuda.core import Program, ProgramOptions
from cuda.pathfinder import find_nvidia_header_directory

from . import _native
from ._arguments import add_roles, pack
from ._errors import CompileError, Error, ErrorCode
from ._interop import Shape, Stream, integer, listed, stream_handle, three_dimensions
from ._parameters import Flow, Foreign, Parameter, Roles, parameters_of
from ._streams import state_of
from ._uses import using

_PACKAGE = Path(__file__).resolve().parent


def include_dir() -> str:
    """The folder to give a compiler, so that it finds `<interblock/interblock.cuh>`."""
    return str(_PACKAGE / "include")


def _architecture(arch: str | None) -> str:
    if arch is None:
        try:
            return f"sm_{_native.compute_capability()}"
        except Error as failure:
            if failure.code is not ErrorCode.NO_DEVICE:
                raise
            raise Error(failure.code, 'no usable GPU: to compile without one, give an arch such as "sm_90"') from None
    if not isinstance(arch, str):
        raise TypeError(f'arch must be a string such as "sm_90", not {type(arch).__name__}')
    if not arch.startswith("sm_"):
        raise Error(ErrorCode.INVALID_ARGUMENT, f'arch is "{arch}", but it must be like "sm_90"')
    return arch


def _require_launchable(name: str, parameters: Sequence[Parameter]) -> None:
    if Foreign() in parameters:
        raise Error(
            ErrorCode.UNSUPPORTED,
            f"parameter {parameters.index(Foreign())} of {name} is a standalone object, a streaming dataflow or a "
            "host channel, which only a C++ program can own",
        )
    tables = [one for one in parameters if isinstance(one, Roles)]
    if len(tables) > 1:
        raise Error(
            ErrorCode.INVALID_ARGUMENT, f"{name} has {len(tables)} of roles and cluster_shared, but can have only one"
        )
    if any(one.clustered for one in tables) and any(isinstance(one, Flow) for one in parameters):
        raise Error(
            ErrorCode.INVALID_ARGUMENT,
            f"a dataflow and cluster_shared each have an enter of their own, so {name} can have only one",
        )


class Kernel:
    """A `__global__` function, compiled by NVRTC."""

    def __init__(
        self,
        source: str,
        name: str,
        *,
        arch: str | None = None,
        defines: Sequence[str] = (),
        include_dirs: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        """`name` is the function's name in C++, such as `relay` or `jobs::scan<float>`.

        `arch`, such as `sm_90`, is by default that of the current GPU. Each of `defines` is `NAME` or `NAME=VALUE`.
        """
        macros = listed(defines, "defines, each NAME or NAME=VALUE,")
        folders = [os.fspath(folder) for folder in listed(include_dirs, "include_dirs")]
        toolkit = [find_nvidia_header_directory(part) for part in ("cccl", "cudart")]
        options = ProgramOptions(
            name="kernel.cu",
            std="c++17",
            arch=_architecture(arch),
            device_as_default_execution_space=True,  # else NVRTC 13.0 takes a generic lambda for host code
            define_macro=macros or None,
            include_path=[include_dir(), *folders, *filter(None, toolkit)],
        )
        ours = "interblock::detail::python"
        place = f"{ours}::place<decltype(&{name})>"
        describe = f"{ours}::describe<{ours}::signature<decltype(&{name})>::all_facts>"
        program = Program(f'{source}\n\n#include "{_PACKAGE / "signature.cuh"}"\n', "c++", options)
        try:
            compiled = program.compile("cubin", name_expressions=(name, place, describe))
        except Exception as failure:  # cuda.core does not export the class
            raise CompileError(f"compiling {name}: {failure}") from None
        symbols = {expression: symbol.decode() for expression, symbol in compiled.symbol_mapping.items()}
        self.name = name
        self._parameters = parameters_of(symbols[describe])
        _require_launchable(name, self._parameters)
        self._cubin = _native.Cubin(bytes(compiled.code), symbols[name], symbols[place])

    def launch(
        self,
        grid: Shape,
        block: Shape,
        stream: Stream,
        *arguments: object,
        shared_bytes: int = 0,
        one_block_per_sm: bool = False,
        overlap: bool = False,
        assume_resident: bool = False,
        clusters: bool = True,
    ) -> None:
        """As `interblock::launch`: cooperative if the workspace needs it. Does not wait, and can be captured."""
        packed = pack(self.name, self._parameters, None, arguments, bool(assume_resident))
        handle = stream_handle(stream)
        sizes = three_dimensions(grid, "grid"), three_dimensions(block, "block"), integer(shared_bytes, "shared_bytes")
        with using(handle, packed.arrays, packed.workspaces):
            self._cubin.launch(*sizes, bool(one_block_per_sm), bool(overlap), bool(clusters), handle, packed.native)

    def resident_blocks(
        self,
        block: Shape,
        stream: Stream,
        *,
        shared_bytes: int = 0,
        one_block_per_sm: bool = False,
        roles: Sequence[int] | None = None,
    ) -> int:
        """How many blocks fit at once. `roles` is the argument for a parameter `roles` or `cluster_shared`."""
        packed = _native.Arguments()
        for wanted in self._parameters:
            if isinstance(wanted, Roles):
                add_roles(packed, roles, wanted, f"`roles` for {self.name}")
        return self._cubin.resident_blocks(
            three_dimensions(block, "block"),
            integer(shared_bytes, "shared_bytes"),
            bool(one_block_per_sm),
            state_of(stream_handle(stream)).handle,
            packed,
        )
