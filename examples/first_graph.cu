#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void add_up(ib::dataflow_ref<> flow, ib::array<int> x) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) *task.writes(x) = *task.reads(x, 0) + *task.reads(x, 1);
    task.finish(block);
  }
}

int main() {
  ib::graph graph;
  const auto x = graph.data<int>(7, "x");
  for (int i = 0; i < 3; ++i) graph.add(ib::reads(x(2 * i), x(2 * i + 1)), ib::writes(x(4 + i)));

  const ib::dataflow<> flow{graph, nullptr};  // plans once; nullptr is the default stream
  const ib::buffer<int> memory{{1, 2, 3, 4, 0, 0, 0}, nullptr};
  flow.launch(add_up, 32, nullptr, x.bind(memory));  // one launch, with 32 threads a block
  std::printf("%d\n", memory.read(nullptr)[6]);      // 10
}
