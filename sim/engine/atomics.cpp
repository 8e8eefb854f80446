// Atomic accesses and fences: the points at which a thread can be cut off, and at which a waiting loop is recognised.
#include "atomics.hpp"

#include <algorithm>
#include <cstring>

#include "clusters.hpp"
#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

bits read_memory(const atomic_access& access) {
  bits value;
  std::memcpy(static_cast<void*>(&value), access.address, access.bytes);
  return value;
}

void write_memory(const atomic_access& access, bits value) {
  std::memcpy(const_cast<void*>(access.address), &value, access.bytes);
}

void made_progress(thread& self) {
  self.fruitless = 0;
  self.tested = false;
}

u64 polls_before_parking(const thread& self) {
  constexpr u64 for_each_word = 4;
  return for_each_word * self.readings.size();
}

/// Whether it is one of the millions of polls with which a loop is tested while no atomic word changes. The checker and
/// the schedule would take most of their time, and have seen the same poll many times over.
bool is_routine(const thread& self, const atomic_access& access) {
  constexpr u64 seen_first = 64;
  if (access.from_library || self.fruitless < polls_before_parking(self) + seen_first) return false;
  return scheduler::instance().spinners.is_undisturbed() &&
         std::any_of(self.readings.begin(), self.readings.end(), [&](const reading& seen) {
           return seen.address == access.address && seen.bytes == access.bytes && seen.value == read_memory(access);
         });
}

/// Comes before each access, so that what the access then sees is still true when it returns. Returns whether a read
/// would be routine.
bool give_way(thread& self, const atomic_access& access) {
  constexpr u64 routine_polls_per_turn = 256;
  scheduler& device = scheduler::instance();
  if (reinterpret_cast<std::uintptr_t>(access.address) % access.bytes != 0) {
    device.trap(self, "made a misaligned atomic access of " + std::to_string(access.bytes) + " bytes");
  }
  const u64 due = polls_before_parking(self);
  if (self.fruitless != 0 && self.fruitless >= due && !device.spinners.lets_run(self.fruitless - due)) {
    device.park(self, thread::status::spinning, std::nullopt);
    self.fruitless = 0;
  }
  const bool routine = self.fruitless % routine_polls_per_turn != 0 && is_routine(self, access);
  if (!routine) device.maybe_preempt(self);
  reach(self, access.address, access.code);
  return routine;
}

void note_reading(thread& self, const atomic_access& access, bits value) {
  constexpr std::size_t most_readings = 256;
  auto& readings = self.readings;
  const auto known = std::find_if(readings.begin(), readings.end(), [&](const reading& seen) {
    return seen.address == access.address && seen.bytes == access.bytes;
  });
  if (known != readings.end() && known->value == value) {
    if (access.from_library) return;
    ++self.fruitless;
    self.loop = access.code;
    scheduler::instance().spinners.count_poll(self);
    return;
  }
  made_progress(self);
  // Whatever has changed since it was read belongs to an earlier loop, or is about to be read again.
  const auto outdated = [](const reading& seen) { return std::memcmp(seen.address, &seen.value, seen.bytes) != 0; };
  if (known != readings.end()) readings.erase(known);
  readings.erase(std::remove_if(readings.begin(), readings.end(), outdated), readings.end());
  if (readings.size() == most_readings) readings.erase(readings.begin());
  readings.push_back({access.address, access.bytes, value});
}

void note_writing(thread& self, const atomic_access& access) {
  made_progress(self);
  self.readings.clear();
  scheduler::instance().changed(access.address);
}

}  // namespace

bits serve_load(thread& self, const atomic_access& access, bool may_be_stale) {
  race_checker* checker = give_way(self, access) ? nullptr : scheduler::instance().checker;
  const bits latest = read_memory(access);
  const bits value = checker != nullptr ? checker->atomic_load(self, access, latest, may_be_stale) : latest;
  note_reading(self, access, value);
  return value;
}

void announce_store(thread& self, const atomic_access& access) {
  give_way(self, access);
  race_checker* checker = scheduler::instance().checker;
  if (checker != nullptr) checker->atomic_write(self, access, read_memory(access), write_kind::store);
  note_writing(self, access);
}

bits load(atomic_access access) {
  const service call;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  return serve_load(call.caller, access, true);
}

void store(atomic_access access, bits value) {
  const service call;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  announce_store(call.caller, access);
  write_memory(access, value);
}

std::uint64_t modify(atomic_access access, const modification& change) {
  const service call;
  thread& self = call.caller;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  const bool routine = give_way(self, access);
  const bits old = read_memory(access);
  const bool writes = change.kind != modification::form::compare || old.low == change.expected;
  const bits updated = writes ? bits{change.apply(old.low, change.operand), 0} : old;
  race_checker* checker = routine && updated == old ? nullptr : scheduler::instance().checker;
  if (writes) {
    const write_kind kind = change.kind == modification::form::reduce ? write_kind::reduce : write_kind::fetch;
    if (checker != nullptr) checker->atomic_write(self, access, old, kind);
    write_memory(access, updated);
  } else if (checker != nullptr) {
    access.ordering = change.on_failure;
    checker->atomic_load(self, access, old, false);
  }
  // Loops also poll with atomicAdd(p, 0), and with atomicExch on a lock that is taken.
  if (read_memory(access) != old) {
    note_writing(self, access);
  } else if (change.kind != modification::form::reduce) {
    note_reading(self, access, old);
  }
  return old.low;
}

bits exchange(atomic_access access, bits value) {
  const service call;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  announce_store(call.caller, access);
  const bits old = read_memory(access);
  write_memory(access, value);
  return old;
}

void fence(order ordering, scope reach) {
  const service call;
  scheduler& device = scheduler::instance();
  device.maybe_preempt(call.caller);
  if (device.checker != nullptr) device.checker->model.fence(id_of(call.caller), ordering, reach);
}

void tell_host() {
  const service call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.release_to_host(id_of(call.caller));
}

void hear_from_host() {
  const service call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.acquire_from_host(id_of(call.caller));
}

void bulk_copy(void* to, const void* from, std::size_t bytes) {
  const service call;
  if (race_checker* checker = scheduler::instance().checker) {
    checker->bulk_copy(call.caller, to, from, bytes, __builtin_return_address(0));
  }
  std::memcpy(to, from, bytes);
}

void proxy_fence() {
  const service call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.proxy_fence(id_of(call.caller));
}

}  // namespace interblock::sim::detail
