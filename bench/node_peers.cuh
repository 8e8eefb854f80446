// The ways to run a graph of nodes without the library, each with the settings that it is tuned over.
#pragma once

#include <cooperative_groups.h>

#include "node_shapes.cuh"
#include "peer_launch.cuh"

namespace bench {

template <class Shape>
__global__ void __launch_bounds__(record_words, 32) run_level(Shape shape, node_data data, int level, chaining how) {
  node task = shape.at(level, static_cast<int>(blockIdx.x));
  follow_previous_kernel(how);
  for (int i = static_cast<int>(blockIdx.x);; task = shape.at(level, i)) {
    data.compute(level, task, threadIdx.x);
    i += static_cast<int>(gridDim.x);
    if (i >= shape.width(level)) break;
  }
}

template <class Shape>
int widest_level(const Shape& shape) {
  int widest = 0;
  for (int level = 0; level < shape.levels(); ++level) widest = std::max(widest, shape.width(level));
  return widest;
}

/// Grids of 1, 2, 4, ... 32 blocks for each SM, as far as they are smaller than the widest level, and then that level.
template <class Shape>
std::vector<int> grid_sizes(const Shape& shape) {
  std::vector<int> sizes;
  for (int per_sm = 1; per_sm <= 32 && per_sm * sm_count() < widest_level(shape); per_sm *= 2)
    sizes.push_back(per_sm * sm_count());
  sizes.push_back(widest_level(shape));
  return sizes;
}

/// A kernel for each level, of at most `blocks` blocks that loop over its nodes.
template <class Shape>
setting kernel_per_level(node_workload<Shape>& work, int blocks, chaining how) {
  return {"at most " + std::to_string(blocks) + " blocks" + label(how), [&work, blocks, how] {
            for (int level = 0; level < work.shape.levels(); ++level) {
              launch_peer(run_level<Shape>, std::min(blocks, work.shape.width(level)), record_words, how, work.stream,
                          work.shape, work.data(), level, how);
            }
          }};
}

template <class Shape>
std::vector<setting> in_graph(node_workload<Shape>& work, const std::vector<int>& grids,
                              std::initializer_list<chaining> ways) {
  std::vector<setting> settings;
  for (const int blocks : grids) {
    for (const chaining how : ways) settings.push_back(kernel_per_level(work, blocks, how));
  }
  return settings;
}

template <class Shape>
std::vector<setting> graph_peer(node_workload<Shape>& work) {
  return in_graph(work, grid_sizes(work.shape), {chaining::plain});
}

template <class Shape>
std::vector<setting> graph_pdl_peer(node_workload<Shape>& work) {
  return in_graph(work, grid_sizes(work.shape), {chaining::pdl_early, chaining::pdl_late});
}

/// The usual way to write it: a block for each node, in the better kind of graph.
template <class Shape>
std::vector<setting> block_per_node_peer(node_workload<Shape>& work) {
  return in_graph(work, {widest_level(work.shape)}, {chaining::plain, chaining::pdl_early, chaining::pdl_late});
}

template <class Shape>
std::vector<setting> stream_peer(node_workload<Shape>& work) {
  std::vector<setting> settings = graph_peer(work);
  for (setting& how : settings) how.captured = false;
  return settings;
}

template <class Shape>
__global__ void __launch_bounds__(record_words) run_with_grid_sync(Shape shape, node_data data) {
  const int mine = static_cast<int>(blockIdx.x);
  for (int level = 0; level < shape.levels(); ++level) {
    node task = shape.at(level, mine < shape.width(level) ? mine : 0);  // fetched before the barrier
    if (level != 0) cooperative_groups::this_grid().sync();
    for (int i = mine; i < shape.width(level);) {
      data.compute(level, task, threadIdx.x);
      i += static_cast<int>(gridDim.x);
      if (i < shape.width(level)) task = shape.at(level, i);
    }
  }
}

template <class Shape>
std::vector<setting> grid_sync_peer(node_workload<Shape>& work) {
  int per_sm = 0;
  example::must(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, run_with_grid_sync<Shape>, record_words, 0));
  std::vector<setting> settings;
  for (const int size : grid_sizes(work.shape)) {
    const int blocks = std::min(size, per_sm * sm_count());
    settings.push_back({std::to_string(blocks) + " blocks", [&work, blocks] {
                          launch_peer(run_with_grid_sync<Shape>, blocks, record_words, chaining::cooperative,
                                      work.stream, work.shape, work.data());
                        }});
  }
  return settings;
}

/// A block evaluates a subtree of `Levels` levels from level `bottom` up, `Rows` nodes at a time.
template <int Levels, int Rows>
__global__ void __launch_bounds__(record_words* Rows)
    run_subtrees(tree_shape tree, node_data data, int bottom, chaining how) {
  constexpr int base = 1 << (Levels - 1);
  __shared__ record below[2 * base];  // the subtree's levels, one after the other
  const record* inputs = (bottom == 0 ? data.leaves : data.outputs + tree.first(bottom - 1)) + 2 * base * blockIdx.x;
  follow_previous_kernel(how);
#pragma unroll
  for (int level = 0; level < Levels; ++level) {
    const int width = base >> level;
    const int first = tree.first(bottom + level) + width * static_cast<int>(blockIdx.x);
    record* mine = below + 2 * (base - width);
    std::uint32_t words[(base + Rows - 1) / Rows];  // all of a level's loads are in flight before its first store
#pragma unroll
    for (int k = 0; k * Rows < width; ++k) {
      const int i = k * Rows + (Rows == 1 ? 0 : static_cast<int>(threadIdx.y));
      if (i < width) words[k] = node_word((level == 0 ? inputs : mine - 2 * width) + 2 * i, first + i, threadIdx.x);
    }
#pragma unroll
    for (int k = 0; k * Rows < width; ++k) {
      const int i = k * Rows + (Rows == 1 ? 0 : static_cast<int>(threadIdx.y));
      if (i < width) data.outputs[first + i].words[threadIdx.x] = mine[i].words[threadIdx.x] = words[k];
    }
    if (level + 1 < Levels) __syncthreads();
  }
}

/// Kernels that each cover several levels of the tree. With `Rows` above 1 a block is no longer one node's 64 threads.
template <int Rows>
std::vector<setting> fused_peer(node_workload<tree_shape>& work) {
  using kernel = void (*)(tree_shape, node_data, int, chaining);
  const std::vector<kernel> covering{nullptr,
                                     run_subtrees<1, Rows>,
                                     run_subtrees<2, Rows>,
                                     run_subtrees<3, Rows>,
                                     run_subtrees<4, Rows>,
                                     run_subtrees<5, Rows>,
                                     run_subtrees<6, Rows>};
  std::vector<setting> settings;
  for (int first = 2; first <= 6; ++first) {
    for (int later = 3; later <= 6; ++later) {
      for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
        const auto enqueue = [&work, covering, first, later, how] {
          for (int bottom = 0, levels = 0; bottom < work.shape.depth; bottom += levels) {
            levels = std::min(bottom == 0 ? first : later, work.shape.depth - bottom);
            launch_peer(covering[levels], work.shape.width(bottom + levels - 1), dim3{record_words, Rows}, how,
                        work.stream, work.shape, work.data(), bottom, how);
          }
        };
        settings.push_back(
            {std::to_string(first) + " levels, then " + std::to_string(later) + " a kernel" + label(how), enqueue});
      }
    }
  }
  return settings;
}

}  // namespace bench
