"""Checks that the benchmark's task kernels fit into 32 registers, or 64 for steps with arrays, without spills.

Small changes to the task loop can tip it into spills, which cost 10 to 15%.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

nvcc, root = sys.argv[1], Path(sys.argv[2])
with tempfile.TemporaryDirectory() as folder:
    options = ["-std=c++17", "-O2", "-arch=sm_90", "-cubin", "-Xptxas=-v", f"-I{root}/include", f"-I{root}/examples"]
    command = [nvcc, *options, "-o", f"{folder}/kernels.cubin", Path(__file__).with_name("registers.cu")]
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False).stdout

KERNEL = r"Compiling entry function '(\w+)'.*?(\d+) bytes spill stores, (\d+) bytes spill loads.*?Used (\d+) registers"
fits = {
    name: int(used) <= (64 if "run_steps" in name else 32) and stores == loads == "0"
    for name, stores, loads, used in re.findall(KERNEL, log, re.DOTALL)
}
assert [fit for name, fit in fits.items() if "run_" in name] == [True, True, True], log
assert [fit for name, fit in fits.items() if "too_large" in name] == [False], log
