// Removes elements from an array in place, in a single pass, keeping the order of the others.
#pragma once

#include <cstdint>

#include "common/runtime.hpp"
#include "common/tiles.cuh"

namespace example {

/// Each warp takes `Rows` rows of 32 elements. A tile writes over the elements of earlier ones, so it must know that
/// they have been read: that is what the default ordering of the prefix adds to the count. The bounds
/// keep registers from holding fewer blocks on an SM than shared memory does.
template <class T, class Keep, int Warps, int Rows>
__global__ void __launch_bounds__(32 * Warps, 24 / Warps)
    compact_tile(ib::workspace_ref ws, ib::prefix<std::uint64_t> prefix, T* values, std::size_t size, Keep keep,
                 std::uint64_t* new_size) {
  __shared__ T survivors[Warps][32 * Rows];
  auto block = ib::enter(ws);
  const int lane = block.thread_rank() % 32;
  const int warp = block.thread_rank() / 32;
  const std::size_t start = (std::size_t{Warps} * block.rank() + warp) * Rows * 32;
  const int present = static_cast<int>(start >= size ? 0 : size - start < 32 * Rows ? size - start : 32 * Rows);

  T rows[Rows];
#pragma unroll
  for (int r = 0; r < Rows; ++r) rows[r] = 32 * r + lane < present ? (values + start + lane)[32 * r] : T{};

  int count = 0;
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    const bool stays = 32 * r + lane < present && keep(rows[r]);
    const unsigned staying = __ballot_sync(~0U, stays);
    if (stays) survivors[warp][count + __popc(staying & ((1U << lane) - 1))] = rows[r];
    count += __popc(staying);
  }

  const std::uint64_t before = sum_before_warp<Warps>(block, prefix, count);
  // The lanes start at a multiple of 32 elements, so that they write whole lines.
#pragma unroll 4
  for (int i = lane - static_cast<int>(before % 32); i < count; i += 32) {
    if (i >= 0) values[before + i] = survivors[warp][i];
  }
  if (block.rank() + 1U == gridDim.x && block.thread_rank() == 32 * Warps - 1) *new_size = before + count;
}

/// Compacts arrays of `size` elements.
template <class T, int Warps = 4, int Rows = 256 / sizeof(T)>
class compactor {
 public:
  compactor(std::size_t size, cudaStream_t stream) : size_(size), tiles_(size, 32 * Warps * Rows, stream) {}

  template <class Keep>
  void operator()(T* values, Keep keep, std::uint64_t* new_size, cudaStream_t stream) const {
    // While every block has an SM to itself, twice the warps get through a tile sooner.
    const bool few = tiles_.prefix.size() <= static_cast<std::size_t>(sm_count());
    ib::launch(few ? compact_tile<T, Keep, 2 * Warps, Rows / 2> : compact_tile<T, Keep, Warps, Rows>,
               {tiles_.prefix.size(), (few ? 64 : 32) * Warps}, stream, tiles_.ws.ref(), tiles_.prefix, values, size_,
               keep, new_size);
  }

  void check(cudaStream_t stream) const { tiles_.ws.check(stream); }

 private:
  std::size_t size_;
  tiling<ib::prefix<std::uint64_t>> tiles_;
};

}  // namespace example
