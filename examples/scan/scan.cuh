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

/// Each warp takes `Rows` rows of 32 chunks. The sums travel in the prefix itself, so it need publish nothing else.
template <class T, int Warps, int Rows>
__global__ void __launch_bounds__(32 * Warps)
    scan_tile(ib::workspace_ref ws, ib::prefix<T, ib::message_only> prefix, const T* in, T* out, std::size_t size) {
  constexpr int row_items = 32 * chunk<T>::size;
  auto block = ib::enter(ws);
  const int lane = block.thread_rank() % 32;
  const std::size_t start = (std::size_t{Warps} * block.rank() + block.thread_rank() / 32) * Rows * row_items;
  const std::size_t first = start + lane * chunk<T>::size;
  const bool whole = start + Rows * row_items <= size;

  chunk<T> rows[Rows];
  if (whole) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) rows[r] = *reinterpret_cast<const chunk<T>*>(in + first + r * row_items);
  } else {
#pragma unroll
    for (int k = 0; k < Rows * chunk<T>::size; ++k) {
      const std::size_t i = first + k / chunk<T>::size * row_items + k % chunk<T>::size;
      rows[k / chunk<T>::size].items[k % chunk<T>::size] = i < size ? in[i] : 0;
    }
  }

  T warp_total = 0;
#pragma unroll
  for (chunk<T>& row : rows) {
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
  }

  const T before = sum_before_warp<Warps>(block, prefix, warp_total);
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    for (T& item : rows[r].items) item += before;
    const std::size_t i = first + r * row_items;
    if (whole) {
      *reinterpret_cast<chunk<T>*>(out + i) = rows[r];
    } else {
      for (int k = 0; k < chunk<T>::size; ++k) {
        if (i + k < size) out[i + k] = rows[r].items[k];
      }
    }
  }
}

/// Sums arrays of `size` unsigned integers, which wrap. The arrays are aligned to 16 bytes, and may be the same.
template <class T, int Warps = 8, int Rows = 8>
class scanner {
  static_assert(std::is_unsigned_v<T>);

 public:
  scanner(std::size_t size, cudaStream_t stream) : size_(size), tiles_(size, 32 * Warps * Rows * chunk<T>::size, stream) {}

  void operator()(const T* in, T* out, cudaStream_t stream) const {
    ib::launch(scan_tile<T, Warps, Rows>, {tiles_.prefix.size(), 32 * Warps}, stream, tiles_.ws.ref(), tiles_.prefix, in,
               out, size_);
  }

  void check(cudaStream_t stream) const { tiles_.ws.check(stream); }

 private:
  std::size_t size_;
  tiling<ib::prefix<T, ib::message_only>> tiles_;
};

}  // namespace example
