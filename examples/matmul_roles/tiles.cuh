// What the three products have in common: slabs of A and B in shared memory, and 8 x 8 results for each thread.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

constexpr int side = 128;  // of a tile of C
constexpr int depth = 16;  // of a slab
constexpr int tile_threads = 256;

/// C = A B, all square. A is stored by columns, and B and C by rows, so both slabs are rows of memory.
struct product {
  const float* a;
  const float* b;
  float* c;
  int size;
};

struct slab {
  float4 values[depth][side / 4];
};

/// One thread's share of a slab, on its way from global to shared memory.
template <int Threads>
struct slab_share {
  static constexpr int count = depth * side / 4 / Threads;

  __device__ void load(const float* matrix, int size, int k, int start, int thread) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int at = i * Threads + thread;
      values[i] = *reinterpret_cast<const float4*>(matrix + (k + at / (side / 4)) * size + start + at % (side / 4) * 4);
    }
  }

  __device__ void store(slab& to, int thread) const {
#pragma unroll
    for (int i = 0; i < count; ++i) to.values[(i * Threads + thread) / (side / 4)][thread % (side / 4)] = values[i];
  }

  float4 values[count];
};

/// Two runs of four rows, half a tile apart, by two such runs of columns.
class accumulator {
 public:
  /// A warp takes 4 by 8 neighbours, so that it reads few different words.
  __device__ explicit accumulator(int thread)
      : row_(thread / 64 * 4 + thread % 32 / 8), column_(thread / 32 % 2 * 8 + thread % 8) {}

  __device__ void add(const slab& a, const slab& b) {
#pragma unroll
    for (int k = 0; k < depth; ++k) {
      const eight left = gather(a, k, row_);
      const eight right = gather(b, k, column_);
#pragma unroll
      for (int i = 0; i < 64; ++i) sums_[i / 8][i % 8] = fmaf(left.v[i / 8], right.v[i % 8], sums_[i / 8][i % 8]);
    }
  }

  __device__ void store(const product& job, int top, int left) const {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float* four = &sums_[i / 2][i % 2 * 4];
      float* to = job.c + (top + i / 8 * (side / 2) + row_ * 4 + i / 2 % 4) * job.size + left + i % 2 * (side / 2) +
                  column_ * 4;
      *reinterpret_cast<float4*>(to) = {four[0], four[1], four[2], four[3]};
    }
  }

 private:
  struct eight {
    float v[8];
  };

  static __device__ eight gather(const slab& from, int k, int run) {
    const float4 low = from.values[k][run];
    const float4 high = from.values[k][run + side / 8];
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
  }

  int row_, column_;
  float sums_[8][8] = {};
};

}  // namespace example
