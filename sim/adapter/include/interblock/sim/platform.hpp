// The simulator's side of the seam. platform/ptx_memory.cuh and platform/ptx_control.cuh have the contracts.
#pragma once

#include <interblock/platform/base.cuh>
#include <interblock/sim/cuda.hpp>
#include <interblock/sim/library_checks.hpp>

#define INTERBLOCK_COLD inline
#define INTERBLOCK_NO_UNROLL
#define INTERBLOCK_UNROLL
#define INTERBLOCK_UNROLL_BY_4

namespace interblock::detail::platform {

namespace machine = ::interblock::sim::detail;
using machine::order;

/// A finding names the line of the library that called a function of the platform, not a line inside that function.
inline const bool hidden_from_findings =
    machine::hide_source_path("/interblock/platform/") && machine::hide_source_path("/interblock/sim/platform.hpp");

/// The simulator has no scope of the cluster, and takes that of the device for it.
constexpr machine::scope reach_of(scope asked) {
  return asked == scope::block    ? machine::scope::block
         : asked == scope::system ? machine::scope::system
                                  : machine::scope::device;
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE T load_relaxed(const T* address) {
  const machine::bits value = machine::load({address, sizeof(T), order::relaxed, reach_of(Scope), nullptr, true});
  if constexpr (Scope == scope::system) machine::hear_from_host();
  return machine::recast<T>(value);
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void load_relaxed_if(bool wanted, const u128* address, u128& value) {
  if (wanted) value = load_relaxed<Scope>(address);
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE void store_relaxed(T* address, machine::same<T> value) {
  if constexpr (Scope == scope::system) machine::tell_host();
  machine::store({address, sizeof(T), order::relaxed, reach_of(Scope)}, machine::recast<machine::bits>(value));
}

INTERBLOCK_DEVICE u128 exchange_relaxed(u128* address, u128 value) {
  return machine::recast<u128>(machine::exchange({address, sizeof value}, machine::recast<machine::bits>(value)));
}

INTERBLOCK_DEVICE void prefetch(const void* /*address*/) {}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void store_relaxed_if(bool wanted, u128* address, u128 value) {
  if (wanted) store_relaxed<Scope>(address, value);
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE T fetch_add_relaxed(T* address, machine::same<T> value) {
  return machine::modify_as<machine::add>(address, value, {reach_of(Scope)});
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u32 fetch_or_relaxed(u32* address, u32 bits) {
  return machine::modify_as<machine::disjoin>(address, bits, {reach_of(Scope)});
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 compare_exchange_relaxed(u64* address, u64 expected, u64 desired) {
  return machine::modify_as<machine::replace>(address, desired, {reach_of(Scope), machine::modification::form::compare},
                                              expected);
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE void add_relaxed(T* address, machine::same<T> value) {
  machine::modify_as<machine::add>(address, value, {reach_of(Scope), machine::modification::form::reduce});
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void or_relaxed(u64* address, u64 bits) {
  machine::modify_as<machine::disjoin>(address, bits, {reach_of(Scope), machine::modification::form::reduce});
}

/// The library polls words of shared memory with these, in waits that have a timeout. So reading the same value again
/// is no sign of a spin loop.
inline constexpr machine::modify_options in_shared{machine::scope::block, machine::modification::form::fetch, true};

INTERBLOCK_DEVICE u32 fetch_or_shared(u32* address, u32 bits) {
  return machine::modify_as<machine::disjoin>(address, bits, in_shared);
}
INTERBLOCK_DEVICE u32 fetch_and_shared(u32* address, u32 bits) {
  return machine::modify_as<machine::conjoin>(address, bits, in_shared);
}
INTERBLOCK_DEVICE u32 fetch_add_shared(u32* address, u32 value) {
  return machine::modify_as<machine::add>(address, value, in_shared);
}
INTERBLOCK_DEVICE u32 exchange_shared(u32* address, u32 value) {
  return machine::modify_as<machine::replace>(address, value, in_shared);
}
INTERBLOCK_DEVICE void store_shared(u32* address, u32 value) { exchange_shared(address, value); }

inline void store_halves_for_host(u128* address, u128 value) {
  store_relaxed<scope::system>(&address->high, value.high);
  store_relaxed<scope::system>(&address->low, value.low);
}

inline u128 load_halves_from_host(const u128* address) {
  return {load_relaxed<scope::system>(&address->low), load_relaxed<scope::system>(&address->high)};
}

template <scope Scope = scope::device>
void fence_release(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!machine::is_fence_removed(file, line)) machine::fence(order::release, reach_of(Scope));
}

template <scope Scope = scope::device>
void fence_acquire(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!machine::is_fence_removed(file, line)) machine::fence(order::acquire, reach_of(Scope));
}

inline void fence_acquire_for_bulk_copies(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!machine::is_fence_removed(file, line)) machine::proxy_fence();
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
using machine::grid_id;
using machine::note_group_call;
using machine::sm_id;

[[noreturn]] inline void trap() { machine::trap(); }

[[noreturn]] inline void exit_thread() {
  machine::stop_checking_group_calls();
  machine::exit_thread();
}

// A simulated kernel starts only when the one before it has ended.
inline void wait_for_previous_grid() {}
inline void let_next_grid_start() {}

[[noreturn]] inline void trap_and_print(const char* /*subject*/, const char* /*message*/) { trap(); }

inline u32 in_register(u32 value, u32 /*zero*/) { return value; }
template <class T>
T* shared_in_register(T* address, u32 /*zero*/) {
  return address;
}
template <class T>
T* in_register_if_shared(T* address, u32 /*zero*/) {
  return address;
}
template <class T>
T* pointer_in_register(T* address, u32 /*zero*/) {
  return address;
}

inline u32 cycles() { return static_cast<u32>(machine::now()); }
inline void idle_for(u32 /*count*/) {}
inline u64 nanoseconds() { return machine::now(); }

inline u64 load_here(const u64* address) { return *address; }
inline void store_here(u64* address, u64 value) { *address = value; }

inline constexpr int brief_polls = 1;

/// How the report of a deadlock describes a thread that is in one of the two waits below.
inline constexpr const char* wait_description = "in a wait of the library";

/// A loop on a `try_` call has no timeout. So the loop is a finding once the call has failed many times in a row while
/// nothing else could run.
inline void missed() {
  constexpr u32 most_failures = 1 << 17;
  if (machine::back_off(wait_description) == most_failures) {
    machine::trap("loops on a try_ call that keeps failing, and nothing else can run");
  }
}

class stopwatch {
 public:
  u32 rest(u32 at_most, u32 /*nap*/, bool for_busy_block = false) {
    return machine::rest(at_most, wait_description, for_busy_block);
  }
};

}  // namespace interblock::detail::platform
