// The cases whose work is found on the way: bfs and queue.
#include <cooperative_groups.h>

#include "bfs/search.cuh"
#include "flag_peers.cuh"
#include "one_object.hpp"
#include "peer_launch.cuh"

namespace bench::queue_cases {
namespace {

using example::must;
using example::search_graph;

constexpr int threads = 128;

constexpr int side = 2048;
constexpr int levels = 2 * side - 1;
constexpr int spacing = 64;  // between counts

/// The frontiers of three levels in turn: one is read, one is written, and one is emptied. An entry is a vertex's
/// edges, which are fetched while the vertex is being claimed.
struct frontiers {
  static constexpr int stride = search_graph::threads_per_vertex;

  search_graph graph;
  int2* entries;
  unsigned* counts;

  [[nodiscard]] __device__ int2* entries_of(unsigned level) const { return entries + level % 3 * side * side; }
  [[nodiscard]] __device__ unsigned& count_of(unsigned level) const { return counts[level % 3 * spacing]; }

  [[nodiscard]] __device__ int2 edges_of(int vertex) const {
    const example::row found = graph.row_of(vertex);
    return {found.edge, found.end};
  }

  /// Each lane of a warp follows an edge, if it `has` one.
  __device__ void follow(bool has, int edge, unsigned depth) const {
    const int target = has ? graph.columns[edge] : 0;
    const int2 found = edges_of(target);
    const unsigned before = has ? atomicMin(&graph.depths[target], depth) : 0;
    const bool is_closer = before > depth;
    const unsigned closer = __ballot_sync(~0U, is_closer);
    const unsigned lane = threadIdx.x % 32;
    const unsigned drawn = lane == 0 && closer != 0 ? atomicAdd(&count_of(depth), __popc(closer)) : 0;
    if (is_closer) graph.fetch_ahead({target, found.x, found.y});
    const unsigned first = __shfl_sync(~0U, drawn, 0);
    if (is_closer) entries_of(depth)[first + __popc(closer & ((1U << lane) - 1))] = found;
  }

  /// Returns whether the level had any vertex. A thread's first is fetched beside the count.
  __device__ bool expand(int level) const {
    unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) / stride;
    int2 mine = level == 0 ? edges_of(0) : entries_of(level)[i];
    const unsigned count = level == 0 ? 1 : count_of(level);
    if (blockIdx.x == 0 && threadIdx.x == 0) {
      count_of(level + 2) = 0;
      if (level == 0) graph.depths[0] = 0;
    }
    while (__any_sync(~0U, i < count)) {
      const int2 edges = i < count ? mine : int2{};
      for (int edge = edges.x + static_cast<int>(threadIdx.x % stride); __any_sync(~0U, edge < edges.y);
           edge += stride) {
        follow(edge < edges.y, edge, level + 1);
      }
      i += gridDim.x * blockDim.x / stride;
      if (i < count) mine = entries_of(level)[i];
    }
    return count != 0;
  }
};

__global__ void expand_level(frontiers job, int level, chaining how) {
  follow_previous_kernel(how);
  job.expand(level);
}

__global__ void expand_all(frontiers job) {
  for (int level = 0; job.expand(level); ++level) cooperative_groups::this_grid().sync();
}

/// The vertices are numbered row by row. If `winding`, every other row is numbered from right to left.
int grid_column(int row, int place, bool winding) { return winding && row % 2 != 0 ? side - 1 - place : place; }

example::sparse_pattern grid_graph(bool winding) {
  example::sparse_pattern grid;
  const auto link = [&](int row, int column) {
    if (std::min(row, column) >= 0 && std::max(row, column) < side) {
      grid.columns.push_back(row * side + grid_column(row, column, winding));
    }
  };
  for (int vertex = 0; vertex < side * side; ++vertex) {
    const int row = vertex / side;
    const int column = grid_column(row, vertex % side, winding);
    link(row - 1, column);
    link(row, column - 1);
    link(row, column + 1);
    link(row + 1, column);
    grid.row_starts.push_back(static_cast<int>(grid.columns.size()));
  }
  return grid;
}

struct bfs_workload : workload {
  void load_inputs(bool second_set) override {
    const auto copy = [&](const int* to, const std::vector<int>& from) {
      must(cudaMemcpyAsync(const_cast<int*>(to), from.data(), from.size() * sizeof(int), cudaMemcpyHostToDevice,
                           stream));
    };
    copy(searcher.graph().row_starts, grids[second_set ? 1 : 0].row_starts);
    copy(searcher.graph().columns, grids[second_set ? 1 : 0].columns);
    searcher.forget(stream);
  }

