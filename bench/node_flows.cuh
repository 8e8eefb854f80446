// The graphs of nodes on the library, with its defaults.
#pragma once

#include "common/overlapping.hpp"
#include "flow_setting.hpp"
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

template <class Ordering, class Shape>
std::vector<setting> with_messages(node_workload<Shape>& work) {
  const auto flow = std::make_shared<ib::dataflow<record, Ordering>>(work.graph, work.stream, example::overlapping());
  return flow_setting(flow, work.stream,
                      [flow, &work] { flow->launch(run_nodes<Ordering>, record_words, work.stream, work.data()); });
}

/// A task without inputs reads two records of the leaves, and any other task two outputs.
template <class Shape>
__global__ void run_declared_nodes(ib::dataflow_ref<> flow, ib::array<record> leaves, ib::array<record> outputs) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const ib::array<record> source = task.word() == 0 ? leaves : outputs;
    const record& left = *task.reads(source, 0);
    const record& right = *task.reads(source, 1);
    const auto output = task.writes(outputs);
    task.wait(block);
    output->words[block.thread_rank()] = node_word(left, right, output.first(), block.thread_rank());
    task.finish(block);
  }
}

template <class Shape>
std::vector<setting> with_declared_data(node_workload<Shape>& work) {
  ib::graph graph;
  const auto leaves = graph.data<record>(2 * work.shape.width(0), "leaves");
  const auto outputs = graph.data<record>(work.graph.size(), "outputs");
  for (const node& task : work.nodes) {
    const bool is_leaf = graph.size() < work.shape.width(0);
    graph.add(is_leaf ? ib::reads(leaves(2 * task.id), leaves(2 * task.id + 1))
                      : ib::reads(outputs(task.left), outputs(task.right)),
              ib::writes(outputs(task.id)), ib::word(is_leaf ? 0 : 1));
  }
  const auto flow = std::make_shared<ib::dataflow<>>(graph, work.stream);
  return flow_setting(flow, work.stream, [=, &work] {
    flow->launch(run_declared_nodes<Shape>, record_words, work.stream, leaves.bind(work.data().leaves),
                 outputs.bind(work.data().outputs));
  });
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
