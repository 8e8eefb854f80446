"""Turns functions.cuh into a library for Triton's `extern_libs`.

That takes LLVM IR, which NVRTC does not give. So it holds the functions' PTX as text, with a stub in IR for each.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from triton.runtime.cache import get_cache_manager

from .._compiler import compile_source

STATE_BYTES = 1536  # of each thread
FLOW_SHARED_BYTES = 5120


def _ptx(capability: int) -> str:
    source = f'#include "{Path(__file__).with_name("functions.cuh")}"\n'
    arch = f"compute_{capability}" + "a" * (capability == 90)
    text = compile_source(source, (), arch, [], [], to_link=True)[0].rstrip(b"\0").decode()
    text = re.sub(r"(?m)//.*|^\.(version|target|address_size) .*|^\.(visible|weak) ", "", text)
    # The only call through a pointer is for leaving a cluster. There is none, and ptxas would serialise every `wgmma`.
    text = re.sub(r"call\s+%rd\d+,[^;]*;", "trap;", text)
    # The dynamic shared memory is Triton's, so a dataflow gets static memory in its place.
    text = re.sub(r"\.extern (\.shared .*interblock_dynamic_shared\w*)\[\]", rf"\1[{FLOW_SHARED_BYTES}]", text)
    return text.replace("%dynamic_smem_size", str(FLOW_SHARED_BYTES))


def _stub(name: str, body: str) -> str:
    parameters = "i64 %0, i64 %1, i64 %2, i64 %3"
    return (
        f"define i64 @interblock_{name}({parameters}) alwaysinline convergent {{\n"
        f'  %result = call i64 asm sideeffect "{body}", "=l,l,l,l,l,~{{memory}}"({parameters}) convergent\n'
        "  ret i64 %result\n}\n"
    )


def _call(name: str) -> str:
    """Without the warp's barrier ptxas would use no uniform registers, which costs a matrix product 10%."""
    passing = "".join(f".param .b64 p{i}; st.param.b64 [p{i}], ${i + 1}; " for i in range(4))
    calling = f".param .b64 r; call.uni (r), interblock_ptx_{name}, (p0, p1, p2, p3); ld.param.b64 $0, [r];"
    return f"{{ {passing}{calling} bar.warp.sync -1; }}"


@cache
def library_for(capability: int) -> str:
    """The path of a file in Triton's cache."""
    ptx = _ptx(capability)
    lines = (line.replace("\\", "\\5C").replace('"', "\\22") for line in ptx.splitlines() if line.strip())
    text = 'target triple = "nvptx64-nvidia-cuda"\n' + "".join(f'module asm "{line}"\n' for line in lines)
    text += "".join(_stub(name, _call(name)) for name in sorted(set(re.findall(r"interblock_ptx_(\w+)\(", ptx))))
    # Without braces the variable lasts to the end of the kernel, which calls this once.
    text += _stub(
        "state", f".local .align 16 .b8 interblock_state[{STATE_BYTES}]; cvta.local.u64 $0, interblock_state;"
    )
    return str(get_cache_manager(hashlib.sha256(text.encode()).hexdigest()).put(text, "interblock.ll", binary=False))
