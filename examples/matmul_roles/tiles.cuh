// What both products have in common: slabs of A and B in shared memory, and the results of each thread.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

constexpr int side = 128;  // of a tile of C

/// C = A B, all square. A is stored by columns, and B and C by rows, so both slabs are rows of memory.
struct product {
  const float* a;
  const float* b;
  float* c;
  int size;
};

template <int Depth>
struct slabs {
  static constexpr int depth = Depth;

  float4 a[Depth][side / 4];
  float4 b[Depth][side / 4];
};

/// A thread has so many `Runs` of four rows by two runs of four columns. A warp's threads lie 4 by 8, so that it reads
/// few different words.
template <int Runs>
class accumulator {
 public:
  static constexpr int threads = side * side / (32 * Runs);  // for a tile

  __device__ explicit accumulator(int thread)
      : row_(thread / 64 * 4 * Runs + thread % 32 / 8), column_(thread / 32 % 2 * 16 + thread % 8) {}

  template <int Depth>
  __device__ void add(const slabs<Depth>& from) {
    constexpr int unrolled = 32 / Runs;  // a longer loop would outgrow the instruction cache
#pragma unroll 1
    for (int first = 0; first < Depth; first += unrolled) {
#pragma unroll
      for (int k = 0; k < unrolled; ++k) add(from.a[first + k], from.b[first + k]);
    }
  }

  /// Word by word. Wider stores would tie the sums to neighbouring registers, whose banks then clash in `add`.
  __device__ void store(const product& job, int top, int left) const {
#pragma unroll
    for (int n = 0; n < 32 * Runs; ++n) {
      const int i = n / 8;
      const int j = n % 8;
      job.c[(top + (row_ + i / 4 * 4) * 4 + i % 4) * job.size + left + (column_ + j / 4 * 8) * 4 + j % 4] = sums_[i][j];
    }
  }

 private:
  static __device__ void unpack(float4 four, float* to) {
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
  }

  __device__ void add(const float4* a, const float4* b) {
    float left[4 * Runs];
    float right[8];
#pragma unroll
    for (int i = 0; i < Runs; ++i) unpack(a[row_ + 4 * i], left + 4 * i);
#pragma unroll
    for (int j = 0; j < 2; ++j) unpack(b[column_ + 8 * j], right + 4 * j);
#pragma unroll
    for (int n = 0; n < 32 * Runs; ++n) {
      const int i = n / 8;
      const int j = i % 2 == 0 ? n % 8 : 7 - n % 8;  // to and fro, so that neighbours always share an operand
      sums_[i][j] = fmaf(left[i], right[j], sums_[i][j]);
    }
  }

  int row_, column_;  // in runs of four
  float sums_[4 * Runs][8] = {};
};

}  // namespace example
