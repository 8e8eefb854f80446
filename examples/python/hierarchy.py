"""A binary tree of 2,047 block-sized tasks in one launch, from CuPy. Each task merges two records of 64 numbers."""

import cupy as cp
import interblock as ib
import numpy as np

SOURCE = """
#include <interblock/interblock.cuh>
namespace ib = interblock;

struct record { unsigned words[64]; };

__global__ void merge(ib::dataflow_ref<record, ib::message_only> flow, const record* leaf_inputs) {
  auto block = ib::enter(flow);
  const int i = block.thread_rank();
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    const record* pair = task.inputs().empty() ? leaf_inputs + 2 * task.id() : task.inputs().data();
    task.output().words[i] = 31 * pair[0].words[i] + pair[1].words[63 - i];
    task.finish(block);
  }
}
"""

leaves = 1024
tasks = 2 * leaves - 1
children = np.arange(tasks - 1)
graph = ib.Graph(tasks, np.stack([children, leaves + children // 2], axis=1))
inputs = np.random.default_rng(1).integers(2**32, size=(2 * leaves, 64), dtype=np.uint32)

with ib.Dataflow(ib.Kernel(SOURCE, "merge"), graph) as flow:
    flow(64, cp.asarray(inputs))
    root = flow.result(tasks - 1, dtype=np.dtype((np.uint32, 64)))

level = inputs
while len(level) > 1:
    level = 31 * level[0::2] + level[1::2, ::-1]
if not np.array_equal(root, level[0]):
    raise SystemExit("the root differs from NumPy's")
print(f"{tasks} tasks in {flow.plan.strands} strands: the root equals NumPy's")
