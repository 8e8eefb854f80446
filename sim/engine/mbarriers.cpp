#include "mbarriers.hpp"

#include <cstring>

#include "atomics.hpp"
#include "clusters.hpp"
#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

/// The state fits in the 8 bytes of a real mbarrier. So the engine and the checker can treat an mbarrier as any other
/// atomic word, and a change wakes the threads that poll it.
struct mbarrier {
  static constexpr u32 most = (1U << 20) - 1;

  std::int64_t bytes : 22;  // the bytes expected, minus the bytes that have arrived
  u64 pending : 20;         // the arrivals that this phase still needs
  u64 arrivals : 20;        // the arrivals that each phase needs
  u64 parity : 1;
  u64 unseen : 1;  // no wait has yet seen the last phase complete, so the next phase must not begin

  static mbarrier of(u64 word) {
    mbarrier state{};
    std::memcpy(&state, &word, sizeof word);
    return state;
  }

  /// Starts the next phase if the current phase is complete, and returns the state as a word.
  [[nodiscard]] u64 advanced() {
    if (pending == 0 && bytes == 0) *this = {0, arrivals, arrivals, parity == 0, 1};
    u64 word = 0;
    std::memcpy(&word, this, sizeof word);
    return word;
  }
};

/// A thread that polls an mbarrier must call `timed_wait` between its polls, since the engine does not park that
/// thread.
atomic_access access_to(const void* word, const void* code) {
  return {word, sizeof(u64), order::relaxed, scope::device, code, true};
}

std::uintptr_t key_of(const void* word) { return reinterpret_cast<std::uintptr_t>(word); }

void note_phase(const block& owner, const void* word, u64 before, u64 after) {
  race_checker* checker = scheduler::instance().checker;
  if (checker != nullptr && mbarrier::of(before).parity != mbarrier::of(after).parity)
    checker->model.complete_phase(owner.slot, key_of(word));
}

void count_arrived_bytes(const block& owner, u64* word, std::size_t bytes) {
  mbarrier state = mbarrier::of(*word);
  if (state.unseen != 0) {
    scheduler::instance().add_finding(
        {finding::type::trap, {}, {}, "a store reached an mbarrier whose last phase nobody had waited for"});
  }
  state.bytes -= static_cast<int>(bytes);
  const u64 before = std::exchange(*word, state.advanced());
  note_phase(owner, word, before, *word);
  scheduler::instance().changed(word);
}

/// A wait tells phases apart only by their parity, so it would miss one that came and went.
[[noreturn]] void trap_early_arrival(thread& self, const block& owner, const void* word) {
  scheduler& device = scheduler::instance();
  std::optional<access> before;
  if (const auto last = owner.last_arrivals.find(word); last != owner.last_arrivals.end())
    before = device.checker->access_at(last->second, "arrival");
  device.trap(self, "arrived at an mbarrier before its last phase was over and waited for; was it overwritten?",
              finding::type::trap, before);
}

bool has_ended(thread& self, void* own, u32 parity, order ordering, const atomic_access& access) {
  scheduler& device = scheduler::instance();
  if (rank_holding_or_trap(self, own) != self.owner.cluster_rank)
    device.trap(self, "waited at another block's mbarrier");
  // The word also has the arrivals of the phase that is under way, so its load must acquire nothing.
  const scoped_clocks before =
      device.checker != nullptr ? device.checker->model.to_acquire(id_of(self)) : scoped_clocks{};
  auto state = mbarrier::of(load_for(self, access, false).low);
  if (device.checker != nullptr) device.checker->model.to_acquire(id_of(self)) = before;
  if (state.parity == parity) return false;
  state.unseen = 0;
  *static_cast<u64*>(own) = state.advanced();
  if (device.checker != nullptr) device.checker->model.see_phase(id_of(self), key_of(own), ordering);
  return true;
}

}  // namespace

