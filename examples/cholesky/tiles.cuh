// The three routines of a tiled Cholesky factorisation, each for a whole block. They are written to be read, not tuned.
#pragma once

#include <cuda/std/cmath>

#include <interblock/interblock.cuh>

namespace example {

namespace ib = interblock;

inline constexpr int tile_side = 32;

/// A copy of a tile in shared memory. The extra column spreads the elements of a column over the banks.
struct shared_tile {
  double at[tile_side][tile_side + 1];
};

/// Shares the elements of a tile among the threads, and calls `visit(row, column)` for each.
template <class Tile, class Visit>
__device__ void for_each_element(const ib::block_group& block, const Tile& tile, Visit visit) {
  for (int i = block.thread_rank(); i < tile.columns() * tile_side; i += block.size()) {
    if (i % tile_side < tile.rows()) visit(i % tile_side, i / tile_side);
  }
}

template <class Tile>
__device__ void load(const ib::block_group& block, const Tile& tile, shared_tile& copy) {
  for_each_element(block, tile, [&](int row, int column) { copy.at[row][column] = tile(row, column); });
}

/// Replaces the lower triangle of a diagonal `tile` by its factor. Returns the first row whose pivot is not positive,
/// or -1.
__device__ inline int factor(const ib::block_group& block, const ib::matrix_operand<double>& tile, shared_tile& own) {
  load(block, tile, own);
  for (int k = 0; k < tile.rows(); ++k) {
    block.sync();
    const double pivot = own.at[k][k];
    if (!(pivot > 0)) return k;
    for_each_element(block, tile, [&](int row, int column) {
      if (column == k && row >= k) tile(row, k) = own.at[row][k] / cuda::std::sqrt(pivot);
      if (column > k && row >= column) own.at[row][column] -= own.at[row][k] * (own.at[column][k] / pivot);
    });
  }
  return -1;
}

/// Divides a `tile` by the transpose of the factored `diagonal` tile above it. Each row needs only itself.
__device__ inline void solve(const ib::block_group& block, const ib::matrix_operand<const double>& diagonal,
                             const ib::matrix_operand<double>& tile, shared_tile& factored, shared_tile& own) {
  load(block, diagonal, factored);
  load(block, tile, own);
  block.sync();
  for (int row = block.thread_rank(); row < tile.rows(); row += block.size()) {
    for (int column = 0; column < tile.columns(); ++column) {
      double rest = own.at[row][column];
      for (int k = 0; k < column; ++k) rest -= own.at[row][k] * factored.at[column][k];
      tile(row, column) = own.at[row][column] = rest / factored.at[column][column];
    }
  }
}

/// Subtracts `left` times the transpose of `right` from a `tile`.
__device__ inline void update(const ib::block_group& block, const ib::matrix_operand<const double>& left,
                              const ib::matrix_operand<const double>& right, const ib::matrix_operand<double>& tile,
                              shared_tile& a, shared_tile& b) {
  load(block, left, a);
  load(block, right, b);
  block.sync();
  for_each_element(block, tile, [&](int row, int column) {
    double rest = tile(row, column);
    for (int k = 0; k < tile_side; ++k) rest -= a.at[row][k] * b.at[column][k];
    tile(row, column) = rest;
  });
}

}  // namespace example
