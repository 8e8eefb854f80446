"""Checks the PTX of architectures.cu for instructions that would break the protocols."""

import re
import subprocess
import sys
from pathlib import Path

nvcc, root = sys.argv[1], Path(sys.argv[2])
for architecture, one_way in ((89, False), (90, True)):
    command = [nvcc, "-std=c++17", f"-arch=compute_{architecture}", "-ptx", "-o", "/dev/stdout", f"-I{root / 'include'}"]
    ptx = subprocess.check_output([*command, Path(__file__).with_name("architectures.cu")], text=True)
    assert "ld.relaxed.gpu.global.b128" in ptx, "tagged words are not read atomically"
    assert ".nc." not in ptx, "a load goes through the non-coherent cache"
    # Before sm_90, ptxas accepts a one-way fence and emits an illegal instruction.
    assert bool(re.search(r"fence\.(acquire|release)\.", ptx)) == one_way, f"wrong fences for sm_{architecture}"
    assert ("griddepcontrol.wait" in ptx) == one_way, f"wrong launch control for sm_{architecture}"
