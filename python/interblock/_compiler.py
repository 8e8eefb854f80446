"""Runs NVRTC."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions
from cuda.pathfinder import find_nvidia_header_directory

from . import _native
from ._cache import Compiled, cached
from ._device import USES_CHECKER
from ._errors import CompileError, Error, ErrorCode

PACKAGE = Path(__file__).resolve().parent


def include_dir() -> str:
    """The folder to give a compiler, so that it finds `<interblock/interblock.cuh>`."""
    return str(PACKAGE / "include")


def architecture(arch: str | None) -> str:
    if arch is None:
        try:
            return f"{'compute' if USES_CHECKER else 'sm'}_{_native.compute_capability()}"
        except Error as failure:
            if failure.code is not ErrorCode.NO_DEVICE:
                raise
            advice = 'to compile without one, give an arch such as "sm_90"; to run, start under interblock-check'
            raise Error(failure.code, f"no usable GPU: {advice}") from None
    if not isinstance(arch, str):
        raise TypeError(f'arch must be a string such as "sm_90", not {type(arch).__name__}')
    if not arch.startswith("sm_"):
        raise Error(ErrorCode.INVALID_ARGUMENT, f'arch is "{arch}", but it must be like "sm_90"')
    return arch


def _cubin(source: str, options: Any, names: Sequence[str]) -> tuple[bytes, list[bytes]]:
    compiled = Program(source, "c++", options).compile("cubin", name_expressions=tuple(names))
    return bytes(compiled.code), [compiled.symbol_mapping[name] for name in names]


def _ptx(source: str, options: Any, names: Sequence[str]) -> tuple[bytes, list[bytes]]:
    """cuda.core gives PTX only where there is a driver."""
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), options.name.encode(), 0, [], [])
    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name.encode())
        flags = options.as_bytes("nvrtc")
        if nvrtc.nvrtcCompileProgram(program, len(flags), flags)[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(log[:-1].decode(errors="replace"))
        code = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, code)
        # NVRTC puts the working folder before the source's name, where no such file is.
        code = code.replace(bytes(Path.cwd() / options.name), options.name.encode())
        return bytes(code), [nvrtc.nvrtcGetLoweredName(program, name.encode())[1] for name in names]
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def compile_source(
    source: str, names: Sequence[str], arch: str, macros: list[str], folders: list[str], *, to_link: bool = False
) -> Compiled:
    """An error is about the first of `names`. Code `to_link` is PTX, with the functions that no kernel calls."""
    toolkit = [find_nvidia_header_directory(part) for part in ("cccl", "cudart")]
    options = ProgramOptions(
        name="kernel.cu",
        std="c++17",
        arch=arch,
        lineinfo=USES_CHECKER and not to_link,
        relocatable_device_code=to_link,
        device_as_default_execution_space=True,  # else NVRTC 13.0 takes a generic lambda for host code
        define_macro=macros or None,
        include_path=[include_dir(), *folders, *filter(None, toolkit)],
    )
    target, run = ("ptx", _ptx) if USES_CHECKER or to_link else ("cubin", _cubin)

    def make() -> Compiled:
        try:
            code, symbols = run(source, options, names)
        except Exception as failure:  # cuda.core does not export the class
            raise CompileError(f"compiling {names[0] if names else 'the library'}: {failure}") from None
        return code, [symbol.decode() for symbol in symbols]

    return cached(source, options, target, names, [include_dir(), *folders], make)