void deliver(const async_store& arrived) {
  std::memcpy(arrived.to, &arrived.value, arrived.bytes);
  count_arrived_bytes(*arrived.target, arrived.mbarrier, arrived.bytes);
}

void count_bytes(thread& self, void* word, std::size_t bytes) {
  const block& owner = *shared_memory_owner(self, word, nullptr);
  if (mbarrier::of(*static_cast<u64*>(word)).unseen != 0) trap_early_arrival(self, owner, word);
  count_arrived_bytes(owner, static_cast<u64*>(word), bytes);
}

void init_mbarrier(void* own, unsigned arrivals) {
  if (arrivals - 1 >= mbarrier::most) scheduler::instance().trap(engine_call{}.caller, "gave an mbarrier a bad count");
  if (race_checker* checker = scheduler::instance().checker)  // mbarrier.init is not atomic
    checker->plain_access(engine_call{}.caller, own, sizeof(u64), true, __builtin_return_address(0));
  store(access_to(own, __builtin_return_address(0)), {mbarrier{0, arrivals, arrivals, 0, 0}.advanced(), 0});
}

u32 change_mbarrier(thread& self, void* word, mbarrier_change change, const void* code) {
  const auto apply = [&](bits old) -> std::optional<bits> {
    mbarrier state = mbarrier::of(old.low);
    state.bytes += change.bytes;
    state.pending -= change.arrivals;
    state.arrivals -= change.drops ? change.arrivals : 0;
    return bits{state.advanced(), 0};
  };
  const u64 old = modify_for(self, access_to(word, code), std::ref(apply), /*reduces=*/true, order::relaxed).low;
  const mbarrier before = mbarrier::of(old);
  rank_holding_or_trap(self, word);
  block& owner = *shared_memory_owner(self, word, code);
  if (change.arrivals != 0 && (before.pending < change.arrivals || before.unseen != 0))
    trap_early_arrival(self, owner, word);
  if (race_checker* checker = scheduler::instance().checker)
    checker->model.arrive_at(id_of(self), owner.slot, key_of(word));
  note_phase(owner, word, old, *static_cast<u64*>(word));
  if (self.instruction != nullptr && change.arrivals != 0)
    owner.last_arrivals[word] = scheduler::instance().checker->step_of(self);
  return before.parity;
}

void arrive_at(void* word, unsigned bytes) {
  change_mbarrier(engine_call{}.caller, word, {1, static_cast<int>(bytes)}, __builtin_return_address(0));
}

void expect_bytes(void* own, int bytes) {
  change_mbarrier(engine_call{}.caller, own, {0, bytes}, __builtin_return_address(0));
}

bool test_phase(void* own, unsigned parity, order ordering) {
  return has_ended(engine_call{}.caller, own, parity, ordering, access_to(own, __builtin_return_address(0)));
}

bool poll_phase(thread& self, void* own, u32 parity, order ordering) {
  self.activity = "waiting at an mbarrier";
  const bool ended =
      has_ended(self, own, parity, ordering, {own, sizeof(u64), order::relaxed, scope::device, self.instruction});
  self.activity = nullptr;
  return ended;
}

void store_async(void* to, bits value, std::size_t bytes, void* word) {
  const engine_call call;
  thread& self = call.caller;
  scheduler& device = scheduler::instance();
  const u32 cluster_rank = rank_holding_or_trap(self, to);
  if (self.owner.own_cluster->members.size() == 1 || cluster_rank != rank_holding_or_trap(self, word) ||
      reinterpret_cast<std::uintptr_t>(to) % bytes != 0) {
    device.trap(self,
                "made an asynchronous store that is misaligned, in a cluster of one block, or apart from its mbarrier");
  }
  device.maybe_preempt(self);
  block& target = *shared_memory_owner(self, to, __builtin_return_address(0));
  if (device.checker != nullptr) device.checker->store_async(self, to, bytes, word, __builtin_return_address(0));
  device.send({&target, to, value, bytes, static_cast<u64*>(word)});
}

}  // namespace interblock::sim::detail
