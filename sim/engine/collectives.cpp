#include "collectives.hpp"

#include <algorithm>

#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

/// A barrier with a count of threads counts each warp as 32, also if lanes have returned or never existed.
std::size_t absent_lanes(const block& owner, const block_barrier& at) {
  if (at.wanted == 0 || static_cast<std::size_t>(owner.alive) == 32 * owner.warps.size()) return 0;
  std::size_t absent = 0;
  u32 counted = 0;
  for (const thread* member : at.arrived) {
    const u32 number = member->number / 32;
    if ((counted >> number & 1) == 0) absent += 32 - __builtin_popcount(owner.warps[number].alive);
    counted |= 1U << number;
  }
  return absent;
}

void complete_if_full(block& owner, block_barrier& at) {
  const std::size_t wanted = at.wanted != 0 ? at.wanted : owner.alive;
  if (at.arrived.size() + at.passed + absent_lanes(owner, at) < std::max<std::size_t>(wanted, 1)) return;
  scheduler& device = scheduler::instance();
  if (owner.observer && at.passed == 0) {
    const auto lower = [](const thread* a, const thread* b) { return a->number < b->number; };
    const u32 first = at.wanted != 0 ? (*std::min_element(at.arrived.begin(), at.arrived.end(), lower))->number : 0;
    owner.observer->threads_met(owner, first, at.wanted != 0 ? at.wanted : owner.threads.size());
  }
  if (device.checker != nullptr && !at.arrived.empty()) {
    device.checker->model.receive(id_of(*at.arrived.front()), at.released, order::acquire);
    device.checker->model.barrier(device.checker->ids_of(at.arrived));
  }
  for (thread* member : at.arrived) {
    member->vote_result = {at.yes, static_cast<int>(at.arrived.size())};
    device.wake(*member);
  }
  at.arrived.clear();
  at.yes = at.passed = 0;
  at.released = {};
}

block_barrier& come_to_barrier(thread& self, int id, int threads) {
  block_barrier& at = self.owner.barriers.at(id);
  if (at.arrived.size() + at.passed != 0 && at.wanted != threads) {
    scheduler::instance().trap(
        self, "came to barrier " + std::to_string(id) + " with another thread count than those waiting there");
  }
  at.wanted = threads;
  return at;
}

/// Returns whether the collective was complete, and has therefore been removed from the warp's list.
bool complete_if_full(block& owner, u32 warp_number, std::size_t collective_number) {
  warp& lanes = owner.warps[warp_number];
  const warp_collective& at = lanes.collectives[collective_number];
  if (at.values->lanes != (at.mask & lanes.alive)) return false;
  scheduler& device = scheduler::instance();
  if (owner.observer && at.mask == ~0U && at.orders_memory) {
    const u32 first = warp_number * 32;
    owner.observer->threads_met(owner, first, std::min<u32>(32, owner.threads.size() - first));
  }
  std::vector<thread*> members;
  for (u32 left = at.values->lanes; left != 0; left &= left - 1) {
    thread& member = owner.threads[warp_number * 32 + __builtin_ctz(left)];
    member.warp_result = at.values;
    if (at.orders_memory) members.push_back(&member);
    device.wake(member);
  }
  if (device.checker != nullptr && at.orders_memory) device.checker->model.barrier(device.checker->ids_of(members));
  lanes.collectives.erase(lanes.collectives.begin() + static_cast<std::ptrdiff_t>(collective_number));
  return true;
}

void complete_if_full(cluster& own_cluster) {
  if (own_cluster.arrived == 0 || own_cluster.arrived < own_cluster.alive) return;
  own_cluster.arrived = 0;
  own_cluster.released[++own_cluster.phase % 2] = {};
  for (thread* member : std::exchange(own_cluster.waiting, {})) scheduler::instance().wake(*member);
}

}  // namespace

void arrive_in_cluster(order ordering) {
  const engine_call call;
  thread& self = call.caller;
  scheduler& device = scheduler::instance();
  cluster& own_cluster = *self.owner.own_cluster;
  if (self.cluster_phase) device.trap(self, "arrived at the cluster's barrier twice, with no wait between");
  self.cluster_phase = own_cluster.phase;
  if (device.checker != nullptr)
    own_cluster.released[own_cluster.phase % 2].join(device.checker->model.arrive(id_of(self), ordering));
  ++own_cluster.arrived;
  complete_if_full(own_cluster);
}

void wait_in_cluster(order ordering) {
  const engine_call call;
  thread& self = call.caller;
  scheduler& device = scheduler::instance();
  cluster& own_cluster = *self.owner.own_cluster;
  if (!self.cluster_phase) device.trap(self, "waited at the cluster's barrier, and had not arrived");
  if (self.cluster_phase == own_cluster.phase) {
    own_cluster.waiting.push_back(&self);
    device.suspend(self, thread::status::at_cluster_barrier);
  } else {
    device.yield(self);
  }
  const u64 phase = *std::exchange(self.cluster_phase, std::nullopt);
  if (device.checker != nullptr) device.checker->model.receive(id_of(self), own_cluster.released[phase % 2], ordering);
}

void pass_barrier(int id, int threads) {
  const engine_call call;
  block_barrier& at = come_to_barrier(call.caller, id, threads);
  if (race_checker* checker = scheduler::instance().checker)
    at.released.join(checker->model.arrive(id_of(call.caller), order::release));
  ++at.passed;
  complete_if_full(call.caller.owner, at);
  scheduler::instance().yield(call.caller);
}

votes barrier(int id, int threads, bool vote) {
  const engine_call call;
  thread& self = call.caller;
  block_barrier& at = come_to_barrier(self, id, threads);
  at.yes += vote ? 1 : 0;
  at.arrived.push_back(&self);
  self.state = thread::status::at_barrier;
  complete_if_full(self.owner, at);
  self.context.suspend();  // even the last thread to arrive, so that any thread may be the first to go on
  return self.vote_result;
}

const warp_values& exchange_in_warp(std::uint32_t mask, std::uint64_t value, bool orders_memory) {
  const engine_call call;
  thread& self = call.caller;
  const u32 lane = self.number % 32;
  if ((mask >> lane & 1) == 0)
    scheduler::instance().trap(self, "called a warp's collective with a mask that leaves it out");
  auto& collectives = self.owner.warps[self.number / 32].collectives;
  auto at = std::find_if(collectives.begin(), collectives.end(), [&](const warp_collective& open) {
    return open.mask == mask && open.orders_memory == orders_memory;
  });
  if (at == collectives.end()) at = collectives.insert(at, {mask, orders_memory, std::make_shared<warp_values>()});
  at->values->of_lane[lane] = value;
  at->values->lanes |= 1U << lane;
  self.state = thread::status::in_warp_collective;
  complete_if_full(self.owner, self.number / 32, at - collectives.begin());
  self.context.suspend();
  return self.warp_result_copy = *self.warp_result;
}

void leave_collectives(thread& leaver) {
  block& owner = leaver.owner;
  --owner.alive;
  --owner.own_cluster->alive;
  if (leaver.cluster_phase == owner.own_cluster->phase) --owner.own_cluster->arrived;
  if (owner.observer && owner.alive == 0) owner.observer->block_exited(owner);
  complete_if_full(*owner.own_cluster);
  warp& lanes = owner.warps[leaver.number / 32];
  lanes.alive &= ~(1U << (leaver.number % 32));
  for (block_barrier& at : owner.barriers) complete_if_full(owner, at);
  for (std::size_t i = 0; i < lanes.collectives.size();) {
    if (!complete_if_full(owner, leaver.number / 32, i)) ++i;
  }
}

}  // namespace interblock::sim::detail
