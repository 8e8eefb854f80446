// Small arithmetic for the tasks: across the lanes of a warp or the warps of a block, and on pairs of bfloat16.
#pragma once

#include <interblock/interblock.cuh>

#include "layout.hpp"

namespace decode {

namespace ib = interblock;

/// Keeps nvcc from putting off the work on a pointer or a number until after the wait.
template <class T>
__device__ T made_now(T value) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::is_pointer_v<T>) {
    asm volatile("" : "+l"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
#endif
  return value;
}

__device__ inline int warp_of(int thread) { return thread >> 5; }

/// Combines the values of each `Width` neighbouring lanes.
template <int Width = lanes, class T, class Combine>
__device__ T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int step = Width / 2; step != 0; step /= 2) value = combine(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

template <int Width = lanes>
__device__ float sum_of_lanes(float value) {
  return across_lanes<Width>(value, [](float a, float b) { return a + b; });
}

template <int Width = lanes>
__device__ float most_of_lanes(float value) {
  return across_lanes<Width>(value, [](float a, float b) { return fmaxf(a, b); });
}

struct alignas(16) per_warp {
  float of[warps];
};

template <class Combine>
__device__ float across_warps(per_warp all, Combine combine) {
  const auto two = [&](int warp) { return combine(all.of[warp], all.of[warp + 1]); };
  return combine(combine(two(0), two(2)), combine(two(4), two(6)));
}

__device__ inline float2 plus(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }

/// 2 to the power of `x`, in one instruction.
__device__ inline float power_of_two(float x) {
#if defined(__CUDA_ARCH__)
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return exp2f(x);
#endif
}

/// Rounds two numbers to a pair of bfloat16.
__device__ inline unsigned paired(float first, float second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned pair = 0;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
#else
  return unsigned{narrowed(second)} << 16 | narrowed(first);
#endif
}

__device__ inline float2 unpaired(unsigned pair) {
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000)};
}

__device__ inline float dot(unsigned a, unsigned b) {
  return unpaired(a).x * unpaired(b).x + unpaired(a).y * unpaired(b).y;
}

/// The elements 2 i and 2 i + 1 of a `vector`.
__device__ inline unsigned& pair_at(bfloat16* vector, int i) { return reinterpret_cast<unsigned*>(vector)[i]; }
__device__ inline unsigned pair_at(const bfloat16* vector, int i) {
  return reinterpret_cast<const unsigned*>(vector)[i];
}

}  // namespace decode
