// A block's product of a few rows of a matrix with a vector. All of a model's arithmetic stands on it.
#pragma once

#include <interblock/interblock.cuh>

#include "layout.hpp"

namespace decode {

namespace ib = interblock;

inline constexpr int lanes = 32;
inline constexpr int threads = workers + lanes;  // the last warp does a task's small jobs

template <class T, class Combine>
__device__ T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int step = lanes / 2; step != 0; step /= 2) value = combine(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

__device__ inline float sum_of_lanes(float value) {
  return across_lanes(value, [](float a, float b) { return a + b; });
}

__device__ inline float most_of_lanes(float value) {
  return across_lanes(value, [](float a, float b) { return fmaxf(a, b); });
}

/// Memory whose loads leave L2 to others.
struct read_once {
  const uint4* start;

  __device__ uint4 operator[](unsigned at) const { return __ldcs(start + at); }
};

/// A worker has one row, and shares its chunks with the other workers of that row. It holds `Batches` times `Batch` of
/// them in registers, and loads the first when it is made. So that can happen before the vector has come.
template <class Memory, int Batch, int Batches = 1>
class product {
 public:
  /// The rows lie from chunk `first` of the `memory` on, as layout.hpp says.
  __device__ product(const Memory& memory, unsigned first, int row_bits, int chunks)
      : memory_(memory), stride_(workers >> row_bits), left_(chunks) {
    int thread = static_cast<int>(threadIdx.x);
    asm volatile("" : "+r"(thread));  // or nvcc would keep the offsets for every kind of task in registers
    own_ = thread >> row_bits;
    at_ = first + thread;
    if (thread < workers) load();
  }

  /// The worker's part of its row's sum.
  __device__ float times(const float* vector) {
    float sums[Batch] = {};
    for (const auto* x = reinterpret_cast<const float4*>(vector);; x += 2 * held * stride_, load()) {
#pragma unroll
      for (int i = 0; i < held; ++i) {
        if (is_done_at(i)) break;
        const float4* eight = x + 2 * min(own_ + i * stride_, left_ - 1);
        sums[i % Batch] = add(add(sums[i % Batch], held_[i].x, held_[i].y, eight[0]), held_[i].z, held_[i].w, eight[1]);
      }
      left_ -= held * stride_;
      if (left_ <= 0) break;
    }
    for (int i = 1; i < Batch; ++i) sums[0] += sums[i];
    return sums[0];
  }

 private:
  static constexpr int held = Batch * Batches;

  /// Within a batch there is no branch, so its loads overlap. A chunk past the row's end is zero.
  [[nodiscard]] __device__ bool is_done_at(int i) const { return i != 0 && i % Batch == 0 && i * stride_ >= left_; }

  __device__ void load() {
#pragma unroll
    for (int i = 0; i < held; ++i) {
      if (is_done_at(i)) break;
      held_[i] = own_ + i * stride_ < left_ ? memory_[at_ + i * workers] : uint4{};
    }
    at_ += held * workers;
  }

  static __device__ float add(float sum, unsigned a, unsigned b, float4 x) {
    const auto low = [](unsigned pair) { return __uint_as_float(pair << 16); };
    const auto high = [](unsigned pair) { return __uint_as_float(pair & 0xFFFF0000); };
    return sum + low(a) * x.x + high(a) * x.y + low(b) * x.z + high(b) * x.w;
  }

  Memory memory_;
  int stride_;   // from one of the worker's chunks to its next, in a row
  int left_;     // the chunks of a row that have not been multiplied
  int own_;      // the worker's first among those that are left
  unsigned at_;  // the next to load
  uint4 held_[held] = {};
};

/// Adds up the workers' parts of each row, in shared memory. A barrier lies between `put` and `pair`.
class alignas(16) row_sums {
 public:
  __device__ void put(float part, int row_bits) {
    const unsigned rows = 1U << row_bits;
    if (rows < lanes) {  // then it is 8 or 16
      part += __shfl_xor_sync(~0U, part, 16);
      const float more = __shfl_xor_sync(~0U, part, 8);
      part += rows == 8 ? more : 0;
    }
    if (threadIdx.x % lanes < rows)
      parts_[rows < lanes ? threadIdx.x / lanes * rows + threadIdx.x % lanes : threadIdx.x] = part;
  }

  /// The sums of the rows 2 i and 2 i + 1.
  [[nodiscard]] __device__ float2 pair(int i, int row_bits) const {
    float2 sum{};
#pragma unroll
    for (int part = 0; part < workers / lanes; ++part) {
      if (part << row_bits >= workers) continue;
      const float2 more = reinterpret_cast<const float2*>(parts_ + (part << row_bits))[i];
      sum = {sum.x + more.x, sum.y + more.y};
    }
    return sum;
  }

 private:
  float parts_[workers];
};

}  // namespace decode
