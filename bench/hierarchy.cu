// The hierarchy cases: a tree whose nodes lie in the user's memory. A node reads its record, and writes half of its
// parent's. Each evaluation comes behind an ordinary kernel, so that nothing overlaps the one before.
#include <cuda/atomic>

#include "common/node.cuh"
#include "common/numbers.cuh"
#include "flow_setting.hpp"
#include "peer_launch.cuh"

namespace bench::hierarchy_cases {
namespace {

namespace ib = interblock;
using word = std::uint32_t;

constexpr int threads = 64;  // and words in half a record

/// Word `i` of a node's output.
__host__ __device__ word evaluate(const word* record, int i, int rounds) {
  word hash = example::mix(record[i], record[threads + (i + 33) % threads]);
  for (int round = 0; round < rounds; ++round) hash = example::mix(hash, round);
  return hash;
}

/// The nodes are numbered as a heap, from 1. So node n reads the halves 2n and 2n + 1, and writes half n.
struct tree {
  word* words;
  int leaves;
  int rounds;

  __host__ __device__ void run_node(int node, int i) const {
    words[node * threads + i] = evaluate(words + 2 * node * threads, i, rounds);
  }
};

__global__ void do_nothing() {}

struct tree_workload : workload {
  tree_workload(int depth, int extra_rounds) : leaves(1 << (depth - 1)), rounds(extra_rounds) {
    has_prelude = true;
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = example::random_numbers{2}(i);
    for (int node = 2 * leaves - 1; node != 0; --node) {
      for (int i = 0; i < threads; ++i) tree{expected.data(), leaves, rounds}.run_node(node, i);
    }
  }

  void load_inputs(bool second_set) override {
    example::fill(words, example::random_numbers{second_set ? 2U : 1U}, stream);
  }
  void prelude() override { launch_peer(do_nothing, 1, 32, chaining::plain, stream); }
  bool is_right() override { return words.read(stream) == expected; }

  [[nodiscard]] tree job() const { return {words.data(), leaves, rounds}; }

  int leaves;
  int rounds;
  std::vector<word> expected = std::vector<word>(std::size_t{4} * leaves * threads);
  ib::buffer<word> words{expected.size(), stream};
};

__global__ void run_declared(ib::dataflow_ref<> flow, ib::array<word> halves, int rounds) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto record = task.reads(halves);
    const auto output = task.writes(halves);
    task.wait(block);
    output[block.thread_rank()] = evaluate(record.data(), block.thread_rank(), rounds);
    task.finish(block);
  }
}

std::vector<setting> with_declared_data(tree_workload& data) {
  ib::graph graph;
  const auto halves = graph.vector<word>(static_cast<long long>(data.words.size()), threads, "records");
  for (int node = 2 * data.leaves - 1; node != 0; --node)
    graph.add(ib::reads(halves.range(2 * node, 2)), ib::writes(halves(node)));
  const auto flow = std::make_shared<ib::dataflow<>>(graph, data.stream);
  return flow_setting(flow, data.stream, [=, &data] {
    flow->launch(run_declared, threads, data.stream, halves.bind(data.words), data.rounds);
  });
}

__global__ void __launch_bounds__(threads) run_level(tree job, int first, chaining how) {
  follow_previous_kernel(how);
  for (unsigned node = first + blockIdx.x; node < 2U * first; node += gridDim.x)
    job.run_node(static_cast<int>(node), static_cast<int>(threadIdx.x));
}

std::vector<setting> with_graph_pdl(tree_workload& data) {
  std::vector<setting> settings;
  for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
    for (const int most : {2 * sm_count(), 4 * sm_count(), data.leaves}) {
      settings.push_back({"at most " + std::to_string(most) + " blocks" + label(how), [&data, how, most] {
                            for (int width = data.leaves; width != 0; width /= 2)
                              launch_peer(run_level, std::min(width, most), threads, how, data.stream, data.job(),
                                          width, how);
                          }});
    }
  }
  return settings;
}

constexpr int counter_spacing = 8;

/// The second child to finish goes on with the parent. So nobody waits, and the counters need no reset.
__global__ void __launch_bounds__(threads) run_by_last_child(tree job, unsigned* arrivals) {
  follow_previous_kernel(chaining::pdl_early);
  for (int node = job.leaves + static_cast<int>(blockIdx.x);; node /= 2) {
    job.run_node(node, static_cast<int>(threadIdx.x));
    if (node == 1) return;
    __syncthreads();
    const cuda::atomic_ref<unsigned, cuda::thread_scope_device> count{arrivals[node / 2 * counter_spacing]};
    const bool is_second = threadIdx.x == 0 && count.fetch_add(1, cuda::memory_order_acq_rel) % 2 != 0;
    if (__syncthreads_or(static_cast<int>(is_second)) == 0) return;
  }
}

