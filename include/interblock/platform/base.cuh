// The vocabulary that both sides of the seam share.
#pragma once

#include <interblock/platform/version.hpp>

#if defined(__CUDACC_RTC__)
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/type_traits>
#else
#include <cstddef>
#include <cstdint>
#include <type_traits>
#endif

#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim/cuda.hpp>
#elif !defined(__CUDACC__)
#include <cuda_runtime_api.h>  // lets a host compiler build graphs and plans
#endif

#if defined(INTERBLOCK_SIMULATOR)
#define INTERBLOCK_INLINE inline  // forcing it would double the time to compile
#else
#define INTERBLOCK_INLINE __forceinline__
#endif
#if defined(__CUDACC_RTC__)
#define INTERBLOCK_MEMCPY memcpy
#define INTERBLOCK_MEMSET memset
#else
#define INTERBLOCK_MEMCPY __builtin_memcpy
#define INTERBLOCK_MEMSET __builtin_memset
#endif
#define INTERBLOCK_DEVICE __device__ INTERBLOCK_INLINE
#define INTERBLOCK_HOST_DEVICE __host__ __device__ INTERBLOCK_INLINE
// For a device function that returns `auto`. nvcc 12 hands the host compiler an empty body, which then warns of `void`.
#if defined(__NVCC__) && !defined(__CUDA_ARCH__)
#define INTERBLOCK_NODISCARD
#else
#define INTERBLOCK_NODISCARD [[nodiscard]]
#endif
#define INTERBLOCK_LIKELY(condition) (__builtin_expect(static_cast<long>(condition), 1) != 0)
#define INTERBLOCK_UNLIKELY(condition) (__builtin_expect(static_cast<long>(condition), 0) != 0)

namespace interblock::detail {

// NVRTC has only libcu++, whose traits would add two seconds to any other compile.
#if defined(__CUDACC_RTC__)
namespace standard = ::cuda::std;
#else
namespace standard = ::std;
#endif

using u8 = standard::uint8_t;
using u16 = standard::uint16_t;
using u32 = standard::uint32_t;
using u64 = standard::uint64_t;
using usize = standard::size_t;

/// The widest value that is loaded or stored atomically.
struct alignas(16) u128 {
  u64 low;
  u64 high;
};

inline constexpr u32 warp_threads = 32;
inline constexpr usize cache_line = 128;
inline constexpr u64 max_blocks = 0x7FFF'FFFF;
inline constexpr u32 most_blocks_in_cluster = 16;

template <class Integer>
INTERBLOCK_HOST_DEVICE constexpr Integer divide_up(Integer value, Integer step) {
  return (value + step - 1) / step;
}

template <class Integer>
INTERBLOCK_HOST_DEVICE constexpr Integer round_up(Integer value, Integer step) {
  return divide_up(value, step) * step;
}

/// Dynamic shared memory is aligned to 16 bytes. What to ask for beyond its size, to place something stricter there.
INTERBLOCK_HOST_DEVICE constexpr usize alignment_slack(usize alignment) {
  return alignment > sizeof(u128) ? alignment : 0;
}

template <usize Alignment>
INTERBLOCK_HOST_DEVICE u8* aligned_up(u8* start) {
  return Alignment > sizeof(u128) ? start + (0 - reinterpret_cast<usize>(start)) % Alignment : start;
}

/// Tells the compiler that `address` is a multiple of 16. nvcc fails on the built-in unless it is given a `void*`.
INTERBLOCK_HOST_DEVICE void* wide_aligned(const void* address) {
  return __builtin_assume_aligned(address, sizeof(u128));
}

}  // namespace interblock::detail
