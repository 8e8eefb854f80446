// What scan and compact share: a block works on a tile of an array, and each of its warps on a run within the tile.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

namespace ib = interblock;

struct plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

/// The sum of `warp_total` over all earlier warps of the whole grid, in the order of the blocks' ranks.
template <int Warps, class Total, class Sum, class Ordering>
__device__ Sum sum_before_warp(const ib::block_group& block, const ib::prefix<Sum, Ordering>& prefix,
                               Total warp_total) {
  __shared__ Total totals[Warps];
  const int warp = block.thread_rank() / 32;
  if (block.thread_rank() % 32 == 0) totals[warp] = warp_total;
  block.sync();
  Total earlier_warps = 0;
  Total tile = 0;
#pragma unroll
  for (int other = 0; other < Warps; ++other) {
    if (other == warp) earlier_warps = tile;
    tile += totals[other];
  }
  return prefix.exclusive(block, block.rank(), tile, 0, plus{}) + earlier_warps;
}

/// A workspace with a prefix of one element for each tile. It needs no clearing, so a pass is a single launch.
template <class Prefix>
struct tiling {
  tiling(std::size_t size, std::size_t tile, cudaStream_t stream)
      : prefix(layout.add<Prefix>(size == 0 ? 1 : (size - 1) / tile + 1, "tiles")), ws(layout, stream) {}

  ib::layout layout;
  Prefix prefix;
  ib::workspace ws;
};

}  // namespace example
