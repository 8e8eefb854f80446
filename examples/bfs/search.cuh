// Breadth-first search with no step of the whole grid between levels. A vertex that is first reached by a detour is
// simply visited again when the shorter way is found.
//
// A block takes a few vertices from the queue, and follows them for several levels by itself. It pushes only those for
// which it has no room, so most levels cost no trip through the queue.
#pragma once

#include <interblock/interblock.cuh>

#include "common/matrix.hpp"
#include "common/read_ahead.cuh"
#include "common/runtime.hpp"

namespace example {

namespace ib = interblock;

inline constexpr unsigned unreached = ~0U;

/// A vertex, and its edges among the graph's columns.
struct alignas(16) row {
  int vertex;
  int edge;
  int end;
};

struct search_graph {
  static constexpr int threads_per_vertex = 4;

  const int* row_starts;
  const int* columns;
  unsigned* depths;

  [[nodiscard]] __device__ row row_of(int vertex) const { return {vertex, row_starts[vertex], row_starts[vertex + 1]}; }

  /// Its edges are needed next. In a mesh, so are soon the vertices whose numbers follow.
  __device__ void fetch_ahead(const row& reached) const {
    constexpr int line = line_bytes / sizeof(int);
    prefetch_line(columns + reached.edge);
    prefetch_line(columns + reached.edge + line);
    prefetch_line(row_starts + reached.vertex + line / 2);
    prefetch_line(depths + reached.vertex + line / 2);
  }

  [[nodiscard]] __device__ bool brings_closer(int vertex, unsigned depth) const {
    return atomicMin(&depths[vertex], depth) > depth;
  }
};

/// Vertices of one depth.
struct visit {
  static constexpr int most = 14;

  unsigned depth;
  int count;
  int vertices[most];

  /// Without an index that would take the array out of its registers.
  [[nodiscard]] __device__ int vertex(int place) const {
    int mine = 0;
#pragma unroll
    for (int k = 0; k < most; ++k) mine = k == place ? vertices[k] : mine;
    return mine;
  }
};

// An item has all that its worker needs, and the depths are only touched by atomics.
using visit_queue = ib::work_queue<visit, ib::message_only>;

/// The vertices that a block follows at once, and its threads.
inline constexpr int search_width = 16;
inline constexpr int search_threads = search_width * search_graph::threads_per_vertex;
static_assert(search_width >= visit::most);

/// What a block has found for its next level. Every thread has a copy, and they share the rows.
class frontier {
 public:
  /// Only the counter's last bits are kept: an `atomicInc` that wraps is quicker than an `atomicAdd` here.
  static constexpr unsigned cycle = 256;

  struct storage {
    row rows[search_width + search_threads];
    unsigned found;  // in all levels
  };

  __device__ explicit frontier(storage& shared) : shared_(shared) {}

  __device__ void add(const row& found) {
    shared_.rows[(atomicInc(&shared_.found, cycle - 1) - gone_) % cycle] = found;
  }
  [[nodiscard]] __device__ int size() const { return static_cast<int>((shared_.found - gone_) % cycle); }
  __device__ void drop(int count) { gone_ += count; }

  /// Pushes the latest of its `count` vertices until at most `room` are left, and returns how many it pushed.
  template <class Batch>
  __device__ int shed(const ib::block_group& block, Batch& batch, int count, int room, unsigned depth) {
    if (count <= room) return 0;
    const int items = (count - room + visit::most - 1) / visit::most;
    const int end = count - block.thread_rank() * visit::most;
    visit mine{depth, min(end, visit::most), {}};
#pragma unroll
    for (int k = 0; k < visit::most; ++k) mine.vertices[k] = k < end ? shared_.rows[end - mine.count + k].vertex : 0;
    batch.push(mine, block.thread_rank() < items);
    const int pushed = min(items * visit::most, count);
    drop(pushed);
    return pushed;
  }

 private:
  storage& shared_;
  unsigned gone_ = 0;
};

template <int Threads = search_threads>
__global__ void __launch_bounds__(Threads) search(ib::workspace_ref ws, visit_queue queue, search_graph graph) {
  // A block that ran far ahead of the items in the queue would reach many vertices by detours. So it hands all its
  // vertices on after many levels, or if they multiply.
  constexpr unsigned most_levels = 128;
  constexpr int most_found = search_width + visit::most;
  constexpr int stride = search_graph::threads_per_vertex;

  __shared__ frontier::storage shared;
  frontier next{shared};
  auto block = ib::enter(ws);
  const int place = block.thread_rank() / stride;
  if (block.thread_rank() == 0) {
    shared.found = 0;
    if (block.rank() == 0) queue.producer(block.thread()).push({0, 1, {0}}, graph.brings_closer(0, 0));
  }
  for (auto batch : queue.items(block)) {
    int count = batch.item().count;
    row from = place < count ? graph.row_of(batch.item().vertex(place)) : row{};
    for (unsigned level = 1; count != 0; ++level) {
      const unsigned depth = batch.item().depth + level;
      row following{};
      int pushed = 0;
      int edge = from.edge + block.thread_rank() % stride;
      for (bool goes_on = true; goes_on; edge += min(stride, from.end - edge)) {
        const int target = edge < from.end ? graph.columns[edge] : 0;
        goes_on = block.any(from.end - edge > stride);  // also, all threads have read the frontier
        if (edge < from.end) {
          const row reached = graph.row_of(target);
          if (graph.brings_closer(target, depth)) {
            graph.fetch_ahead(reached);
            next.add(reached);
          }
        }
        block.sync();
        count = next.size();
        following = shared.rows[place];
        const bool hands_on = !goes_on && (level == most_levels || pushed + count > most_found);
        const int shed = next.shed(block, batch, count, hands_on ? 0 : search_width, depth);
        pushed += shed;
        count -= shed;
      }
      from = place < count ? following : row{};
      next.drop(count);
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
        queue_(layout_.add<visit_queue>(std::max(pattern.rows() / rows_per_item, least_capacity), "visits")),
        ws_(layout_, stream) {}

  [[nodiscard]] search_graph graph() const { return {row_starts_.data(), columns_.data(), depths_.data()}; }

  void forget(cudaStream_t stream) const {
    must(cudaMemsetAsync(depths_.data(), 0xFF, depths_.size() * sizeof(unsigned), stream));
  }

  void enqueue(cudaStream_t stream) const {
    constexpr int blocks_per_sm = on_simulator ? 1 : 8;
    forget(stream);
    ib::launch(search<>, {blocks_per_sm * sm_count(), search_threads}, stream, ws_.ref(), queue_, graph());
  }

  [[nodiscard]] std::vector<unsigned> depths(cudaStream_t stream) const {
    ws_.check(stream);
    return depths_.read(stream);
  }

 private:
  // Most items are full, but a vertex may be in the queue more than once.
  static constexpr int rows_per_item = 8;
  static constexpr int least_capacity = on_simulator ? 1 << 10 : 1 << 14;

  ib::buffer<int> row_starts_;
  ib::buffer<int> columns_;
  ib::buffer<unsigned> depths_;
  ib::layout layout_;
  visit_queue queue_;
  ib::workspace ws_;
};

}  // namespace example
