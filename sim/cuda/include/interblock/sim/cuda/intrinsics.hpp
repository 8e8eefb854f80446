// CUDA's built-in functions other than the atomics: fences, barriers, warp collectives, clocks and bit operations.
#pragma once

#include <functional>

#include <interblock/sim/cuda/atomics.hpp>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are CUDA's names

inline constexpr int warpSize = 32;

namespace interblock::sim::detail {

template <class T>
T shuffle(unsigned mask, T value, int source) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t), "a shuffle moves at most 8 bytes");
  const warp_values& all = exchange_in_warp(mask, copy_bits<std::uint64_t>(value), false);
  return (all.lanes >> source & 1) != 0 ? copy_bits<T>(all.of_lane[source]) : value;
}

template <class T, class Combine>
T reduce_lanes(unsigned mask, T value, Combine combine) {
  const warp_values& all = exchange_in_warp(mask, copy_bits<std::uint64_t>(value), false);
  for (unsigned other = 0; other < 32; ++other) {
    if ((all.lanes >> other & 1) != 0 && other != lane()) value = combine(value, copy_bits<T>(all.of_lane[other]));
  }
  return value;
}

}  // namespace interblock::sim::detail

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

inline void __syncwarp(unsigned mask = ~0U) { exchange_in_warp(mask, 0, true); }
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
/// A cycle is a nanosecond. Virtual time passes only while threads sleep, so a loop on the clock would never end.
/// Reading the clock therefore sleeps for a microsecond.
inline long long clock64() {
  sleep(1000);
  return static_cast<long long>(now());
}
[[noreturn]] inline void __trap() { trap(); }

inline int __popc(unsigned value) { return __builtin_popcount(value); }
inline int __popcll(unsigned long long value) { return __builtin_popcountll(value); }
inline int __ffs(int value) { return __builtin_ffs(value); }
inline int __clz(int value) { return value == 0 ? 32 : __builtin_clz(static_cast<unsigned>(value)); }
inline float __uint_as_float(unsigned value) { return copy_bits<float>(value); }
inline unsigned __float_as_uint(float value) { return copy_bits<unsigned>(value); }
inline float __int_as_float(int value) { return copy_bits<float>(value); }
inline int __float_as_int(float value) { return copy_bits<int>(value); }
inline double __longlong_as_double(long long value) { return copy_bits<double>(value); }
inline long long __double_as_longlong(double value) { return copy_bits<long long>(value); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((std::uint64_t{high} << 32 | low) << (shift % 32) >> 32);
}
template <class T>
T __ldg(const T* address) {
  return *address;
}
template <class T>
T __ldcs(const T* address) {
  return *address;
}
inline float __fdividef(float a, float b) { return a / b; }
/// A template, which gives way to the function of this name that glibc has from 2.41 on.
template <class = void>
float rsqrtf(float value) {
  return 1 / __builtin_sqrtf(value);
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
