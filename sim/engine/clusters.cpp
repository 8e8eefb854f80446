#include "clusters.hpp"

#include <cstring>

#include "atomics.hpp"
#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

/// It lies in the 8 bytes of the real one, so waiting threads and the checker treat it as any atomic word.
struct mbarrier {
  static constexpr u32 most = (1U << 20) - 1;

  std::int64_t bytes : 22;  // expected, less those that have come
  u64 pending : 20;
  u64 arrivals : 20;
  u64 parity : 1;
  u64 unseen : 1;  // whether no wait has found the last phase over, which must happen before the next begins

  static mbarrier of(u64 word) {
    mbarrier state{};
    std::memcpy(&state, &word, sizeof word);
    return state;
  }

  /// Starts the next phase if this one is over.
  [[nodiscard]] u64 settled() {
    if (pending == 0 && bytes == 0) *this = {0, arrivals, arrivals, parity == 0, 1};
    u64 word = 0;
    std::memcpy(&word, this, sizeof word);
    return word;
  }
};

u32 place_of(thread& caller, const void* address) {
  const std::optional<u32> place = caller.owner.peers->holder(address);
  if (!place) scheduler::instance().trap(caller, "used an address outside the cluster's dynamic shared memory");
  return *place;
}

atomic_access on(const void* word, const void* code) {
  return {word, sizeof(u64), order::relaxed, scope::device, code, true};
}

}  // namespace

cluster::cluster(u32 blocks, std::size_t shared_bytes)
    : members(blocks), stride_(blocks == 1 ? shared_bytes : (shared_bytes + alike - 1) / alike * alike) {
  constexpr char rubbish = '\xCD';
  storage_.assign(stride_ * blocks + alike + sizeof(bits), rubbish);
  // Aligned as little as CUDA promises.
  memory_ = {storage_.data() + (sizeof(bits) - reinterpret_cast<std::uintptr_t>(storage_.data())) % alike,
             stride_ * blocks};
}

block* reach(thread& by, const void* address, const void* code) {
  const cluster& peers = *by.owner.peers;
  const std::optional<u32> place = peers.holder(address);
  if (!place) return nullptr;
  block* holder = peers.members[*place];
  if (holder != nullptr && holder->has_run) return holder;
  scheduler& device = scheduler::instance();
  device.trap(by,
              "reached the shared memory of block " + std::to_string(*place) + " of its cluster, which " +
                  (holder == nullptr ? "has exited" : "has not started") +
                  (device.checker != nullptr ? ", at " + device.checker->locate(by, code) : ""),
              finding::type::absent_block);
}

void deliver(const parcel& arrived) {
  std::memcpy(arrived.to, &arrived.value, arrived.bytes);
  mbarrier state = mbarrier::of(*arrived.mbarrier);
  if (state.unseen != 0) {
    scheduler::instance().add_finding(
        {finding::type::trap, {}, {}, "a store reached an mbarrier whose last phase nobody had waited for"});
  }
  state.bytes -= static_cast<int>(arrived.bytes);
  *arrived.mbarrier = state.settled();
  scheduler::instance().changed(arrived.mbarrier);
}

unsigned blocks_in_cluster() {
  const service call;
  return scheduler::instance().settings().clusters ? call.caller.owner.peers->members.size() : 0;
}

unsigned block_in_cluster() { return service{}.caller.owner.place; }
unsigned block_holding(const void* shared) { return place_of(service{}.caller, shared); }

void* map_to_block(const void* shared, unsigned place) {
  const service call;
  const cluster& peers = *call.caller.owner.peers;
  if (place >= peers.members.size()) scheduler::instance().trap(call.caller, "named a block outside its cluster");
  return peers.memory_of(place) + (static_cast<const char*>(shared) - peers.memory_of(place_of(call.caller, shared)));
}

void init_mbarrier(void* own, unsigned arrivals) {
  if (arrivals - 1 >= mbarrier::most) scheduler::instance().trap(service{}.caller, "gave an mbarrier a bad count");
  if (race_checker* checker = scheduler::instance().checker)  // it is no atomic operation
    checker->plain_access(service{}.caller, own, sizeof(u64), true, __builtin_return_address(0));
  store(on(own, __builtin_return_address(0)), {mbarrier{0, arrivals, arrivals, 0, 0}.settled(), 0});
}

void arrive_at(void* word, unsigned bytes) {
  const auto arrive = [](u64 old, u64 expected) {
    mbarrier state = mbarrier::of(old);
    state.bytes += static_cast<int>(expected);
    --state.pending;
    return state.settled();
  };
  const auto before =
      mbarrier::of(modify(on(word, __builtin_return_address(0)), {arrive, bytes, modification::form::reduce}));
  if (before.pending == 0 || before.unseen != 0) {
    scheduler::instance().trap(
        service{}.caller, "arrived at an mbarrier before its last phase was over and waited for; was it overwritten?");
  }
}

void expect_bytes(void* own, int bytes) {
  const auto expect = [](u64 old, u64 more) {
    mbarrier state = mbarrier::of(old);
    state.bytes += static_cast<int>(more);
    return state.settled();
  };
  modify(on(own, __builtin_return_address(0)), {expect, static_cast<u64>(bytes), modification::form::reduce});
}

bool test_phase(void* own, unsigned parity) {
  const service call;
  scheduler& device = scheduler::instance();
  if (place_of(call.caller, own) != call.caller.owner.place)
    device.trap(call.caller, "waited at another block's mbarrier");
  auto state = mbarrier::of(serve_load(call.caller, on(own, __builtin_return_address(0)), false).low);
  if (state.parity == parity) return false;
  state.unseen = 0;
  *static_cast<u64*>(own) = state.settled();
  if (device.checker != nullptr)
    device.checker->model.see_phase(id_of(call.caller), reinterpret_cast<std::uintptr_t>(own));
  return true;
}

void store_async(void* to, bits value, std::size_t bytes, void* word) {
  const service call;
  thread& self = call.caller;
  scheduler& device = scheduler::instance();
  const u32 place = place_of(self, to);
  if (self.owner.peers->members.size() == 1 || place != place_of(self, word) ||
      reinterpret_cast<std::uintptr_t>(to) % bytes != 0) {
    device.trap(self,
                "made an asynchronous store that is misaligned, in a cluster of one block, or apart from its mbarrier");
  }
  device.maybe_preempt(self);
  block& target = *reach(self, to, __builtin_return_address(0));
  if (device.checker != nullptr) device.checker->store_async(self, to, bytes, word, __builtin_return_address(0));
  device.post({&target, to, value, bytes, static_cast<u64*>(word)});
}

void release_own_shared() {
  const service call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.release_own_shared(id_of(call.caller));
}

void acquire_shared() {
  const service call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.acquire_shared(id_of(call.caller));
}

}  // namespace interblock::sim::detail
