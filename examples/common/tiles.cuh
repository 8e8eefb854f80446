// What scan and compact share: a block works on a tile of an array, and each of its warps on a run within the tile.
// One further warp, the scout, looks back at the earlier tiles meanwhile.
#pragma once

#include <algorithm>
#include <cstdint>

#include <interblock/interblock.cuh>

#include "read_ahead.cuh"
#include "runtime.hpp"

namespace example {

namespace ib = interblock;

struct plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

/// After a shuffle the compiler knows that a branch on this keeps a warp together, and lets its shuffles overlap.
__device__ inline int warp_in_block() { return __shfl_sync(~0U, static_cast<int>(threadIdx.x / 32), 0); }

/// The sum of `value` over the lanes up to the caller's.
template <class T>
__device__ T sum_through_lane(T value) {
#pragma unroll
  for (unsigned step = 1; step < 32; step *= 2) {
    const T earlier = __shfl_up_sync(~0U, value, step);
    if (threadIdx.x % 32 >= step) value += earlier;
  }
  return value;
}

template <class T>
__device__ T sum_of_lanes(T value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) <= 4) return __reduce_add_sync(~0U, unsigned{value});
#endif
  return __shfl_sync(~0U, sum_through_lane(value), 31);
}

/// What a thread loads at once: 16 bytes, if elements fill them.
template <class T>
struct alignas(16 % sizeof(T) == 0 ? 16 : alignof(T)) chunk {
  static constexpr int size = 16 % sizeof(T) == 0 ? 16 / sizeof(T) : 1;
  T items[size];
};

/// A warp's run of an array: `Rows` rows of 32 chunks. A short run stays in registers. But the more bytes an SM holds
/// while its blocks wait for earlier tiles, the closer a pass comes to a copy, so a long one lies in shared memory.
template <class T, int Warps, int Rows>
struct warp_run {
  static constexpr int row_items = 32 * chunk<T>::size;
  static constexpr int items = Rows * row_items;
  static constexpr bool in_registers = Rows * sizeof(chunk<T>) <= 128;
  /// For the launch bounds: registers must not hold fewer blocks of long runs on an SM than shared memory does.
  static constexpr int blocks_per_sm = std::max((in_registers ? 20 : 32) / (Warps + 1), 1);

  __device__ warp_run(const ib::block_group& block, std::size_t size)
      : lane(threadIdx.x % 32),
        warp(warp_in_block()),
        start((std::size_t{Warps} * block.rank() + warp) * items),
        present(static_cast<int>(start >= size          ? 0
                                 : size - start < items ? size - start
                                                        : items)),
        staged(ib::dynamic_shared<T>() + warp * items) {}

  [[nodiscard]] __device__ bool is_scout() const { return warp == Warps; }

  /// Whether the run's part of `array` can be moved chunk by chunk.
  [[nodiscard]] __device__ bool is_whole_in(const T* array) const {
    return present == items && reinterpret_cast<std::uintptr_t>(array) % alignof(chunk<T>) == 0;
  }

  /// The lane's chunk of a row.
  [[nodiscard]] __device__ chunk<T>& operator[](int row) { return in_registers ? held[row] : staged_row(row); }
  [[nodiscard]] __device__ chunk<T>& staged_row(int row) const {
    return reinterpret_cast<chunk<T>*>(staged)[32 * row + lane];
  }