  bool is_right() override {
    int vertex = 0;
    for (const unsigned depth : searcher.depths(stream)) {
      if (static_cast<int>(depth) != vertex / side + grid_column(vertex / side, vertex % side, true)) return false;
      ++vertex;
    }
    return true;
  }

  /// Also readies the search.
  [[nodiscard]] frontiers start() const {
    searcher.forget(stream);
    must(cudaMemsetAsync(counts.data(), 0, counts.size() * sizeof(unsigned), stream));
    return {searcher.graph(), entries.data(), counts.data()};
  }

  example::sparse_pattern grids[2] = {grid_graph(false), grid_graph(true)};
  example::searcher searcher{grids[0], stream};
  ib::buffer<int2> entries{std::size_t{3} * side * side, stream};
  ib::buffer<unsigned> counts{std::size_t{3} * spacing, stream};
};

std::vector<setting> search_with_queue(bfs_workload& data) {
  return {{"", [&data] { data.searcher.enqueue(data.stream); }}};
}

/// The kernels are told the number of levels, which a real search would have to find out.
setting search_by_levels(bfs_workload& data, int block_threads, chaining how) {
  const int blocks = side * frontiers::stride / block_threads;
  return {std::to_string(blocks) + " blocks of " + std::to_string(block_threads) + label(how), [=, &data] {
            const frontiers job = data.start();
            if (how == chaining::cooperative) {
              return launch_peer(expand_all, blocks, block_threads, how, data.stream, job);
            }
            for (int level = 0; level < levels; ++level) {
              launch_peer(expand_level, blocks, block_threads, how, data.stream, job, level, how);
            }
          }};
}

std::vector<setting> search_by_levels(bfs_workload& data, std::initializer_list<chaining> ways) {
  std::vector<setting> settings;
  for (const int block_threads : {64, 128, 256}) {
    for (const chaining how : ways) settings.push_back(search_by_levels(data, block_threads, how));
  }
  return settings;
}

constexpr unsigned tree_items = (1U << 22) - 1;

/// Item n finds the items 2n and 2n + 1, and does nothing else.
__device__ int children_of(unsigned item, unsigned (&children)[2]) {
  children[0] = 2 * item;
  children[1] = 2 * item + 1;
  return item != 0 && 2 * item < tree_items ? 2 : 0;
}

struct queue_workload : workload {
  void load_inputs(bool /*second_set*/) override { sum.write({0}, stream); }
  bool is_right() override { return sum.read(stream).front() == tree_items * (tree_items + 1ULL) / 2; }

  ib::buffer<unsigned long long> sum{1, stream};
};

__device__ void add_up(unsigned long long* sum, unsigned long long mine) {
  for (int step = 16; step != 0; step /= 2) mine += __shfl_down_sync(~0U, mine, step);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, mine);
}

using item_queue = ib::work_queue<unsigned, ib::message_only>;

__global__ void __launch_bounds__(threads)
    unfold_in_queue(ib::workspace_ref ws, item_queue queue, unsigned long long* sum) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) queue.producer(block).push(1, threadIdx.x == 0);
  unsigned long long mine = 0;
  for (auto batch : queue.batches(block)) {
    const unsigned item = batch.has_item() ? batch.item() : 0;
    unsigned children[2];
    batch.push_many(children, children_of(item, children));
    mine += item;
  }
  add_up(sum, mine);
}

