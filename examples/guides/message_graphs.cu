// Counts the paths through a grid that go only right or down. Each point of the grid is a task.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void count_paths(ib::dataflow_ref<int> flow) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) {
      task.output() = task.inputs().empty() ? 1 : 0;
      for (const int paths : task.inputs()) task.output() += paths;
    }
    task.finish(block);
  }
}

int main() {
  constexpr int side = 8;
  ib::graph graph;
  for (int point = 0; point < side * side; ++point) {
    const ib::task_id task = graph.add();  // ids count from 0, so this is `point`
    if (point >= side) graph.add_edge(task - side, task);
    if (point % side != 0) graph.add_edge(task - 1, task);
  }

  cudaStream_t stream = nullptr;
  const ib::dataflow<int> flow{graph, stream};
  flow.launch(count_paths, 32, stream);
  std::printf("%d\n", flow.result(side * side - 1, stream));  // 3432
}
