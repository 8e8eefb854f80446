"""Times the Python package on the host. With CuPy and a GPU, that includes a launch beside `cupy.RawKernel`'s."""

import importlib
import importlib.util
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import interblock as ib
import numpy as np

PLAIN = 'extern "C" __global__ void add(float* to, const float* from, int count) { if (count < 0) *to += *from; }'
ENTERING = """#include <interblock/interblock.cuh>
__global__ void add(interblock::workspace_ref ws, float* to, const float* from, int count) {
  auto block = interblock::enter(ws);
  if (count < 0) *to += *from;
}"""


def seconds(run: Callable[[], Any], times: int = 1, between: Callable[[], Any] = lambda: None) -> float:
    """The median of nine runs of so many calls, for one call."""
    taken = []
    for _ in range(9):
        between()
        start = time.perf_counter()
        for _ in range(times):
            run()
        taken.append((time.perf_counter() - start) / times)
    return statistics.median(taken)


def stencil(side: int) -> None:
    graph = ib.Graph()
    cells = graph.data(np.float32, (side + 1, side + 1))
    i, j = np.ogrid[1 : side + 1, 1 : side + 1]
    graph.add(reads=[cells[i - 1, j], cells[i, j - 1]], writes=cells[i, j])


def launches() -> None:
    cp = importlib.import_module("cupy")
    raw, plain, entering = cp.RawKernel(PLAIN, "add"), ib.Kernel(PLAIN, "add"), ib.Kernel(ENTERING, "add")
    workspace, to, source = ib.Workspace(ib.Layout()), cp.zeros(1, "f4"), cp.zeros(1, "f4")
    calls = {
        "cupy.RawKernel": lambda: raw((1,), (32,), (to, source, 1)),
        "Kernel": lambda: plain(1, 32, to, source, 1),
        "Kernel with a workspace": lambda: entering(1, 32, workspace, to, source, 1),
    }
    for name, call in calls.items():
        # Few enough that the stream's queue never fills.
        print(f"a launch of {name}: {1e6 * seconds(call, 500, cp.cuda.runtime.deviceSynchronize):.2f} us")


if __name__ == "__main__":
    print(f"adding a million tasks with three operands: {seconds(lambda: stencil(1000)):.3f} s")
    command = [sys.executable, "-c", f"import interblock; interblock.Kernel({ENTERING!r}, 'add')"]
    print(f"a process that makes a cached kernel: {seconds(lambda: subprocess.check_call(command)):.2f} s")
    if not ib.USES_CHECKER and importlib.util.find_spec("cupy"):
        launches()
