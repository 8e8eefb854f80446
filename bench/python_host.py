"""Times the Python package on the host. With CuPy, PyTorch and a GPU, that includes launches beside `RawKernel`."""

import importlib
import importlib.util
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import interblock as ib
import numpy as np

PLAIN = 'extern "C" __global__ void add(float* to, const float* from, int count) { if (count < 0) *to += *from; }'
WITH_LIBRARY = """#include <interblock/interblock.cuh>
__global__ void add(interblock::workspace_ref ws, float* to, const float* from, int count) {
  auto block = interblock::enter(ws);
  if (count < 0) *to += *from;
}
__global__ void tasks(interblock::dataflow_ref<> flow, interblock::array<float> to, interblock::array<float> from) {
  auto block = interblock::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    task.writes(to)[0] = task.reads(from)[0];
    task.finish(block);
  }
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
    cp, torch = importlib.import_module("cupy"), importlib.import_module("torch")
    raw, plain = cp.RawKernel(PLAIN, "add"), ib.Kernel(PLAIN, "add")
    entering, tasks = ib.Kernel(WITH_LIBRARY, "add"), ib.Kernel(WITH_LIBRARY, "tasks")
    workspace, to, source = ib.Workspace(ib.Layout()), cp.zeros(1, "f4"), cp.zeros(1, "f4")
    first, second, other = (
        torch.zeros(1, device="cuda"),
        torch.zeros(1, device="cuda"),
        cp.cuda.Stream(non_blocking=True),
    )
    graph = ib.Graph()
    graph.add(writes=graph.data(np.float32, 1, "to")[0], reads=graph.data(np.float32, 1, "from")[0])
    flow = ib.Dataflow(tasks, graph)
    in_turn = itertools.cycle([to, source])
    calls = {
        "cupy.RawKernel": lambda: raw((1,), (32,), (to, source, 1)),
        "Kernel": lambda: plain(1, 32, to, source, 1),
        "Kernel with a workspace": lambda: entering(1, 32, workspace, to, source, 1),
        "Kernel, with another array each time": lambda: plain(1, 32, next(in_turn), source, 1),
        "Dataflow": lambda: flow(32, to, source),
        "cupy.RawKernel on tensors": lambda: raw((1,), (32,), (first.data_ptr(), second.data_ptr(), 1)),
        "Kernel on tensors": lambda: plain(1, 32, first, second, 1),
        "Kernel in a stream that is not current": lambda: plain(1, 32, to, source, 1, stream=other),
    }
    # They take turns, since the host's speed drifts. The runs are so short that the stream's queue never fills.
    rounds = [[seconds(call, 500, cp.cuda.runtime.deviceSynchronize) for call in calls.values()] for _ in range(9)]
    for name, taken in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"a launch of {name}: {1e6 * statistics.median(taken):.2f} us")


if __name__ == "__main__":
    print(f"adding a million tasks with three operands: {seconds(lambda: stencil(1000)):.3f} s")
    command = [sys.executable, "-c", f"import interblock; interblock.Kernel({WITH_LIBRARY!r}, 'add')"]
    print(f"a process that makes a cached kernel: {seconds(lambda: subprocess.check_call(command)):.2f} s")
    if not ib.USES_CHECKER and importlib.util.find_spec("cupy") and importlib.util.find_spec("torch"):
        launches()
