// The graphs of nodes on the library, with its defaults.
#pragma once

#include "common/overlapping.hpp"
#include "node_shapes.cuh"

namespace bench {

template <class Ordering>
__global__ void __launch_bounds__(record_words, 32) run_nodes(ib::dataflow_ref<record, Ordering> flow, node_data data) {
  auto block = ib::enter(flow.workspace());
  const unsigned i = block.thread_rank();
  for (auto task : flow.tasks(block)) {
    const record* inputs = task.inputs().empty() ? data.leaves + 2 * task.id() : task.inputs().data();
    task.wait(block);
    const std::uint32_t word = node_word(inputs, task.id(), i);
    task.output().words[i] = word;
    data.outputs[task.id()].words[i] = word;
    task.finish(block);
  }
}

template <class Flow, class Enqueue>
std::vector<setting> flow_setting(const std::shared_ptr<Flow>& flow, cudaStream_t stream, Enqueue enqueue) {
  return {{std::to_string(flow->plan().strands()) + " strands, " + std::to_string(flow->plan().blocks()) + " blocks",
           enqueue, [flow, stream] { flow->check(stream); }}};
}

template <class Ordering, class Shape>
std::vector<setting> with_messages(node_workload<Shape>& work) {
  const auto flow = std::make_shared<ib::dataflow<record, Ordering>>(work.graph, work.stream, example::overlapping());
  return flow_setting(flow, work.stream,
                      [flow, &work] { flow->launch(run_nodes<Ordering>, record_words, work.stream, work.data()); });
}

template <class Shape>
__global__ void run_stages(ib::dataflow_ref<void> flow, Shape shape, node_data data) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    const node mine = shape.at(task.kind(), static_cast<int>(task.word()));
    task.wait(block);
    data.compute(task.kind(), mine, threadIdx.x);
    task.finish(block);
  }
}

/// Each stage comes after the whole stage before, and the data goes through device memory.
template <class Shape>
std::vector<setting> with_joins(node_workload<Shape>& work) {
  ib::graph stages;
  std::vector<ib::task_id> after;
  for (int level = 0; level < work.shape.levels(); ++level) {
    std::vector<ib::task_id> members(work.shape.width(level));
    for (std::uint32_t i = 0; i < members.size(); ++i)
      members[i] = stages.add(after, {static_cast<std::uint16_t>(level), i});
    if (level + 1 < work.shape.levels()) after = {stages.join(members)};
  }
  const auto flow = std::make_shared<ib::dataflow<void>>(stages, work.stream, example::overlapping());
  return flow_setting(flow, work.stream, [flow, &work] {
    flow->launch(run_stages<Shape>, record_words, work.stream, work.shape, work.data());
  });
}

}  // namespace bench
