"""Times CUB's scan under interblock-check, on one core. Needs that command and nvcc in the search path."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "tests" / "check" / "cub.cu"

with tempfile.TemporaryDirectory() as folder:
    program = Path(folder, "cub")
    subprocess.run(["nvcc", "-arch=compute_90", "-cudart", "shared", "-lineinfo", SOURCE, "-o", program], check=True)
    for count in (500_000, 1_000_000, 2_000_000, 4_000_000, 8_000_000):
        start = time.perf_counter()
        process = subprocess.Popen(["interblock-check", program, str(count), "scan"])
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"the scan of {count} integers is not clean")
        print(
            f"{count:>9} integers: {time.perf_counter() - start:5.1f} s, {usage.ru_maxrss / 1024:5.0f} MiB", flush=True
        )