  /// Reads the run, filled up with `T{}`, and calls `visit(row, the lane's chunk, how many of its items are present)`.
  template <class Visit>
  __device__ void load(const T* array, Visit visit) {
    if (is_whole_in(array)) return load_chunks(reinterpret_cast<const chunk<T>*>(array + start) + lane, visit);
#pragma unroll 8
    for (int i = lane; i < items; i += 32) staged[i] = i < present ? array[start + i] : T{};
    __syncwarp();
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if constexpr (in_registers) held[r] = staged_row(r);
      visit(r, chunk<T>{(*this)[r]}, present - r * row_items - lane * chunk<T>::size);
    }
  }

  /// All rows are on their way before the first is visited.
  template <class Visit>
  __device__ void load_chunks(const chunk<T>* from, Visit visit) {
    constexpr int batch = 4;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if constexpr (in_registers) {
        held[r] = from[32 * r];
      } else {
        start_copy(&staged_row(r), from + 32 * r);
        if (r % batch == batch - 1 || r == Rows - 1) end_batch();
      }
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (!in_registers && r % batch == 0) finish_batches_but((Rows - 1 - r) / batch);
      visit(r, chunk<T>{(*this)[r]}, chunk<T>::size);
    }
  }

  int lane;
  int warp;
  std::size_t start;
  int present;
  T* staged;  // the run's room in dynamic shared memory
  chunk<T> held[in_registers ? Rows : 1];
};

/// The sum of `warp_total` over all earlier warps of the whole grid, in the order of the blocks' ranks. While the scout
/// waits for it, the other warps call `meanwhile`. If the wait gives up, the whole block gets false.
template <int Warps, class Total, class Sum, class Ordering, class Work>
__device__ ib::outcome<Sum> sum_before_warp(const ib::block_group& block, const ib::prefix<Sum, Ordering>& prefix,
                                            Total warp_total, Work meanwhile) {
  __shared__ Total totals[Warps + 1];
  __shared__ Sum earlier_tiles;
  const int warp = warp_in_block();
  const int lane = threadIdx.x % 32;
  if (lane == 0) totals[warp] = warp_total;
  block.sync();
  const Total earlier_warps = sum_of_lanes(lane < warp ? totals[lane] : Total{0});
  bool failed = false;
  if (warp == Warps) {
    const ib::outcome<Sum> found = prefix.exclusive(block.warp(), block.rank(), earlier_warps, 0, plus{});
    if (lane == 0) earlier_tiles = found.value;
    failed = !found;
  } else {
    meanwhile();
  }
  failed = block.any(failed);
  return {static_cast<Sum>(earlier_tiles + earlier_warps), !failed};
}

/// Cuts an array into tiles of `Rows` rows for each warp, or of half as many. Its workspace has a prefix of one element
/// for each tile and needs no clearing, so a pass is a single launch.
template <class Prefix, class T, int Warps, int Rows>
struct tiling {
  static_assert(Warps > 0 && Warps < 32, "a block has 32 warps at most, and one of them is the scout");
  static_assert(Rows > 0 && Rows % 2 == 0, "Rows must be even and not 0; give it for elements of more than 128 bytes");
  static constexpr std::size_t full_tile = std::size_t{Warps} * warp_run<T, Warps, Rows>::items;

  /// Half tiles are done sooner while each has an SM to itself. An SM must also hold several, or it idles as they wait.
  tiling(std::size_t size, cudaStream_t stream)
      : halved(size <= sm_count() * full_tile / 2 || most_shared_bytes() < 2 * full_tile * sizeof(T)),
        tile(halved ? full_tile / 2 : full_tile),
        prefix(layout.add<Prefix>(size == 0 ? 1 : (size - 1) / tile + 1, "tiles")),
        ws(layout, stream),
        config{prefix.size(), 32 * (Warps + 1), tile * sizeof(T)} {
    // Unless two passes fit at once, the blocks of one that starts early crowd onto the SMs that the last leaves first.
    const std::size_t room =
        sm_count() * (halved ? warp_run<T, Warps, Rows / 2>::blocks_per_sm : warp_run<T, Warps, Rows>::blocks_per_sm);
    if (2 * prefix.size() <= room) config.overlaps = ib::overlap::previous_kernel;
  }

  bool halved;
  std::size_t tile;
  ib::layout layout;
  Prefix prefix;
  ib::workspace ws;
  ib::launch_config config;
};

}  // namespace example
