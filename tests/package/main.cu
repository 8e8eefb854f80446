// A user's program: a task graph as in the README. With an argument, all threads also write one word, which is a race.
#include <cstdio>
#include <exception>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void add_up(ib::dataflow_ref<int> flow, int* contested) {
  auto block = ib::enter(flow.workspace());
  if (contested != nullptr) *contested = block.thread_rank();
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) {
      task.output() = task.id() + 1;
      for (int input : task.inputs()) task.output() += input;
    }
    task.finish(block);
  }
}

int main(int argc, char** /*argv*/) try {
  ib::graph graph;
  const ib::task_id root = graph.add({graph.add(), graph.add()});
  const ib::dataflow<int> flow{graph, nullptr};
  const ib::buffer<int> word(1, nullptr);
  flow.launch(add_up, 32, nullptr, argc > 1 ? word.data() : nullptr);
  std::printf("%d\n", flow.result(root, nullptr));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
