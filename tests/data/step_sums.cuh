// Graphs that run step after step and add up what they read, with the result of a serial run.
#pragma once

#include "../support/objects.cuh"

namespace data_steps {

using test::mentions;
using test::refuses;
using test::scaled;
using test::stream;

enum class job : std::uint8_t { adds, hangs, cancels };

/// Sets each element that the task writes to the step plus the sum of all that it reads. One warp waits for all.
template <class Task>
__device__ void sum_up(const Task& task, const ib::block_group& block, ib::array<unsigned> values) {
  if (block.thread_rank() < 32 && task.wait(block.warp())) {
    if (task.template kind<job>() == job::hangs && task.step() == 3) test::pause_for(200'000);
    if (task.template kind<job>() == job::cancels && task.step() == 3) task.cancel();
    unsigned sum = task.step();
    for (int i = 0; i < task.count_reads(values); ++i) {
      for (const unsigned value : task.reads(values, i)) sum += value;
    }
    block.warp().sync();
    const auto out = task.writes(values);
    for (int k = block.thread_rank(); k < out.size(); k += block.warp().size()) out[k] = sum;
  }
  task.finish(block);
}

__global__ void add_up(ib::streaming_ref<> flow, ib::array<unsigned> values) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) sum_up(task, block, values);
}

/// Tasks of `add_up` on one array, which starts as ones.
struct sums {
  struct read {
    int first, count, delay;
  };

  sums(int piece_count, int elements) : pieces(piece_count), slice(elements) {}

  void add(const std::vector<read>& reads, int written, job kind = job::adds) {
    std::vector<ib::piece> named[2];
    for (const read& one : reads) named[one.delay == 0 ? 0 : 1].push_back(values.range(one.first, one.count));
    const auto add = [&](auto... more) {
      graph.add(kind, ib::reads(named[0]), ib::reads(ib::delay{reads.back().delay}, named[1]),
                ib::writes(values(written)), more...);
    };
    kind == job::cancels ? add(ib::may_cancel) : add();
    tasks.emplace_back(reads, written);
  }

  [[nodiscard]] std::vector<unsigned> serial_result(int steps) const {
    std::vector<std::vector<unsigned>> after{std::vector<unsigned>(pieces, 1)};  // by step, from -1
    for (int step = 0; step < steps; ++step) {
      std::vector<unsigned> now = after.back();
      for (const auto& [reads, written] : tasks) {
        unsigned sum = step;
        for (const read& one : reads) {
          const std::vector<unsigned>& source = one.delay == 0 ? now : after[std::max(step + 1 - one.delay, 0)];
          for (int i = one.first; i < one.first + one.count; ++i) sum += slice * source[i];
        }
        now[written] = sum;
      }
      after.push_back(now);
    }
    std::vector<unsigned> all;
    for (const unsigned value : after.back()) all.insert(all.end(), slice, value);
    return all;
  }

  [[nodiscard]] ib::buffer<unsigned> ones() const { return {std::vector<unsigned>(pieces * slice, 1), stream()}; }

  /// With 0 `blocks`, the dataflow chooses the grid.
  void expect_serial_result(int steps, int blocks = 0) const {
    ib::dataflow_options options;
    options.ring_bytes = 0;
    const ib::streaming_dataflow flow{graph, stream(), options};
    const ib::buffer<unsigned> memory = ones();
    if (blocks == 0) flow.launch(add_up, scaled(40, 2), steps, stream(), values.bind(memory));
    if (blocks != 0)
      ib::launch(add_up, {blocks, scaled(40, 2), flow.shared_bytes()}, stream(), flow.ref(steps, values.bind(memory)),
                 values);
    flow.check(stream());
    EXPECT_EQ(memory.read(stream()), serial_result(steps));
  }

  int pieces, slice;
  ib::graph graph;
  ib::array<unsigned> values = graph.vector<unsigned>(1LL * pieces * slice, slice, "values");
  std::vector<std::pair<std::vector<read>, int>> tasks;
};

}  // namespace data_steps
