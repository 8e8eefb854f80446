// A warp's product of fragments with a vector. All of a model's arithmetic stands on it.
#pragma once

#include "lanes.cuh"

namespace decode {

inline constexpr int quad = 4;   // neighbouring lanes, which have the same two rows of a fragment
inline constexpr int group = 4;  // neighbouring fragments of a band

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800

/// Adds a fragment times 16 by 8 elements to 16 by 8 `sums`. Each quad gives a column of those elements, and each lane
/// `four` of it. Lane n of a quad has the sums of the quad's rows in the columns 2 n and 2 n + 1.
__device__ inline void multiply_add(float4& sums, uint4 chunk, uint2 four) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(chunk.x), "r"(chunk.y), "r"(chunk.z), "r"(chunk.w), "r"(four.x), "r"(four.y));
}

/// The sums of a quad's two rows, in one fragment times a vector of which the lane has `four`.
__device__ inline float2 product(uint4 chunk, uint2 four) {
  float4 sums{};
  return multiply_add(sums, chunk, four), float2{sums.x, sums.z};
}

/// The same sums over groups of fragments. The vector's elements for fragment n of a group go into
/// column n, so that one load fetches them all.
class group_sum {
 public:
  /// Where a thread finds its elements of a `vector`.
  static __device__ const uint2* start(const bfloat16* vector, int thread) {
    return reinterpret_cast<const uint2*>(vector) + (thread & (group * quad - 1));
  }

  __device__ void add(const uint4* chunks, const uint2* fours) {
    const uint2 four = *fours;
#pragma unroll
    for (int n = 0; n < group; ++n) multiply_add(sums_[n], chunks[n], four);
  }

  [[nodiscard]] __device__ float2 total(int thread) const {
    const float2 half = (thread & 1) == 0 ? float2{sums_[0].x + sums_[1].y, sums_[0].z + sums_[1].w}
                                          : float2{sums_[2].x + sums_[3].y, sums_[2].z + sums_[3].w};
    return {sum_of_lanes<2>(half.x), sum_of_lanes<2>(half.y)};
  }

 private:
  float4 sums_[group] = {};
};

#else  // The same with no tensor cores, as on the simulator.

__device__ inline float2 lane_product(uint4 chunk, uint2 four) {
  return {dot(chunk.x, four.x) + dot(chunk.z, four.y), dot(chunk.y, four.x) + dot(chunk.w, four.y)};
}

__device__ inline float2 product(uint4 chunk, uint2 four) {
  const float2 part = lane_product(chunk, four);
  return {sum_of_lanes<quad>(part.x), sum_of_lanes<quad>(part.y)};
}

class group_sum {
 public:
  static __device__ const uint2* start(const bfloat16* vector, int thread) {
    return reinterpret_cast<const uint2*>(vector) + thread % quad;
  }

  __device__ void add(const uint4* chunks, const uint2* fours) {
    for (int n = 0; n < group; ++n) sum_ = plus(sum_, lane_product(chunks[n], fours[n * quad]));
  }

  [[nodiscard]] __device__ float2 total(int /*thread*/) const {
    return {sum_of_lanes<quad>(sum_.x), sum_of_lanes<quad>(sum_.y)};
  }

 private:
  float2 sum_{};
};

#endif

}  // namespace decode
