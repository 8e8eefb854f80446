// The library's platform functions, on the simulator. platform/ptx_memory.cuh and platform/ptx_control.cuh have the
// same functions for a GPU, with their contracts.
//
// Each fence takes the file and line of its caller, by which the mutation run can remove that fence.
#pragma once

#include <interblock/platform/base.cuh>
#include <interblock/sim/cuda.hpp>
#include <interblock/sim/library_checks.hpp>

#define INTERBLOCK_COLD inline
#define INTERBLOCK_NO_UNROLL
#define INTERBLOCK_UNROLL
#define INTERBLOCK_UNROLL_BY_4

namespace interblock::detail::platform {

namespace simulator = ::interblock::sim::detail;
using simulator::order;

/// A finding names the line of the library that called a function of the platform, not a line inside that function.
inline const bool hidden_from_findings =
    simulator::hide_source_path("/interblock/platform/") && simulator::hide_source_path("/interblock/sim/platform.hpp");

/// The simulator has no cluster scope, and uses device scope in its place.
constexpr simulator::scope simulated_scope(scope asked) {
  return asked == scope::block    ? simulator::scope::block
         : asked == scope::system ? simulator::scope::system
                                  : simulator::scope::device;
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE T load_relaxed(const T* address) {
  const simulator::bits value =
      simulator::load({address, sizeof(T), order::relaxed, simulated_scope(Scope), nullptr, true});
  if (Scope == scope::system && !simulator::is_on_a_device(address)) simulator::acquire_from_host();
  return simulator::copy_bits<T>(value);
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void load_relaxed_if(bool wanted, const u128* address, u128& value) {
  if (wanted) value = load_relaxed<Scope>(address);
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE void store_relaxed(T* address, simulator::type_identity_t<T> value) {
  if (Scope == scope::system && !simulator::is_on_a_device(address)) simulator::release_to_host();
  simulator::store({address, sizeof(T), order::relaxed, simulated_scope(Scope)},
                   simulator::copy_bits<simulator::bits>(value));
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 exchange_relaxed(u64* address, u64 value) {
  return simulator::modify_as<simulator::replace>(address, value, {simulated_scope(Scope)});
}

INTERBLOCK_DEVICE void prefetch(const void* /*address*/) {}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void store_relaxed_if(bool wanted, u128* address, u128 value) {
  if (wanted) store_relaxed<Scope>(address, value);
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE T fetch_add_relaxed(T* address, simulator::type_identity_t<T> value) {
  return simulator::modify_as<simulator::add>(address, value, {simulated_scope(Scope)});
}

INTERBLOCK_DEVICE u32 fetch_increment_relaxed(u32* address) { return fetch_add_relaxed(address, 1); }

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 compare_exchange_relaxed(u64* address, u64 expected, u64 desired) {
  return simulator::modify_as<simulator::replace>(
      address, desired, {simulated_scope(Scope), simulator::modification::form::compare}, expected);
}

template <scope Scope = scope::device, class T>
INTERBLOCK_DEVICE void add_relaxed(T* address, simulator::type_identity_t<T> value) {
  simulator::modify_as<simulator::add>(address, value, {simulated_scope(Scope), simulator::modification::form::reduce});
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void or_relaxed(u64* address, u64 bits) {
  simulator::modify_as<simulator::bitwise_or>(address, bits,
                                              {simulated_scope(Scope), simulator::modification::form::reduce});
}

/// The library polls words of shared memory with these, in waits that have a timeout. So reading the same value again
/// is no sign of a spin loop.
inline constexpr simulator::modify_options in_shared{simulator::scope::block, simulator::modification::form::fetch,
                                                     true};

INTERBLOCK_DEVICE u32 fetch_or_shared(u32* address, u32 bits) {
  return simulator::modify_as<simulator::bitwise_or>(address, bits, in_shared);
}
INTERBLOCK_DEVICE u32 fetch_and_shared(u32* address, u32 bits) {
  return simulator::modify_as<simulator::bitwise_and>(address, bits, in_shared);
}
INTERBLOCK_DEVICE u32 fetch_add_shared(u32* address, u32 value) {
  return simulator::modify_as<simulator::add>(address, value, in_shared);
}
INTERBLOCK_DEVICE u32 exchange_shared(u32* address, u32 value) {
  return simulator::modify_as<simulator::replace>(address, value, in_shared);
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
  if (!simulator::is_fence_removed(file, line)) simulator::fence(order::release, simulated_scope(Scope));
}

template <scope Scope = scope::device>
void fence_acquire(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!simulator::is_fence_removed(file, line)) simulator::fence(order::acquire, simulated_scope(Scope));
}

template <int Barrier, int Threads>
void sync_named() {
  simulator::barrier(Barrier, Threads, false);
}

template <int Barrier, int Threads>
u32 sync_named_count(bool vote) {
  return simulator::barrier(Barrier, Threads, vote).yes;
}

using simulator::dynamic_shared;
using simulator::dynamic_shared_bytes;
using simulator::grid_id;
using simulator::note_group_arguments;
using simulator::note_group_call;
using simulator::sm_id;

template <class Tell>
void for_checker(const Tell& tell) {
  tell(simulator::task_checker{});
}

[[noreturn]] inline void trap() { simulator::trap(); }

[[noreturn]] inline void exit_thread() {
  simulator::stop_checking_group_calls();
  simulator::exit_thread();
}

// A simulated kernel starts only when the previous kernel of its stream has ended, so these two have nothing to do.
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

template <class T>
T same_in_warp(T value) {
  return value;
}

inline u32 cycles() { return static_cast<u32>(simulator::now()); }
inline void idle_for(u32 /*count*/) {}
inline u64 nanoseconds() { return simulator::now(); }

inline u64 load_here(const u64* address) { return *address; }
inline void store_here(u64* address, u64 value) { *address = value; }

/// A timed wait ends as soon as a polled word changes, so polling more than once between waits would gain nothing.
inline constexpr int brief_polls = 1;

/// How the report of a deadlock describes a thread that is in one of the two waits below.
inline constexpr const char* wait_description = "in a wait of the library";

/// A loop on a `try_` call has no timeout. So the loop is a finding once the call has failed many times in a row while
/// nothing else could run.
inline void missed() {
  constexpr u32 most_failures = 1 << 17;
  if (simulator::back_off(wait_description) == most_failures) {
    simulator::trap("loops on a try_ call that keeps failing, and nothing else can run");
  }
}

class stopwatch {
 public:
  u32 rest(u32 at_most, u32 /*nap*/, bool for_busy_block = false) {
    return simulator::timed_wait(at_most, wait_description, for_busy_block);
  }
};

}  // namespace interblock::detail::platform
