"""Checks the PTX of architectures.cu for instructions that would break the protocols."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

nvcc, root = sys.argv[1], Path(sys.argv[2])
source = Path(__file__).with_name("architectures.cu")
for architecture, one_way in ((89, False), ("90a", True)):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "kernel.ptx"
        subprocess.check_call(
            [nvcc, f"-arch=compute_{architecture}", "-ptx", "-o", output, "-I", root / "include", source]
        )
        ptx = output.read_text()
    assert "ld.relaxed.gpu.global.b128" in ptx, "tagged words are not read atomically"
    assert ".nc." not in ptx, "a load goes through the non-coherent cache"
    # Before sm_90, ptxas accepts a one-way fence and emits an illegal instruction.
    assert bool(re.search(r"fence\.(acquire|release)\.", ptx)) == one_way, f"wrong fences for sm_{architecture}"
    assert ("fence.proxy.async" in ptx) == one_way, f"wrong fences for bulk copies on sm_{architecture}"
    # With a target in the cluster, ptxas calls the driver on sm_120, which then sets gigabytes aside for stacks.
    loads = set(re.findall(r"cp\.async\.bulk\.shared::(\w+)", ptx))
    assert loads == ({"cta"} if one_way else set()), f"wrong bulk loads for sm_{architecture}: {loads}"
    assert ("st.async" in ptx) == one_way, f"wrong cluster instructions for sm_{architecture}"
    assert ("griddepcontrol.wait" in ptx) == one_way, f"wrong launch control for sm_{architecture}"
    assert (".extern .func" in ptx) != one_way, "a call of CUDA's would serialise `wgmma`, but only on sm_90a"

# nvcc has been known to loop for ever on these, and on the examples with -rdc, which every program with NVSHMEM needs.
for source, rdc in (
    ("tests/compile/task_loops.cu", "false"),
    ("examples/first_graph.cu", "true"),
    ("examples/guides/steps.cu", "true"),
):
    with tempfile.TemporaryDirectory() as folder:
        options = ["-arch=compute_90", f"-rdc={rdc}", "-ptx", "-o", Path(folder) / "kernel.ptx", "-I", root / "include"]
        subprocess.check_call(["timeout", "120", nvcc, *options, root / source])
