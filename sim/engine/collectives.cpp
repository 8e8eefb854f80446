#include "collectives.hpp"

#include <algorithm>

#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

void complete_if_full(block& owner, meeting& at) {
  const std::size_t wanted = at.wanted != 0 ? at.wanted : owner.alive;
  if (at.present.empty() || at.present.size() < wanted) return;
  scheduler& device = scheduler::instance();
  if (owner.observer) {
    const auto lower = [](const thread* a, const thread* b) { return a->number < b->number; };
    const u32 first = at.wanted != 0 ? (*std::min_element(at.present.begin(), at.present.end(), lower))->number : 0;
    owner.observer->threads_met(owner, first, at.wanted != 0 ? at.wanted : owner.threads.size());
  }
  if (device.checker != nullptr) device.checker->model.barrier(device.checker->ids_of(at.present));
  for (thread* member : at.present) {
    member->counted = {at.yes, static_cast<int>(at.present.size())};
    device.wake(*member);
  }
  at.present.clear();
  at.yes = 0;
}

/// Returns whether it did, and so removed the meeting.
bool complete_if_full(block& owner, u32 warp_number, std::size_t meeting_number) {
  warp& lanes = owner.warps[warp_number];
  const warp_meeting& at = lanes.meetings[meeting_number];
  if (at.values->lanes != (at.mask & lanes.alive)) return false;
  scheduler& device = scheduler::instance();
  if (owner.observer && at.mask == ~0U && at.orders_memory) {
    const u32 first = warp_number * 32;
    owner.observer->threads_met(owner, first, std::min<u32>(32, owner.threads.size() - first));
  }
  std::vector<thread*> members;
  for (u32 left = at.values->lanes; left != 0; left &= left - 1) {
    thread& member = owner.threads[warp_number * 32 + __builtin_ctz(left)];
    member.met = at.values;
    if (at.orders_memory) members.push_back(&member);
    device.wake(member);
  }
  if (device.checker != nullptr && at.orders_memory) device.checker->model.barrier(device.checker->ids_of(members));
  lanes.meetings.erase(lanes.meetings.begin() + static_cast<std::ptrdiff_t>(meeting_number));
  return true;
}

void complete_if_full(cluster& peers) {
  if (peers.at_barrier.empty() || peers.at_barrier.size() < peers.alive) return;
  scheduler& device = scheduler::instance();
  if (race_checker* checker = device.checker) {
    if (!peers.releasing.empty()) checker->model.cluster_barrier(checker->ids_of(peers.releasing));
    checker->model.relaxed_barrier(checker->ids_of(peers.at_barrier));
  }
  peers.releasing.clear();
  for (thread* member : std::exchange(peers.at_barrier, {})) device.wake(*member);
}

}  // namespace

void cluster_barrier(bool orders_memory) {
  const service call;
  thread& self = call.caller;
  cluster& peers = *self.owner.peers;
  peers.at_barrier.push_back(&self);
  if (orders_memory) peers.releasing.push_back(&self);
  self.state = thread::status::at_cluster_barrier;
  complete_if_full(peers);
  self.context.suspend();
}

votes barrier(int id, int threads, bool vote) {
  const service call;
  thread& self = call.caller;
  scheduler& device = scheduler::instance();
  meeting& at = self.owner.barriers.at(id);
  if (!at.present.empty() && at.wanted != threads) {
    device.trap(self, "came to barrier " + std::to_string(id) + " with another thread count than those waiting there");
  }
  at.wanted = threads;
  at.yes += vote ? 1 : 0;
  at.present.push_back(&self);
  self.state = thread::status::at_barrier;
  complete_if_full(self.owner, at);
  self.context.suspend();  // the last to come has no head start
  return self.counted;
}

const warp_values& meet_warp(std::uint32_t mask, std::uint64_t value, bool orders_memory) {
  const service call;
  thread& self = call.caller;
  const u32 lane = self.number % 32;
  if ((mask >> lane & 1) == 0)
    scheduler::instance().trap(self, "called a warp's collective with a mask that leaves it out");
  auto& meetings = self.owner.warps[self.number / 32].meetings;
  auto at = std::find_if(meetings.begin(), meetings.end(), [&](const warp_meeting& open) {
    return open.mask == mask && open.orders_memory == orders_memory;
  });
  if (at == meetings.end()) at = meetings.insert(at, {mask, orders_memory, std::make_shared<warp_values>()});
  at->values->of_lane[lane] = value;
  at->values->lanes |= 1U << lane;
  self.state = thread::status::in_warp;
  complete_if_full(self.owner, self.number / 32, at - meetings.begin());
  self.context.suspend();
  return self.lanes_met = *self.met;
}

void leave_collectives(thread& leaver) {
  block& owner = leaver.owner;
  --owner.alive;
  --owner.peers->alive;
  if (owner.observer && owner.alive == 0) owner.observer->block_exited(owner);
  complete_if_full(*owner.peers);
  for (meeting& at : owner.barriers) complete_if_full(owner, at);
  warp& lanes = owner.warps[leaver.number / 32];
  lanes.alive &= ~(1U << (leaver.number % 32));
  for (std::size_t i = 0; i < lanes.meetings.size();) {
    if (!complete_if_full(owner, leaver.number / 32, i)) ++i;
  }
}

}  // namespace interblock::sim::detail
