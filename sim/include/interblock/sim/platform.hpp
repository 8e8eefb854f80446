// The simulator's side of the seam. platform/ptx_memory.cuh and platform/ptx_control.cuh have the contracts.
#pragma once

#include <interblock/platform/base.cuh>

#define INTERBLOCK_COLD inline
#define INTERBLOCK_NO_UNROLL
#define INTERBLOCK_UNROLL
#define INTERBLOCK_UNROLL_BY_4

namespace interblock::detail::platform {

namespace machine = ::interblock::sim::detail;
using machine::order;
using machine::scope;

template <class T>
INTERBLOCK_DEVICE T load_relaxed(const T* address) {
  return machine::recast<T>(machine::load({address, sizeof(T), order::relaxed, scope::device, nullptr, true}));
}

INTERBLOCK_DEVICE void load_relaxed_if(bool wanted, const u128* address, u128& value) {
  if (wanted) value = load_relaxed(address);
}

template <class T>
INTERBLOCK_DEVICE void store_relaxed(T* address, machine::same<T> value, scope reach = scope::device) {
  machine::store({address, sizeof(T), order::relaxed, reach}, machine::recast<machine::bits>(value));
}

INTERBLOCK_DEVICE u128 exchange_relaxed(u128* address, u128 value) {
  return machine::recast<u128>(machine::exchange({address, sizeof value}, machine::recast<machine::bits>(value)));
}

INTERBLOCK_DEVICE void prefetch(const void* /*address*/) {}

INTERBLOCK_DEVICE void store_relaxed_if(bool wanted, u128* address, u128 value) {
  if (wanted) store_relaxed(address, value);
}

template <class T>
INTERBLOCK_DEVICE T fetch_add_relaxed(T* address, machine::same<T> value) {
  return atomicAdd(address, value);
}

INTERBLOCK_DEVICE u32 fetch_or_relaxed(u32* address, u32 bits) { return atomicOr(address, bits); }

INTERBLOCK_DEVICE u64 compare_exchange_relaxed(u64* address, u64 expected, u64 desired) {
  return atomicCAS(address, expected, desired);
}

template <class T>
INTERBLOCK_DEVICE void add_relaxed(T* address, machine::same<T> value) {
  machine::modify_as<machine::add>(address, value, scope::device, machine::modification::form::reduce);
}

INTERBLOCK_DEVICE void or_relaxed(u64* address, u64 bits) {
  machine::modify_as<machine::disjoin>(address, bits, scope::device, machine::modification::form::reduce);
}

/// These are the library's, so reading the same value again is no sign of a hand-written loop.
template <class Operation>
INTERBLOCK_DEVICE u32 modify_shared(u32* address, u32 operand) {
  const auto apply = [](u64 old, u64 with) -> u64 {
    return Operation::apply(static_cast<u32>(old), static_cast<u32>(with));
  };
  return machine::modify({address, sizeof(u32), order::relaxed, scope::block, nullptr, true}, {apply, operand});
}

INTERBLOCK_DEVICE u32 fetch_or_shared(u32* address, u32 bits) { return modify_shared<machine::disjoin>(address, bits); }
INTERBLOCK_DEVICE u32 fetch_and_shared(u32* address, u32 bits) {
  return modify_shared<machine::conjoin>(address, bits);
}
INTERBLOCK_DEVICE u32 fetch_add_shared(u32* address, u32 value) { return modify_shared<machine::add>(address, value); }
INTERBLOCK_DEVICE u32 exchange_shared(u32* address, u32 value) {
  return modify_shared<machine::replace>(address, value);
}
INTERBLOCK_DEVICE void store_shared(u32* address, u32 value) { exchange_shared(address, value); }

inline void store_for_host(u64* address, u64 value) {
  machine::tell_host();
  store_relaxed(address, value, scope::system);
}

inline u64 load_from_host(const u64* address) {
  const u64 value = load_relaxed(address);
  machine::hear_from_host();
  return value;
}

inline void store_for_host(u128* address, u128 value) {
  store_for_host(&address->high, value.high);
  store_for_host(&address->low, value.low);
}

inline u128 load_from_host(const u128* address) {
  return {load_from_host(&address->low), load_from_host(&address->high)};
}

inline void fence_release(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  machine::library_fence(order::release, scope::device, {file, line});
}

inline void fence_acquire(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  machine::library_fence(order::acquire, scope::device, {file, line});
}

inline void fence_release_for_host(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  machine::library_fence(order::release, scope::system, {file, line});
}

inline void fence_acquire_from_host(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  machine::library_fence(order::acquire, scope::system, {file, line});
}

inline void fence_acquire_for_bulk_copies(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  machine::proxy_fence({file, line});
}

template <int Barrier, int Threads>
void sync_named() {
  machine::barrier(Barrier, Threads, false);
}

template <int Barrier, int Threads>
bool sync_named_or(bool vote) {
  return machine::barrier(Barrier, Threads, vote).yes != 0;
}

template <int Barrier, int Threads>
u32 sync_named_count(bool vote) {
  return machine::barrier(Barrier, Threads, vote).yes;
}

using machine::dynamic_shared;
using machine::dynamic_shared_bytes;
using machine::exit_thread;
using machine::grid_id;
using machine::missed;
using machine::note_group_call;
using machine::sm_id;
using machine::trap;

// A simulated kernel starts only when the one before it has ended.
inline void wait_for_previous_grid() {}
inline void let_next_grid_start() {}

[[noreturn]] inline void trap_and_print(const char* /*subject*/, const char* /*message*/) { trap(); }

inline u32 pinned(u32 value, u32 /*zero*/) { return value; }
template <class T>
T* pinned_shared(T* address, u32 /*zero*/) {
  return address;
}
template <class T>
T* pinned_if_shared(T* address, u32 /*zero*/) {
  return address;
}
template <class T>
T* pinned_generic(T* address, u32 /*zero*/) {
  return address;
}

inline u32 cycles() { return static_cast<u32>(machine::now()); }
inline void idle_for(u32 /*count*/) {}
inline u64 nanoseconds() { return machine::now(); }

inline u64 load_here(const u64* address) { return *address; }
inline void store_here(u64* address, u64 value) { *address = value; }

inline constexpr int eager_polls = 1;

class stopwatch {
 public:
  u32 rest(u32 at_most, u32 /*nap*/, bool for_busy_block = false) { return machine::rest(at_most, for_busy_block); }
};

}  // namespace interblock::detail::platform