std::vector<setting> with_last_child(tree_workload& data) {
  const auto arrivals = std::make_shared<ib::buffer<unsigned>>(data.leaves * counter_spacing, data.stream);
  return {{"", [arrivals, &data] {
             launch_peer(run_by_last_child, data.leaves, threads, chaining::pdl_early, data.stream, data.job(),
                         arrivals->data());
           }}};
}

/// In each of many steps, a node works on what its children wrote in the step before. The step's number enters each
/// word, so that a stale one shows.
struct step_workload : workload {
  explicit step_workload(int depth) : leaves(1 << (depth - 1)) {
    steps = 256;
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = example::random_numbers{2}(i);
    // No earlier step reaches the result. A parent comes before its children, and so reads their earlier words.
    for (int step = steps - depth; step < steps; ++step) {
      for (int i = threads; i < 2 * leaves * threads; ++i)
        expected[i] = evaluate(&expected[i / threads * 2 * threads], i % threads, 0) + step;
    }
  }

  void load_inputs(bool second_set) override {
    for (ib::buffer<word>* copy : {&words, &other})
      example::fill(*copy, example::random_numbers{second_set ? 2U : 1U}, stream);
  }
  bool is_right() override { return words.read(stream) == expected; }

  int leaves;
  std::vector<word> expected = std::vector<word>(std::size_t{4} * leaves * threads);
  ib::buffer<word> words{expected.size(), stream};
  ib::buffer<word> other{expected.size(), stream};  // the peer uses the two in turn
};

/// Only `for_each` can go in bursts.
template <bool ByRange>
__global__ void __launch_bounds__(threads, 16) run_declared_steps(ib::streaming_ref<> flow, ib::array<word> halves) {
  auto block = ib::enter(flow);
  const auto run = [&](auto task) {
    const auto record = task.reads(halves);
    const auto output = task.writes(halves);
    task.wait(block);
    output[block.thread_rank()] = evaluate(record.data(), block.thread_rank(), 0) + task.step();
    task.finish(block);
  };
  if constexpr (ByRange) {
    for (auto task : flow.tasks(block)) run(task);
  } else {
    flow.tasks(block).for_each(run);
  }
}

template <bool ByRange>
std::vector<setting> with_declared_steps(step_workload& data) {
  ib::graph graph;
  const auto halves = graph.vector<word>(static_cast<long long>(data.words.size()), threads, "records");
  for (int node = 2 * data.leaves - 1; node != 0; --node)
    graph.add(ib::reads(ib::delay{1}, halves.range(2 * node, 2)), ib::writes(halves(node)));
  const auto flow = std::make_shared<ib::streaming_dataflow<>>(graph, data.stream);
  return flow_setting(flow, data.stream, [=, &data] {
    flow->launch(run_declared_steps<ByRange>, threads, data.steps, data.stream, halves.bind(data.words));
  });
}

__global__ void __launch_bounds__(threads) run_step(const word* from, word* to, int nodes, int step, chaining how) {
  follow_previous_kernel(how);
  for (int node = 1 + static_cast<int>(blockIdx.x); node <= nodes; node += static_cast<int>(gridDim.x))
    to[node * threads + threadIdx.x] = evaluate(from + 2 * node * threads, static_cast<int>(threadIdx.x), 0) + step;
}

std::vector<setting> with_kernel_per_step(step_workload& data) {
  std::vector<setting> settings;
  const int nodes = 2 * data.leaves - 1;
  for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
    for (const int most : {4 * sm_count(), 8 * sm_count(), 16 * sm_count(), 32 * sm_count()}) {
      settings.push_back({"at most " + std::to_string(most) + " blocks" + label(how), [&data, how, most, nodes] {
                            word* copies[] = {data.words.data(), data.other.data()};
                            for (int step = 0; step < data.steps; ++step)
                              launch_peer(run_step, std::min(nodes, most), threads, how, data.stream, copies[step % 2],
                                          copies[1 - step % 2], nodes, step, how);
                          }});
    }
  }
  return settings;
}

}  // namespace

void register_all() {
  for (const int depth : {11, 14}) {
    bench_case<step_workload>{"hierarchy_step/" + std::to_string(depth), depth}
        .variant("declared", with_declared_steps<false>)
        .variant("declared_by_range", with_declared_steps<true>)
        .variant("graph_pdl", with_kernel_per_step);
  }
  for (const auto& [name, rounds] : {std::pair{"hierarchy/11", 0}, {"hierarchy_heavy/11", 200}}) {
    bench_case<tree_workload>{name, 11, rounds}
        .variant("declared", with_declared_data)
        .variant("graph_pdl", with_graph_pdl)
        .variant("last_child", with_last_child);
  }
}

}  // namespace bench::hierarchy_cases
