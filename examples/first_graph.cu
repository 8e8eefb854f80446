#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void add_up(ib::dataflow_ref<int> flow) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) {
      task.output() = task.id() + 1;
      for (int input : task.inputs()) task.output() += input;
    }
    task.finish(block);
  }
}

int main() {
  ib::graph graph;
  const ib::task_id root = graph.add({graph.add(), graph.add()});
  const ib::dataflow<int> flow{graph, nullptr};     // plans once; nullptr is the default stream
  flow.launch(add_up, 32, nullptr);                 // one launch, with 32 threads a block
  std::printf("%d\n", flow.result(root, nullptr));  // 6
}
