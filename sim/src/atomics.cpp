// Atomic accesses and fences: the points at which a thread can be cut off, and at which a waiting loop is recognised.
#include "atomics.hpp"

#include <algorithm>
#include <cstring>

#include "clusters.hpp"
#include "mutation.hpp"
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

void made_progress(thread& self) { self.fruitless = self.patience = 0; }

/// Comes before each access, so that what the access then sees is still true when it returns.
void give_way(thread& self, const atomic_access& access) {
  constexpr u32 reads_before_parking = 4;
  scheduler& device = scheduler::instance();
  if (reinterpret_cast<std::uintptr_t>(access.address) % access.bytes != 0) {
    device.trap(self, "made a misaligned atomic access of " + std::to_string(access.bytes) + " bytes");
  }
  if (self.fruitless >= reads_before_parking * self.readings.size() + self.patience && self.fruitless != 0) {
    device.park(self, thread::status::spinning, std::nullopt);
    self.fruitless = 0;
  }
  device.maybe_preempt(self);
  reach(self, access.address, access.code);
}

void note_reading(thread& self, const atomic_access& access, bits value) {
  constexpr std::size_t most_readings = 256;
  auto& readings = self.readings;
  const auto known = std::find_if(readings.begin(), readings.end(), [&](const reading& seen) {
    return seen.address == access.address && seen.bytes == access.bytes;
  });
  if (known != readings.end() && known->value == value) {
    self.fruitless += access.from_library ? 0 : 1;
    self.loop = access.code;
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
  give_way(self, access);
  observer* checker = scheduler::instance().checker;
  const bits latest = read_memory(access);
  const bits value = checker != nullptr ? checker->loaded(self, access, latest, may_be_stale) : latest;
  note_reading(self, access, value);
  return value;
}

void announce_store(thread& self, const atomic_access& access) {
  give_way(self, access);
  observer* checker = scheduler::instance().checker;
  if (checker != nullptr) checker->stored(self, access, read_memory(access), std::nullopt);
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
  give_way(self, access);
  observer* checker = scheduler::instance().checker;
  const bits old = read_memory(access);
  const bool writes = change.kind != modification::form::compare || old.low == change.expected;
  if (writes) {
    if (checker != nullptr) checker->stored(self, access, old, change.kind);
    write_memory(access, {change.apply(old.low, change.operand), 0});
  } else if (checker != nullptr) {
    access.ordering = change.on_failure;
    checker->loaded(self, access, old, false);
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
  if (device.checker != nullptr) device.checker->fenced(call.caller, ordering, reach);
}

void library_fence(order ordering, scope reach, site where) {
  {
    const service call;
    if (is_left_out(where)) return;
  }
  fence(ordering, reach);
}

void tell_host() {
  const service call;
  if (observer* checker = scheduler::instance().checker) checker->told_host(call.caller);
}

void hear_from_host() {
  const service call;
  if (observer* checker = scheduler::instance().checker) checker->heard_from_host(call.caller);
}

void bulk_copy(void* to, const void* from, std::size_t bytes) {
  const service call;
  if (observer* checker = scheduler::instance().checker) {
    checker->bulk_access(call.caller, from, bytes, false, __builtin_return_address(0));
    checker->bulk_access(call.caller, to, bytes, true, __builtin_return_address(0));
  }
  std::memcpy(to, from, bytes);
}

void proxy_fence(site where) {
  const service call;
  observer* checker = scheduler::instance().checker;
  if (!is_left_out(where) && checker != nullptr) checker->proxy_fenced(call.caller);
}

}  // namespace interblock::sim::detail
