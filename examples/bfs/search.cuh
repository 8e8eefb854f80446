// Breadth-first search with no step of the whole grid between levels. A vertex that is first reached by a detour is
// simply pushed again when the shorter way is found.
#pragma once

#include <interblock/interblock.cuh>

#include "common/matrix.hpp"
#include "common/runtime.hpp"

namespace example {

namespace ib = interblock;

inline constexpr unsigned unreached = ~0U;

struct visit {
  int vertex;
  unsigned depth;
};

struct search_graph {
  static constexpr int edges_at_once = 4;

  const int* row_starts;
  const int* columns;
  unsigned* depths;

  /// Follows a few edges from `edge` on, with their trips to memory in flight together. Returns how many vertices they
  /// brought closer, which are in `found`.
  __device__ int relax(int edge, int end, unsigned depth, visit (&found)[edges_at_once]) const {
    int targets[edges_at_once];
    unsigned before[edges_at_once];
#pragma unroll
    for (int k = 0; k < edges_at_once; ++k) targets[k] = k < end - edge ? columns[edge + k] : -1;
#pragma unroll
    for (int k = 0; k < edges_at_once; ++k) before[k] = targets[k] >= 0 ? atomicMin(&depths[targets[k]], depth) : 0;
    int count = 0;
#pragma unroll
    for (int k = 0; k < edges_at_once; ++k) {
      if (before[k] > depth) found[count++] = {targets[k], depth};
    }
    return count;
  }
};

// An item has all that its worker needs, and the depths are only touched by atomics.
using visit_queue = ib::work_queue<visit, ib::message_only>;

template <int Threads>
__global__ void __launch_bounds__(Threads) search(ib::workspace_ref ws, visit_queue queue, search_graph graph) {
  auto block = ib::enter(ws);
  const auto warp = block.warp();
  if (block.rank() == 0 && block.thread_rank() == 0) {
    queue.producer(block.thread()).push({0, 0}, atomicMin(&graph.depths[0], 0) != 0);
  }
  for (auto batch : queue.batches(warp)) {
    const visit from = batch.item();
    int edge = batch.has_item() ? graph.row_starts[from.vertex] : 0;
    const int end = batch.has_item() ? graph.row_starts[from.vertex + 1] : 0;
    while (warp.any(edge < end)) {
      visit found[search_graph::edges_at_once];
      batch.push_many(found, graph.relax(edge, end, from.depth + 1, found));
      edge += min(end - edge, search_graph::edges_at_once);
    }
  }
}

/// A graph on the device, and its vertices' distances from the first.
class searcher {
 public:
  searcher(const sparse_pattern& pattern, cudaStream_t stream)
      : row_starts_(pattern.row_starts, stream),
        columns_(pattern.columns, stream),
        depths_(pattern.rows(), stream),
        queue_(layout_.add<visit_queue>(std::max(pattern.rows(), least_capacity), "visits")),
        ws_(layout_, stream) {}

  [[nodiscard]] search_graph graph() const { return {row_starts_.data(), columns_.data(), depths_.data()}; }

  void forget(cudaStream_t stream) const {
    must(cudaMemsetAsync(depths_.data(), 0xFF, depths_.size() * sizeof(unsigned), stream));
  }

  void enqueue(cudaStream_t stream) const {
    constexpr int threads = on_simulator ? 8 : 128;
    forget(stream);
    ib::launch(search<threads>, {sm_count(), threads}, stream, ws_.ref(), queue_, graph());
  }

  [[nodiscard]] std::vector<unsigned> depths(cudaStream_t stream) const {
    ws_.check(stream);
    return depths_.read(stream);
  }

 private:
  static constexpr int least_capacity =
      on_simulator ? 1 << 12 : 1 << 16;  // a vertex may be in the queue more than once

  ib::buffer<int> row_starts_;
  ib::buffer<int> columns_;
  ib::buffer<unsigned> depths_;
  ib::layout layout_;
  visit_queue queue_;
  ib::workspace ws_;
};

}  // namespace example
