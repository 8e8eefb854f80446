// Removes elements from an array in place, in a single pass, keeping the order of the others.
#pragma once

#include <cstdint>

#include "common/tiles.cuh"

namespace example {

/// Moves the elements whose bits are set in `stays` to the front of the run. A lane's counts for several rows share a
/// word, so that one sum over the lanes serves them all.
template <class T, int Warps, int Rows>
__device__ void close_ranks(warp_run<T, Warps, Rows>& run, const unsigned (&stays)[Rows]) {
  constexpr int bits = warp_run<T, Warps, Rows>::row_items < 256 ? 8 : 16;
  constexpr int together = 32 / bits;
  constexpr unsigned field = (1U << bits) - 1;
  T* row_start = run.staged;
#pragma unroll
  for (int first = 0; first < Rows; first += together) {
    chunk<T> rows[together];
    unsigned counts = 0;
#pragma unroll
    for (int r = 0; r < together && first + r < Rows; ++r) {
      rows[r] = run[first + r];
      counts += static_cast<unsigned>(__popc(stays[first + r])) << bits * r;
    }
    __syncwarp();  // all have read these rows
    const unsigned through_lane = sum_through_lane(counts);
    const unsigned all_lanes = __shfl_sync(~0U, through_lane, 31);
#pragma unroll
    for (int r = 0; r < together && first + r < Rows; ++r) {
      T* to = row_start + ((through_lane - counts) >> bits * r & field);
#pragma unroll
      for (int k = 0; k < chunk<T>::size; ++k) {
        if ((stays[first + r] >> k & 1) != 0) *to++ = rows[r].items[k];
      }
      row_start += all_lanes >> bits * r & field;
    }
  }
}

/// A tile writes over the elements of earlier ones, so it must know that they have been read: that is what the default
/// ordering of the prefix adds to the count.
template <class T, class Keep, int Warps, int Rows>
__global__ void __launch_bounds__(32 * (Warps + 1), (warp_run<T, Warps, Rows>::blocks_per_sm))
    compact_tile(ib::workspace_ref ws, ib::prefix<std::uint64_t> prefix, T* values, std::size_t size, Keep keep,
                 std::uint64_t* new_size) {
  auto block = ib::enter(ws);
  warp_run<T, Warps, Rows> run{block, size};

  unsigned stays[Rows] = {};  // a bit for each element of the lane's chunks
  unsigned count = 0;
  if (!run.is_scout()) {
    run.load(values, [&](int r, const chunk<T>& row, int present) {
#pragma unroll
      for (int k = 0; k < chunk<T>::size; ++k) {
        if (k < present && keep(row.items[k])) stays[r] |= 1U << k;
      }
      count += __popc(stays[r]);
    });
  }
  count = sum_of_lanes(count);

  const auto before = sum_before_warp<Warps>(block, prefix, count, [&] { close_ranks(run, stays); });
  if (!before) return;
  if (run.is_scout() && run.lane == 0 && block.rank() + 1U == gridDim.x) *new_size = before.value;

  // The lanes start at a multiple of 32 elements, so that they write whole lines.
  T* to = values + before.value;
  const int end = static_cast<int>(count);
  const int first = run.lane - static_cast<int>(before.value % 32);
  if (first >= 0 && first < end) to[first] = run.staged[first];
#pragma unroll 4
  for (int i = first + 32; i < end; i += 32) to[i] = run.staged[i];
}

/// Compacts arrays of `size` elements, which are best aligned to 16 bytes.
template <class T, int Warps = 8, int Rows = 2 * (128 / sizeof(chunk<T>))>
class compactor {
 public:
  compactor(std::size_t size, cudaStream_t stream) : size_(size), tiles_(size, stream) {}

  template <class Keep>
  void operator()(T* values, Keep keep, std::uint64_t* new_size, cudaStream_t stream) const {
    ib::launch(tiles_.halved ? compact_tile<T, Keep, Warps, Rows / 2> : compact_tile<T, Keep, Warps, Rows>,
               tiles_.config, stream, tiles_.ws.ref(), tiles_.prefix, values, size_, keep, new_size);
  }

  void check(cudaStream_t stream) const { tiles_.ws.check(stream); }

 private:
  std::size_t size_;
  tiling<ib::prefix<std::uint64_t>, T, Warps, Rows> tiles_;
};

}  // namespace example
