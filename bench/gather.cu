// The gather cases: stages in which each task reads the whole vector that the stage before wrote, and writes a slice of
// the next, as the layers of a language model do.
#include <cooperative_groups.h>

#include <numeric>

#include "common/node.cuh"
#include "common/numbers.cuh"
#include "common/tiles.cuh"
#include "flow_setting.hpp"
#include "peer_launch.cuh"

namespace bench::gather_cases {
namespace {

namespace ib = interblock;
using word = std::uint32_t;

constexpr int tasks = 128;
constexpr int threads = 256;
constexpr int stages = 200;

/// A task's work, on a vector of `Words`. `parity` alternates between a block's tasks.
template <int Words>
__device__ void run_task(const word* vector, word* slice, int first, int parity) {
  __shared__ word partial[2][threads / 32];
  word sum = 0;
#pragma unroll
  for (int start = 0; start < Words / 4; start += threads) {
    if (start + threadIdx.x >= Words / 4) continue;
    const uint4 four = reinterpret_cast<const uint4*>(vector)[start + threadIdx.x];
    sum += four.x + four.y + four.z + four.w;
  }
  sum = example::sum_of_lanes(sum);
  if (threadIdx.x % 32 == 0) partial[parity][threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= Words / tasks) return;
  sum = 0;
  for (const word part : partial[parity]) sum += part;
  slice[threadIdx.x] = example::mix(sum, first + threadIdx.x);
}

/// The stages use two vectors in turn.
template <int Words>
struct gather_workload : workload {
  gather_workload() { steps = stages; }

  void load_inputs(bool second_set) override {
    example::fill(vectors, example::random_numbers{second_set ? 2U : 1U}, stream);
  }

  bool is_right() override {
    std::vector<word> expected(vectors.size());
    for (int i = 0; i < Words; ++i) expected[i] = example::random_numbers{2}(i);
    for (int stage = 0; stage < stages; ++stage) {
      const word sum = std::accumulate(&expected[stage % 2 * Words], &expected[stage % 2 * Words] + Words, word{0});
      for (int i = 0; i < Words; ++i) expected[(1 - stage % 2) * Words + i] = example::mix(sum, i);
    }
    return vectors.read(stream) == expected;
  }

  ib::buffer<word> vectors{2 * Words, stream};
};

template <int Words>
__global__ void run_declared(ib::dataflow_ref<> flow, ib::array<word> vectors) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto vector = task.reads(vectors);
    const auto slice = task.writes(vectors);
    task.wait(block);
    run_task<Words>(vector.data(), slice.data(), slice.first() % Words, 0);
    task.finish(block);
  }
}

template <int Words>
std::vector<setting> with_declared_data(gather_workload<Words>& data) {
  ib::graph graph;
  const auto vectors = graph.vector<word>(2 * Words, Words / tasks, "vectors");
  for (int stage = 0; stage < stages; ++stage) {
    for (int i = 0; i < tasks; ++i)
      graph.add(ib::reads(vectors.range(stage % 2 * tasks, tasks)), ib::writes(vectors((1 - stage % 2) * tasks + i)));
  }
  const auto flow = std::make_shared<ib::dataflow<>>(graph, data.stream);
  return flow_setting(flow, data.stream, [=, &data] {
    flow->launch(run_declared<Words>, threads, data.stream, vectors.bind(data.vectors));
  });
}

template <int Words>
__device__ void run_own_task(word* vectors, int stage) {
  const int first = static_cast<int>(blockIdx.x) * (Words / tasks);
  run_task<Words>(vectors + stage % 2 * Words, vectors + (1 - stage % 2) * Words + first, first, stage % 2);
}

template <int Words>
__global__ void __launch_bounds__(threads) run_stage(word* vectors, int stage, chaining how) {
  follow_previous_kernel(how);
  run_own_task<Words>(vectors, stage);
}

template <int Words>
std::vector<setting> with_graph_pdl(gather_workload<Words>& data) {
  const auto with = [&](chaining how) {
    return setting{label(how), [&data, how] {
                     for (int stage = 0; stage < stages; ++stage)
                       launch_peer(run_stage<Words>, tasks, threads, how, data.stream, data.vectors.data(), stage, how);
                   }};
  };
  return {with(chaining::pdl_early), with(chaining::pdl_late)};
}

template <int Words>
__global__ void __launch_bounds__(threads) run_with_grid_sync(word* vectors) {
  for (int stage = 0; stage < stages; ++stage) {
    if (stage != 0) cooperative_groups::this_grid().sync();
    run_own_task<Words>(vectors, stage);
  }
}

template <int Words>
std::vector<setting> with_grid_sync(gather_workload<Words>& data) {
  return {{"", [&data] {
             launch_peer(run_with_grid_sync<Words>, tasks, threads, chaining::cooperative, data.stream,
                         data.vectors.data());
           }}};
}

template <int Words>
void register_size() {
  bench_case<gather_workload<Words>>{"gather/" + std::to_string(Words * sizeof(word))}
      .variant("declared", with_declared_data<Words>)
      .variant("graph_pdl", with_graph_pdl<Words>)
      .variant("grid_sync", with_grid_sync<Words>);
}

}  // namespace

void register_all() {
  register_size<256>();
  register_size<1024>();
  register_size<4096>();
}

}  // namespace bench::gather_cases
