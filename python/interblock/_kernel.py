"""A compiled kernel, and its launches."""

import os
from collections.abc import Sequence
from typing import Any

from . import _native
from ._arguments import Packed, add_roles
from ._compiler import PACKAGE, architecture, compile_source
from ._device import USES_CHECKER
from ._errors import Error, ErrorCode
from ._interop import Shape, Stream, integer, listed, stream_handle, three_dimensions
from ._parameters import Flow, Foreign, Roles, Signature
from ._quick import quick_launcher
from ._streams import state_of


def _require_launchable(signature: Signature) -> None:
    name, parameters = signature.kernel, signature.parameters
    if Foreign() in parameters:
        raise Error(
            ErrorCode.UNSUPPORTED,
            f"{signature.labels[parameters.index(Foreign())]} is a standalone object or a streaming dataflow of "
            "messages, which only a C++ program can own",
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
    """A `__global__` function, compiled by NVRTC. The code is kept on disk, for other processes too."""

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
        ours = "interblock::detail::python"
        place = f"{ours}::place<decltype(&{name})>"
        describe = f"{ours}::describe<{ours}::signature<decltype(&{name})>::all_facts>"
        whole = f'{source}\n\n#include "{PACKAGE / "signature.cuh"}"\n'
        code, (entry, placer, description) = compile_source(
            whole, (name, place, describe), architecture(arch), macros, folders
        )
        self.name = name
        self._signature = Signature(name, source, description)
        _require_launchable(self._signature)
        self._cubin = _native.Cubin(code, entry, placer)
        self._quick = quick_launcher(self._signature)

    def __call__(self, grid: Shape, block: Shape, *arguments: object, stream: Stream = None, **options: Any) -> None:
        """`launch`, by default in the current stream of the first array's framework."""
        if (
            options
            or USES_CHECKER
            or not self._cubin.launch_quickly(self._quick, grid, block, stream, arguments, 0, False, False, False, True)
        ):
            self.launch(grid, block, stream, *arguments, **options)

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
        alone, overlap, resident, clusters = (
            bool(one_block_per_sm),
            bool(overlap),
            bool(assume_resident),
            bool(clusters),
        )
        if not USES_CHECKER and self._cubin.launch_quickly(
            self._quick, grid, block, stream, arguments, shared_bytes, alone, overlap, resident, clusters
        ):
            return
        sizes = three_dimensions(grid, "grid"), three_dimensions(block, "block"), integer(shared_bytes, "shared_bytes")
        packed = Packed(self._signature, stream, arguments, assume_resident=resident)
        with packed.in_use():
            self._cubin.launch(*sizes, alone, overlap, clusters, packed.stream, packed.native)

    def resident_blocks(
        self,
        block: Shape,
        stream: Stream = None,
        *,
        shared_bytes: int = 0,
        one_block_per_sm: bool = False,
        roles: Sequence[int] | None = None,
    ) -> int:
        """How many blocks fit at once. `roles` is the argument for a parameter `roles` or `cluster_shared`."""
        packed = _native.Arguments()
        for wanted in self._signature.parameters:
            if isinstance(wanted, Roles):
                add_roles(packed, roles, wanted, f"`roles` for {self.name}")
        return self._cubin.resident_blocks(
            three_dimensions(block, "block"),
            integer(shared_bytes, "shared_bytes"),
            bool(one_block_per_sm),
            state_of(stream_handle(stream)).handle,
            packed,
        )
