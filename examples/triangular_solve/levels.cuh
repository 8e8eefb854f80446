// The quick analysis, on the GPU: sorts the rows of a triangle by their *levels*. A row's level is the length of the
// longest chain of rows that it waits for, so the rows of one level can be solved at once.
//
// Finding the levels is itself a triangular solve, with a maximum in place of the sum. It runs in the matrix's own
// order, where neighbours often depend on each other. So a warp first waits for all that it needs from earlier warps,
// and then settles the rest by shuffles.
#pragma once

#include <numeric>

#include "common/runtime.hpp"
#include "device_triangle.hpp"
#include "unknowns.cuh"

namespace example {

/// So many terms a thread waits for at a time. A row's *terms* are its entries below the diagonal.
inline constexpr int batch = 4;

/// A number of rows in the low half, and of their terms in the high half, so that one atomic addition counts both.
using rows_and_terms = unsigned long long;

__host__ __device__ inline int rows_in(rows_and_terms both) { return static_cast<int>(both & INT_MAX); }
__host__ __device__ inline int terms_in(rows_and_terms both) { return static_cast<int>(both >> 32); }

struct alignas(16) sorted_row {
  int row;
  int level;
  int first_term;
  int end_term;
  double diagonal;
};

struct alignas(16) sorted_term {
  int source;  // a place in the sorted order
  double factor;
};

struct triangle_shape {
  int levels;
  int longest_row;  // in terms; 0 unless some row has more than `batch`
};

/// What `find_levels` leaves for `sort_rows`. The tables have an entry for each row, and start as zeros.
struct level_tables {
  unsigned long long* level_of;
  rows_and_terms* before_row;  // in its level
  rows_and_terms* levels;      // the size of each, which the host turns into its start
  triangle_shape* shape;
};

/// Raises a lane's `level` above those of the lanes in `sources`, which are lower lanes of its warp.
__device__ inline int settle_in_warp(int level, unsigned sources, int lane) {
  if (__any_sync(~0U, (sources & ~(1U << lane >> 1)) != 0) != 0) {
    for (int from = 0; from < 31; ++from) {
      const int theirs = __shfl_sync(~0U, level, from);
      if ((sources >> from & 1) != 0) level = max(level, theirs + 1);
    }
    return level;
  }
  // On a mesh, lanes wait only for the lane before. A scan along such chains halves the time of the kernel.
  const int chain_start = 31 - __clz(static_cast<int>(__ballot_sync(~0U, sources == 0) & ((2U << lane) - 1)));
  for (int apart = 1; apart < 32; apart *= 2) {
    const int theirs = __shfl_up_sync(~0U, level, apart);
    if (lane - apart >= chain_start) level = max(level, theirs + apart);
  }
  return level;
}

inline constexpr int analysis_threads = 256;

/// A ticket stands for the next rows, one for each thread. A row's cell gets 1 more than its level.
__global__ void __launch_bounds__(analysis_threads, 4)
    find_levels(ib::workspace_ref ws, ib::tickets tickets, unknowns cells, triangle_ref matrix, level_tables found) {
  auto block = ib::enter(ws);
  const auto warp = block.warp();
  const int lane = warp.thread_rank();
  for (const std::size_t ticket : tickets.below(block, (matrix.rows - 1) / analysis_threads + 1)) {
    const int row = static_cast<int>(ticket) * analysis_threads + block.thread_rank();
    const bool exists = row < matrix.rows;
    const int* columns = matrix.columns + (exists ? matrix.row_starts[row] : 0);
    int left = exists ? matrix.row_starts[row + 1] - matrix.row_starts[row] : 0;
    int level = 0;
    int terms = 0;
    unsigned source_lanes = 0;
    bool ok = true;
    for (; ok && warp.any(left > 0); left -= batch, columns += batch) {
      int sources[batch];
      unsigned from_other_warps = 0;
      for (int k = 0; k < batch; ++k) {
        const int source = sources[k] = k < left ? columns[k] : row;
        terms += source < row ? 1 : 0;
        source_lanes |= source < row && source >= row - lane ? 1U << source % 32 : 0;
        from_other_warps |= source < row - lane ? 1U << k : 0;
      }
      double least_levels[batch];
      ok = cells.get_each(warp, sources, least_levels, from_other_warps);
      for (const double least : least_levels) level = max(level, static_cast<int>(least));
    }
    level = settle_in_warp(level, source_lanes, lane);
    if (ok && exists) {
      cells.put(block.thread(), row, level + 1);
      const rows_and_terms before = atomicAdd(found.levels + level, static_cast<rows_and_terms>(terms) << 32 | 1);
      found.level_of[row] = level;
      found.before_row[row] = before;
      if (before == 0) atomicMax(&found.shape->levels, level + 1);
      if (terms > batch) atomicMax(&found.shape->longest_row, terms);
    }
    if (block.any(!ok)) return;
  }
}

/// Each thread copies a row to its place in the sorted order.
__global__ void __launch_bounds__(analysis_threads)
    sort_rows(triangle_ref matrix, level_tables found, sorted_row* rows, sorted_term* terms) {
  const int row = static_cast<int>(blockIdx.x * analysis_threads + threadIdx.x);
  if (row >= matrix.rows) return;
  const auto all_before = [&](int of) { return found.levels[found.level_of[of]] + found.before_row[of]; };
  const rows_and_terms before = all_before(row);
  sorted_row mine{row, static_cast<int>(found.level_of[row]), terms_in(before), terms_in(before), 0};
  for (int i = matrix.row_starts[row]; i < matrix.row_starts[row + 1]; ++i) {
    const int source = matrix.columns[i];
    if (source == row) mine.diagonal += matrix.values[i];
    if (source < row) terms[mine.end_term++] = {rows_in(all_before(source)), matrix.values[i]};
  }
  rows[rows_in(before)] = mine;
}

/// The order within a level differs from one analysis to the next, but no result depends on it.
struct sorted_triangle {
  /// `ws` has the `tickets`, and a cell for each row. Waits for `stream`.
  sorted_triangle(const triangle_ref& matrix, const ib::workspace& ws, ib::tickets tickets, unknowns cells,
                  cudaStream_t stream)
      : rows(matrix.rows, stream) {
    if (matrix.rows == 0) return;
    const std::size_t count = matrix.rows;
    const ib::buffer<unsigned long long> scratch(3 * count + 1, stream);  // one allocation, since each takes 0.1 ms
    unsigned long long* start = scratch.data();
    const level_tables found{start, start + count, start + 2 * count,
                             reinterpret_cast<triangle_shape*>(start + 3 * count)};
    const int blocks = (matrix.rows - 1) / analysis_threads + 1;
    const auto copy = [&](auto* to, const auto* from, std::size_t size) {
      must(cudaMemcpyAsync(to, from, size * sizeof *to, cudaMemcpyDefault, stream));
      must(cudaStreamSynchronize(stream));
    };

    ib::launch(find_levels, {std::min(blocks, 4 * sm_count()), analysis_threads}, stream, ws.ref(), tickets, cells,
               matrix, found);
    ws.check(stream);
    copy(&shape, found.shape, 1);
    std::vector<rows_and_terms> starts(shape.levels + std::size_t{1});
    copy(starts.data() + 1, found.levels, shape.levels);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    copy(found.levels, starts.data(), shape.levels);

    terms = {static_cast<std::size_t>(terms_in(starts.back())), stream};
    ib::launch(sort_rows, {blocks, analysis_threads}, stream, matrix, found, rows.data(), terms.data());
    must(cudaStreamSynchronize(stream));
  }

  triangle_shape shape{};
  ib::buffer<sorted_row> rows;
  ib::buffer<sorted_term> terms;
};

}  // namespace example
