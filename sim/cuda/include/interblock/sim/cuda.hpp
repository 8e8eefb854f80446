// CUDA's keywords, built-in variables and intrinsics for a host compiler. docs/simulator.md lists what is covered.
#pragma once

#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <type_traits>

#include <interblock/sim/operations.hpp>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are CUDA's names

// All fibers run on one thread of the host, and the simulator swaps its thread-local storage at each change of block.
#undef __shared__
#define __shared__ static thread_local
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__

extern const uint3& threadIdx;
extern const uint3& blockIdx;
extern const dim3& blockDim;
extern const dim3& gridDim;
inline constexpr int warpSize = 32;

namespace interblock::sim::detail {

cudaError_t enqueue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body);

/// A finding should name a line that the reader can change, not a line of a header that only wraps an instruction.
/// After this call, an access in a file whose path contains `part` is reported at the line of its caller. Returns true,
/// so that a header can make the call in the initialiser of a variable.
bool hide_source_path(const char* part);

template <class To, class From>
To recast(const From& from) {
  To to{};
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T>
using same = std::enable_if_t<true, T>;  // keeps an operand out of type deduction, as CUDA's overloads do

/// How a relaxed read-modify-write is made. `atomic_access` and `modification` describe the fields.
struct modify_options {
  scope reach;
  modification::form kind = modification::form::fetch;
  bool from_library = false;
};

/// A relaxed read-modify-write of a `T`, which returns the old value. `Operation::apply(old, operand)` gives the new
/// value. The engine takes its own return address for the place of the access, so this function is always inlined.
template <class Operation, class T>
[[gnu::always_inline]] inline T modify_as(const T* address, T operand, modify_options how, T expected = {}) {
  const auto apply = [](std::uint64_t old, std::uint64_t with) {
    return recast<std::uint64_t>(static_cast<T>(Operation::apply(recast<T>(old), recast<T>(with))));
  };
  return recast<T>(modify({address, sizeof(T), order::relaxed, how.reach, nullptr, how.from_library},
                          {apply, recast<std::uint64_t>(operand), how.kind, recast<std::uint64_t>(expected)}));
}

/// Signed integers wrap, as they do in the hardware.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <class T>
T shuffle(unsigned mask, T value, int source) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t), "a shuffle moves at most 8 bytes");
  const warp_values& all = meet_warp(mask, recast<std::uint64_t>(value), false);
  return (all.lanes >> source & 1) != 0 ? recast<T>(all.of_lane[source]) : value;
}

template <class T, class Combine>
T reduce_lanes(unsigned mask, T value, Combine combine) {
  const warp_values& all = meet_warp(mask, recast<std::uint64_t>(value), false);
  for (unsigned other = 0; other < 32; ++other) {
    if ((all.lanes >> other & 1) != 0 && other != lane()) value = combine(value, recast<T>(all.of_lane[other]));
  }
  return value;
}

}  // namespace interblock::sim::detail

#define INTERBLOCK_SIM_DETAIL ::interblock::sim::detail
#define INTERBLOCK_SIM_SCOPED(name, operation, reach)                                                                 \
  template <class T>                                                                                                  \
  [[gnu::always_inline]] inline T name(T* address, INTERBLOCK_SIM_DETAIL::same<T> operand) {                          \
    return INTERBLOCK_SIM_DETAIL::modify_as<INTERBLOCK_SIM_DETAIL::operation>(address, operand,                       \
                                                                              {INTERBLOCK_SIM_DETAIL::scope::reach}); \
  }