std::vector<setting> unfold_with_queue(queue_workload& data) {
  return on_one_object<item_queue>(tree_items, data.stream, unfold_in_queue, {8 * sm_count(), threads},
                                   data.sum.data());
}

/// One lane adds the counts of all to `*end`. Returns where the caller's items go.
__device__ unsigned append_in_warp(unsigned* end, unsigned count) {
  const unsigned lane = threadIdx.x % 32;
  unsigned through_mine = count;
  for (unsigned step = 1; step < 32; step *= 2) {
    const unsigned earlier = __shfl_up_sync(~0U, through_mine, step);
    if (lane >= step) through_mine += earlier;
  }
  const unsigned first = lane == 31 && through_mine != 0 ? atomicAdd(end, through_mine) : 0;
  return __shfl_sync(~0U, first, 31) + through_mine - count;
}

/// All zeros is a ring with the first item in it. It is as long as the tree, so it never wraps.
struct locked_ring {
  unsigned tickets;  // the lock is fair, or idle blocks would keep it from those that have items to push
  alignas(128) unsigned turn;
  alignas(128) unsigned head;
  unsigned tail;
  unsigned finished;
  unsigned items[tree_items + 1];
};

/// A block takes the lock once for each batch: it pushes what the last one found, and pops the next.
__global__ void unfold_under_lock(locked_ring* ring, unsigned long long* sum) {
  __shared__ unsigned found;
  __shared__ uint3 state;
  unsigned long long mine = 0;
  unsigned item = 0;
  for (unsigned taken = 0, ticket = 0;;) {
    if (threadIdx.x == 0) found = 0;
    __syncthreads();
    unsigned children[2];
    const int count = children_of(item, children);
    const unsigned place = append_in_warp(&found, count);
    if (threadIdx.x == 0) {
      ticket = atomicAdd(&ring->tickets, 1);
      acquire_flag<true>(ring->turn, [&](unsigned turn) { return turn == ticket; });
      state = {ring->head, ring->tail + 1, ring->finished + taken};
    }
    __syncthreads();
    const uint3 now = state;
    const unsigned tail = now.y + found;
    for (int k = 0; k < count; ++k) ring->items[now.y + place + k] = children[k];
    taken = min(tail - now.x, blockDim.x);
    if (threadIdx.x == 0) ring->head = now.x + taken, ring->tail = tail - 1, ring->finished = now.z;
    __syncthreads();
    if (threadIdx.x == 0) flag_ref{ring->turn}.store(ticket + 1, cuda::memory_order_release);
    if (now.z == tail) break;
    item = threadIdx.x >= taken ? 0 : now.x + threadIdx.x == 0 ? 1 : ring->items[now.x + threadIdx.x];
    mine += item;
  }
  add_up(sum, mine);
}

std::vector<setting> unfold_with_lock(queue_workload& data) {
  const auto ring = std::make_shared<ib::buffer<locked_ring>>(1, data.stream);
  std::vector<setting> settings;
  for (const int blocks : {1, 2, 4, 16}) {
    for (const int block_threads : {threads, 1024}) {
      settings.push_back({std::to_string(blocks) + " blocks of " + std::to_string(block_threads), [=, &data] {
                            must(cudaMemsetAsync(ring->data(), 0, offsetof(locked_ring, items), data.stream));
                            unfold_under_lock<<<blocks, block_threads, 0, data.stream>>>(ring->data(), data.sum.data());
                          }});
    }
  }
  return settings;
}

}  // namespace

void register_all() {
  bench_case<bfs_workload>{"bfs"}
      .variant("interblock", search_with_queue)
      .variant("graph_pdl",
               [](bfs_workload& data) { return search_by_levels(data, {chaining::pdl_early, chaining::pdl_late}); })
      .variant("grid_sync", [](bfs_workload& data) { return search_by_levels(data, {chaining::cooperative}); });
  bench_case<queue_workload>{"queue"}.variant("interblock", unfold_with_queue).variant("locked_ring", unfold_with_lock);
}

}  // namespace bench::queue_cases
