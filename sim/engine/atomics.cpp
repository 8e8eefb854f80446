// Atomic accesses.
//
// Threads communicate through these, so before each access the scheduler may switch to another thread. A thread that
// spins on a word would waste the only core and hide a deadlock. So the engine remembers the words that each thread has
// read, and suspends a thread that keeps reading the same values until one of those words changes.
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
  self.repeated_reads = 0;
  self.tested = false;
}

u64 polls_before_parking(const thread& self) {
  constexpr u64 for_each_word = 4;
  return for_each_word * self.polled_words.size();
}

/// To find out whether a spin loop ends, the engine may run it for millions of polls while no atomic word changes. Most
/// of that time would go to the checker and the scheduler, which have seen the same poll many times. This function
/// recognises such a poll, so that the poll can skip both.
bool is_redundant_poll(const thread& self, const atomic_access& access) {
  constexpr u64 seen_first = 64;
  if (access.in_timed_loop || self.repeated_reads < polls_before_parking(self) + seen_first) return false;
  return scheduler::instance().spin_loops.is_undisturbed() &&
         std::any_of(self.polled_words.begin(), self.polled_words.end(), [&](const polled_word& seen) {
           return seen.address == access.address && seen.bytes == access.bytes && seen.value == read_memory(access);
         });
}

/// Lets other threads run, and suspends the caller if it is spinning. This comes before the access, so that the value
/// which the access sees is still current when the access returns. Returns whether a read would be a redundant poll.
bool before_access(thread& self, const atomic_access& access) {
  constexpr u64 polls_per_preemption = 256;
  scheduler& device = scheduler::instance();
  if (reinterpret_cast<std::uintptr_t>(access.address) % access.bytes != 0) {
    device.trap(self, "made a misaligned atomic access of " + std::to_string(access.bytes) + " bytes");
  }
  if (access.of_vector == atomic_access::part::further) return false;
  const u64 due = polls_before_parking(self);
  if (self.repeated_reads != 0 && self.repeated_reads >= due &&
      !device.spin_loops.lets_run(self.repeated_reads - due)) {
    device.park(self, thread::status::spinning, std::nullopt);
    self.repeated_reads = 0;
  }
  const bool redundant = self.repeated_reads % polls_per_preemption != 0 && is_redundant_poll(self, access);
  if (!redundant) device.maybe_preempt(self);
  shared_memory_owner(self, access.address, access.code);
  return redundant;
}

/// Counts a read that returned a known value as a poll, and otherwise remembers the new value.
void note_read(thread& self, const atomic_access& access, bits value) {
  constexpr std::size_t most_words = 256;
  auto& polled_words = self.polled_words;
  const auto known = std::find_if(polled_words.begin(), polled_words.end(), [&](const polled_word& seen) {
    return seen.address == access.address && seen.bytes == access.bytes;
  });
  if (known != polled_words.end() && known->value == value) {
    if (access.in_timed_loop) return;
    ++self.repeated_reads;
    self.loop = access.code;
    scheduler::instance().spin_loops.count_poll(self);
    return;
  }
  made_progress(self);
  // A word that has changed since the thread read it either belongs to an earlier loop or is about to be read again.
  // Keeping such a word would prevent the thread from ever being suspended.
  const auto outdated = [](const polled_word& seen) { return std::memcmp(seen.address, &seen.value, seen.bytes) != 0; };
  if (known != polled_words.end()) polled_words.erase(known);
  polled_words.erase(std::remove_if(polled_words.begin(), polled_words.end(), outdated), polled_words.end());
  if (polled_words.size() == most_words) polled_words.erase(polled_words.begin());
  polled_words.push_back({access.address, access.bytes, value});
}

void note_write(thread& self, const atomic_access& access) {
  made_progress(self);
  self.polled_words.clear();
  scheduler::instance().changed(access.address);
}

}  // namespace

bits load_for(thread& self, const atomic_access& access, bool may_be_stale) {
  race_checker* checker = before_access(self, access) ? nullptr : scheduler::instance().checker;
  const bits latest = read_memory(access);
  const bits value = checker != nullptr ? checker->atomic_load(self, access, latest, may_be_stale) : latest;
  note_read(self, access, value);
  return value;
}

void prepare_store(thread& self, const atomic_access& access) {
  before_access(self, access);
  race_checker* checker = scheduler::instance().checker;
  if (checker != nullptr) checker->atomic_write(self, access, read_memory(access), write_kind::store);
  note_write(self, access);
}

bits load(atomic_access access) {
  const engine_call call;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  return load_for(call.caller, access, access.of_vector == atomic_access::part::alone);
}

void store(atomic_access access, bits value) {
  const engine_call call;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  prepare_store(call.caller, access);
  write_memory(access, value);
}

std::uint64_t modify(atomic_access access, const modification& change) {
  const engine_call call;
  if (access.code == nullptr) access.code = __builtin_return_address(0);
  const auto apply = [&](bits old) -> std::optional<bits> {
    if (change.kind == modification::form::compare && old.low != change.expected) return std::nullopt;
    return bits{change.apply(old.low, change.operand), 0};
  };
  return modify_for(call.caller, access, std::ref(apply), change.kind == modification::form::reduce, change.on_failure)
      .low;
}

bits modify_for(thread& self, atomic_access access, const std::function<std::optional<bits>(bits)>& apply, bool reduces,
                order on_failure) {
  const bool redundant = before_access(self, access);
  const bits old = read_memory(access);
  const std::optional<bits> wanted = apply(old);
  const bits updated = wanted.value_or(old);
  race_checker* checker = redundant && updated == old ? nullptr : scheduler::instance().checker;
  if (wanted) {
    if (checker != nullptr) checker->atomic_write(self, access, old, reduces ? write_kind::reduce : write_kind::fetch);
    write_memory(access, updated);
  } else if (checker != nullptr) {
    access.ordering = on_failure;
    checker->atomic_load(self, access, old, false);
  }
  // A read-modify-write that changes nothing counts as a read: loops also poll with atomicAdd(p, 0), and with
  // atomicExch on a lock that is taken.
  if (read_memory(access) != old) {
    note_write(self, access);
  } else if (!reduces) {
    note_read(self, access, old);
  }
  return old;
}

}  // namespace interblock::sim::detail
