// An inclusive sum in a single pass.
#pragma once

#include "common/tiles.cuh"

namespace example {

/// What a thread loads at once.
template <class T>
struct alignas(16) chunk {
  static constexpr int size = 16 / sizeof(T);
  T items[size];
};

/// Each warp takes `Rows` rows of 32 chunks. The more bytes an SM holds while its blocks wait for earlier tiles, the
/// closer the scan comes to a copy, so they wait in shared memory. The sums travel in the prefix, which need publish
/// nothing else.
template <class T, int Warps, int Rows>
__global__ void __launch_bounds__(32 * Warps)
    scan_tile(ib::workspace_ref ws, ib::prefix<T, ib::message_only> prefix, const T* in, T* out, std::size_t size) {
  constexpr int row_items = 32 * chunk<T>::size;
  __shared__ chunk<T> sums[Rows][32 * Warps];
  auto block = ib::enter(ws);
  const int me = block.thread_rank();
  const int lane = me % 32;
  const std::size_t start = (std::size_t{Warps} * block.rank() + me / 32) * Rows * row_items;
  const std::size_t first = start + lane * chunk<T>::size;
  const bool whole = start + Rows * row_items <= size;

  if (whole) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) sums[r][me] = *reinterpret_cast<const chunk<T>*>(in + first + r * row_items);
  } else {
    for (int k = 0; k < Rows * chunk<T>::size; ++k) {
      const std::size_t i = first + k / chunk<T>::size * row_items + k % chunk<T>::size;
      sums[k / chunk<T>::size][me].items[k % chunk<T>::size] = i < size ? in[i] : 0;
    }
  }

  T warp_total = 0;
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    chunk<T> row = sums[r][me];
    T mine = 0;
    for (T& item : row.items) item = mine += item;
    T so_far = mine;
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const T earlier = __shfl_up_sync(~0U, so_far, step);
      if (lane >= step) so_far += earlier;
    }
    for (T& item : row.items) item += warp_total + so_far - mine;
    warp_total += __shfl_sync(~0U, so_far, 31);
    sums[r][me] = row;
  }

  const T before = sum_before_warp<Warps>(block, prefix, warp_total);
  if (whole) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      chunk<T> row = sums[r][me];
      for (T& item : row.items) item += before;
      *reinterpret_cast<chunk<T>*>(out + first + r * row_items) = row;
    }
  } else {
    for (int k = 0; k < Rows * chunk<T>::size; ++k) {
      const std::size_t i = first + k / chunk<T>::size * row_items + k % chunk<T>::size;
      if (i < size) out[i] = before + sums[k / chunk<T>::size][me].items[k % chunk<T>::size];
    }
  }
}

/// Sums arrays of `size` unsigned integers, which wrap. The arrays are aligned to 16 bytes, and may be the same.
template <class T, int Warps = 4, int Rows = 16>
class scanner {
  static_assert(std::is_unsigned_v<T>);

 public:
  scanner(std::size_t size, cudaStream_t stream)
      : size_(size), tiles_(size, 32 * Warps * Rows * chunk<T>::size, stream) {}

  void operator()(const T* in, T* out, cudaStream_t stream) const {
    ib::launch(scan_tile<T, Warps, Rows>, {tiles_.prefix.size(), 32 * Warps}, stream, tiles_.ws.ref(), tiles_.prefix,
               in, out, size_);
  }

  void check(cudaStream_t stream) const { tiles_.ws.check(stream); }

 private:
  std::size_t size_;
  tiling<ib::prefix<T, ib::message_only>> tiles_;
};

}  // namespace example
