// Integer types, macros and small helpers for host code, device code and the simulator alike.
//
// This header needs no CUDA header, so that a plain C++ compiler can build the planner.
#pragma once

#include <interblock/platform/version.hpp>

#if defined(__CUDACC_RTC__)
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/type_traits>
#define INTERBLOCK_MEMCPY memcpy
#define INTERBLOCK_MEMSET memset
#else
#include <cstddef>
#include <cstdint>
#include <type_traits>
#define INTERBLOCK_MEMCPY __builtin_memcpy
#define INTERBLOCK_MEMSET __builtin_memset
#endif

#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim/cuda.hpp>
#endif

#if defined(__CUDACC__)
#define INTERBLOCK_DEVICE __device__ __forceinline__
#define INTERBLOCK_HOST_DEVICE __host__ __device__ __forceinline__
#else
// Forced inlining would double the time that the simulator's programs take to compile.
#define INTERBLOCK_DEVICE inline
#define INTERBLOCK_HOST_DEVICE inline
#endif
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

/// A *fast path* handles a common case of a protocol in fewer instructions, and falls back on the general code.
/// Defining INTERBLOCK_NO_FAST_PATHS leaves them all out, to test the general code and to measure what they gain.
#if defined(INTERBLOCK_NO_FAST_PATHS)
inline constexpr bool fast_paths = false;
#else
inline constexpr bool fast_paths = true;
#endif

/// Whether the code that is being compiled has clusters, and programmatic dependent launch.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
inline constexpr bool since_sm_90 = true;
#else
inline constexpr bool since_sm_90 = false;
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

/// The threads with which an atomic access or a fence synchronises, as `cuda::thread_scope` in libcu++.
enum class scope : u8 { block, cluster, device, system };

inline constexpr u32 warp_threads = 32;

/// The mask for all of a warp's collectives, since a mask that is not a constant makes each about a hundred cycles
/// slower. It is right for a block's short last warp too, whose missing lanes count as exited.
inline constexpr u32 all_lanes = ~0U;

inline constexpr usize cache_line = 128;
inline constexpr u64 max_blocks = 0x7FFF'FFFF;
inline constexpr u32 most_blocks_in_cluster = 16;

/// Stands for "none" where a rank, a task or another index is expected.
inline constexpr u32 nobody = ~u32{0};

template <class Integer>
INTERBLOCK_HOST_DEVICE constexpr Integer divide_up(Integer value, Integer step) {
  return (value + step - 1) / step;
}

template <class Integer>
INTERBLOCK_HOST_DEVICE constexpr Integer round_up(Integer value, Integer step) {
  return divide_up(value, step) * step;
}

/// Mixes `value` into a hash.
INTERBLOCK_HOST_DEVICE constexpr u64 hash_step(u64 state, u64 value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15ULL;
  return state ^ (state >> 29);
}

INTERBLOCK_HOST_DEVICE constexpr u64 hash_text(u64 state, const char* text) {
  for (; text != nullptr && *text != 0; ++text) state = hash_step(state, static_cast<u8>(*text));
  return state;
}

/// Dynamic shared memory is aligned to 16 bytes. A type with a stricter alignment needs this many more bytes there.
INTERBLOCK_HOST_DEVICE constexpr usize alignment_slack(usize alignment) {
  return alignment > sizeof(u128) ? alignment : 0;
}

/// Uses that slack: rounds an address that is a multiple of 16 up to `Alignment`.
template <usize Alignment>
INTERBLOCK_HOST_DEVICE u8* aligned_up(u8* start) {
  return Alignment > sizeof(u128) ? start + (0 - reinterpret_cast<usize>(start)) % Alignment : start;
}

/// Tells the compiler that `address` is a multiple of `Alignment`. nvcc fails on the built-in unless given a `void*`.
template <usize Alignment = sizeof(u128)>
INTERBLOCK_HOST_DEVICE void* assume_aligned(const void* address) {
  return __builtin_assume_aligned(address, Alignment);
}

}  // namespace interblock::detail
