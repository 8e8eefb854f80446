// One task adds its own outputs of the last two steps, which gives the Fibonacci numbers.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void fibonacci(ib::streaming_ref<int> flow) {
  auto block = ib::enter(flow);
  flow.tasks(block).for_each([&](auto task) {  // has each task once for every step
    task.wait(block);
    if (block.thread_rank() == 0) task.output() = task.inputs()[0] + task.inputs()[1];
    task.finish(block);
  });
}

int main() {
  ib::graph graph;
  const ib::task_id sum = graph.add();
  graph.add_edge(sum, sum, ib::delay{1});
  graph.add_edge(sum, sum, ib::delay{2});
  const auto initial = [](ib::task_id /*from*/, ib::task_id /*to*/) { return 1; };

  cudaStream_t stream = nullptr;
  const ib::streaming_dataflow<int> flow{graph, initial, stream};
  flow.launch(fibonacci, 32, /*steps*/ 10, stream);
  std::printf("%d\n", flow.result(sum, stream));  // 144
}
