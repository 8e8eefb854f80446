// Compiled for every supported architecture, so that each guarded instruction goes through ptxas. Not run.
#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void use_everything(ib::dataflow_ref<int> flow, ib::cells<int> cells) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    task.output() = task.inputs().front() + cells.get(block, 0) + cells.get(block.warps<0, 1, 1>(), 1).value;
    cells.put(block.warp(), 2, task.id());
    task.finish(block);
  }
}
