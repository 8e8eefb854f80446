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

}  // namespace

void deliver(const async_store& arrived) {
  std::memcpy(arrived.to, &arrived.value, arrived.bytes);
  mbarrier state = mbarrier::of(*arrived.mbarrier);
  if (state.unseen != 0) {
    scheduler::instance().add_finding(
        {finding::type::trap, {}, {}, "a store reached an mbarrier whose last phase nobody had waited for"});
  }
  state.bytes -= static_cast<int>(arrived.bytes);
  *arrived.mbarrier = state.advanced();
  scheduler::instance().changed(arrived.mbarrier);
}

void init_mbarrier(void* own, unsigned arrivals) {
  if (arrivals - 1 >= mbarrier::most) scheduler::instance().trap(engine_call{}.caller, "gave an mbarrier a bad count");
  if (race_checker* checker = scheduler::instance().checker)  // mbarrier.init is not atomic
    checker->plain_access(engine_call{}.caller, own, sizeof(u64), true, __builtin_return_address(0));
  store(access_to(own, __builtin_return_address(0)), {mbarrier{0, arrivals, arrivals, 0, 0}.advanced(), 0});
}

void arrive_at(void* word, unsigned bytes) {
  const auto arrive = [](u64 old, u64 expected) {
    mbarrier state = mbarrier::of(old);
    state.bytes += static_cast<int>(expected);
    --state.pending;
    return state.advanced();
  };
  const auto before =
      mbarrier::of(modify(access_to(word, __builtin_return_address(0)), {arrive, bytes, modification::form::reduce}));
  if (before.pending == 0 || before.unseen != 0) {
    scheduler::instance().trap(
        engine_call{}.caller,
        "arrived at an mbarrier before its last phase was over and waited for; was it overwritten?");
  }
}

void expect_bytes(void* own, int bytes) {
  const auto expect = [](u64 old, u64 more) {
    mbarrier state = mbarrier::of(old);
    state.bytes += static_cast<int>(more);
    return state.advanced();
  };
  modify(access_to(own, __builtin_return_address(0)), {expect, static_cast<u64>(bytes), modification::form::reduce});
}

bool test_phase(void* own, unsigned parity) {
  const engine_call call;
  scheduler& device = scheduler::instance();
  if (rank_holding_or_trap(call.caller, own) != call.caller.owner.cluster_rank)
    device.trap(call.caller, "waited at another block's mbarrier");
  auto state = mbarrier::of(load_for(call.caller, access_to(own, __builtin_return_address(0)), false).low);
  if (state.parity == parity) return false;
  state.unseen = 0;
  *static_cast<u64*>(own) = state.advanced();
  if (device.checker != nullptr)
    device.checker->model.see_phase(id_of(call.caller), reinterpret_cast<std::uintptr_t>(own));
  return true;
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