#define INTERBLOCK_SIM_ATOMIC(name, operation, result)     \
  namespace interblock::sim::detail {                      \
  struct operation {                                       \
    template <class T>                                     \
    static auto apply([[maybe_unused]] T old, T operand) { \
      return result;                                       \
    }                                                      \
  };                                                       \
  }                                                        \
  INTERBLOCK_SIM_SCOPED(name, operation, device)           \
  INTERBLOCK_SIM_SCOPED(name##_block, operation, block)    \
  INTERBLOCK_SIM_SCOPED(name##_system, operation, system)
#define INTERBLOCK_SIM_CAS(name, reach)                                                                          \
  template <class T>                                                                                             \
  [[gnu::always_inline]] inline T name(T* address, INTERBLOCK_SIM_DETAIL::same<T> expected,                      \
                                       INTERBLOCK_SIM_DETAIL::same<T> desired) {                                 \
    namespace sim = INTERBLOCK_SIM_DETAIL;                                                                       \
    return sim::modify_as<sim::replace>(address, desired, {sim::scope::reach, sim::modification::form::compare}, \
                                        expected);                                                               \
  }

INTERBLOCK_SIM_ATOMIC(atomicAdd, add, wrapping(old) + wrapping(operand))
INTERBLOCK_SIM_ATOMIC(atomicSub, subtract, wrapping(old) - wrapping(operand))
INTERBLOCK_SIM_ATOMIC(atomicExch, replace, operand)
INTERBLOCK_SIM_ATOMIC(atomicMin, minimum, (operand < old ? operand : old))
INTERBLOCK_SIM_ATOMIC(atomicMax, maximum, (old < operand ? operand : old))
INTERBLOCK_SIM_ATOMIC(atomicInc, increment, (old >= operand ? 0 : old + 1))
INTERBLOCK_SIM_ATOMIC(atomicDec, decrement, (old == 0 || old > operand ? operand : old - 1))
INTERBLOCK_SIM_ATOMIC(atomicAnd, conjoin, (old & operand))
INTERBLOCK_SIM_ATOMIC(atomicOr, disjoin, (old | operand))
INTERBLOCK_SIM_ATOMIC(atomicXor, toggle, (old ^ operand))
INTERBLOCK_SIM_CAS(atomicCAS, device)
INTERBLOCK_SIM_CAS(atomicCAS_block, block)
INTERBLOCK_SIM_CAS(atomicCAS_system, system)

#undef INTERBLOCK_SIM_CAS
#undef INTERBLOCK_SIM_ATOMIC
#undef INTERBLOCK_SIM_SCOPED
#undef INTERBLOCK_SIM_DETAIL

namespace interblock::sim::detail::intrinsics {

inline void __threadfence_block() { fence(order::seq_cst, scope::block); }
inline void __threadfence() { fence(order::seq_cst, scope::device); }
inline void __threadfence_system() { fence(order::seq_cst, scope::system); }

inline void __syncthreads() { barrier(0, 0, false); }
inline int __syncthreads_count(int vote) { return barrier(0, 0, vote != 0).yes; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0 ? 1 : 0; }
inline int __syncthreads_and(int vote) {
  const votes counted = barrier(0, 0, vote != 0);
  return counted.yes == counted.all ? 1 : 0;
}

inline void __syncwarp(unsigned mask = ~0U) { meet_warp(mask, 0, true); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return reduce_lanes(mask, vote != 0 ? 1U << lane() : 0U, std::bit_or<>{});
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0 ? 1 : 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0 ? 1 : 0) == 0 ? 1 : 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return shuffle(mask, value, (static_cast<int>(lane()) & -width) + (source & (width - 1)));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
  const unsigned me = lane();
  return shuffle(mask, value, static_cast<int>(me % width >= distance ? me - distance : me));
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
  const unsigned me = lane();
  return shuffle(mask, value,
                 static_cast<int>(me % width + distance < static_cast<unsigned>(width) ? me + distance : me));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  const int me = static_cast<int>(lane());
  return shuffle(mask, value, (me ^ flip) < (me & -width) + width ? me ^ flip : me);
}

template <class T>
T __reduce_add_sync(unsigned mask, T value) {
  return static_cast<T>(reduce_lanes(mask, wrapping(value), std::plus<>{}));
}
template <class T>
T __reduce_min_sync(unsigned mask, T value) {
  return reduce_lanes(mask, value, minimum::apply<T>);
}
template <class T>
T __reduce_max_sync(unsigned mask, T value) {
  return reduce_lanes(mask, value, maximum::apply<T>);
}

inline void __nanosleep(unsigned nanoseconds) { sleep(nanoseconds); }
/// A cycle is a nanosecond. Reading the clock takes a microsecond, so that a loop on it comes to an end.
inline long long clock64() {
  sleep(1000);
  return static_cast<long long>(now());
}
[[noreturn]] inline void __trap() { trap(); }

inline int __popc(unsigned value) { return __builtin_popcount(value); }
inline int __popcll(unsigned long long value) { return __builtin_popcountll(value); }
inline int __ffs(int value) { return __builtin_ffs(value); }
inline int __clz(int value) { return value == 0 ? 32 : __builtin_clz(static_cast<unsigned>(value)); }
inline float __uint_as_float(unsigned value) { return recast<float>(value); }
inline unsigned __float_as_uint(float value) { return recast<unsigned>(value); }
inline float __int_as_float(int value) { return recast<float>(value); }
inline int __float_as_int(float value) { return recast<int>(value); }
inline double __longlong_as_double(long long value) { return recast<double>(value); }
inline long long __double_as_longlong(double value) { return recast<long long>(value); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((std::uint64_t{high} << 32 | low) << (shift % 32) >> 32);
}
template <class T>
T __ldg(const T* address) {
  return *address;
}
template <class A, class B, std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, int> = 0>
auto min(A a, B b) {
  return minimum::apply<std::common_type_t<A, B>>(a, b);
}
template <class A, class B, std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, int> = 0>
auto max(A a, B b) {
  return maximum::apply<std::common_type_t<A, B>>(a, b);
}

}  // namespace interblock::sim::detail::intrinsics

using namespace interblock::sim::detail::intrinsics;  // NOLINT(google-global-names-in-headers): CUDA has them there

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
