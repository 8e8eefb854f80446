// An inclusive sum in a single pass.
#pragma once

#include "common/tiles.cuh"

namespace example {

/// A warp fetches a tile that will start soon into L2, so that the memory works on while blocks wait. An array that
/// may lie there already is left alone.
template <int TileItems, class T>
__device__ void prefetch_later_tile(const ib::block_group& block, const T* in, std::size_t size) {
  constexpr std::size_t items_ahead = (2 << 20) / sizeof(T);
  constexpr std::size_t most_cached = (64 << 20) / sizeof(T);
  constexpr int line_items = line_bytes / sizeof(T);
  const std::size_t start = std::size_t{TileItems} * block.rank() + items_ahead;
  if (size <= most_cached || start + TileItems > size) return;
  for (int i = block.thread_rank() % 32 * line_items; i < TileItems; i += 32 * line_items) {
    prefetch_line(in + start + i);
  }
}

/// The sums travel in the prefix, which need publish nothing else.
template <class T, int Warps, int Rows>
__global__ void __launch_bounds__(32 * (Warps + 1), (warp_run<T, Warps, Rows>::blocks_per_sm))
    scan_tile(ib::workspace_ref ws, ib::prefix<T, ib::message_only> prefix, const T* in, T* out, std::size_t size) {
  using run_type = warp_run<T, Warps, Rows>;
  auto block = ib::enter(ws);
  run_type run{block, size};

  // Later tiles wait for the total, so it comes first.
  T total = 0;
  if (run.is_scout()) {
    if constexpr (!run_type::in_registers) prefetch_later_tile<Warps * run_type::items>(block, in, size);
  } else {
    run.load(in, [&](int /*r*/, const chunk<T>& row, int /*present*/) {
      for (const T item : row.items) total += item;
    });
  }

  const auto before = sum_before_warp<Warps>(block, prefix, sum_of_lanes(total), [&] {
    T earlier_rows = 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      chunk<T> row = run[r];
      T mine = 0;
      for (T& item : row.items) item = mine += item;
      const T so_far = sum_through_lane(mine);
      for (T& item : row.items) item += earlier_rows + so_far - mine;
      earlier_rows += __shfl_sync(~0U, so_far, 31);
      run[r] = row;
    }
  });
  if (!before || run.is_scout()) return;

  if (run.is_whole_in(out)) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      chunk<T> row = run[r];
      for (T& item : row.items) item += before.value;
      (reinterpret_cast<chunk<T>*>(out + run.start) + run.lane)[32 * r] = row;
    }
  } else {
#pragma unroll
    for (int r = 0; run_type::in_registers && r < Rows; ++r) run.staged_row(r) = run[r];
    __syncwarp();
    for (int i = run.lane; i < run.present; i += 32) out[run.start + i] = before.value + run.staged[i];
  }
}

/// Sums arrays of `size` unsigned integers, which wrap. The arrays may be the same, and are best aligned to 16 bytes.
template <class T, int Warps = 8, int Rows = 16>
class scanner {
  static_assert(std::is_unsigned_v<T>);

 public:
  scanner(std::size_t size, cudaStream_t stream) : size_(size), tiles_(size, stream) {}

  void operator()(const T* in, T* out, cudaStream_t stream) const {
    ib::launch(tiles_.halved ? scan_tile<T, Warps, Rows / 2> : scan_tile<T, Warps, Rows>, tiles_.config, stream,
               tiles_.ws.ref(), tiles_.prefix, in, out, size_);
  }

  void check(cudaStream_t stream) const { tiles_.ws.check(stream); }

 private:
  std::size_t size_;
  tiling<ib::prefix<T, ib::message_only>, T, Warps, Rows> tiles_;
};

}  // namespace example
