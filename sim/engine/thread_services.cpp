// What a simulated thread asks about itself, and its ways to sleep and to end.
#include "scheduler.hpp"

namespace interblock::sim::detail {

std::uint32_t rest(std::uint32_t at_most, const char* activity, bool for_busy_block) {
  const service call;
  thread& self = call.caller;
  scheduler& device = scheduler::instance();
  const u64 before = device.now();
  self.activity = activity;
  self.rests_for_busy_block = for_busy_block;
  device.park(self, thread::status::resting, at_most);
  self.rests_for_busy_block = false;
  // The loop reads again whatever it still cares about. It has a limit, so it is never taken for a hand-written one.
  self.readings.clear();
  self.fruitless = 0;
  return static_cast<u32>(device.now() - before);
}

// Each rest is longer than the last, so that a loop of tries neither outlasts a wait limit at once nor takes for ever
// to.
std::uint32_t back_off(const char* activity) {
  constexpr u32 step = 100;
  const u32 longest = step * (service{}.caller.misses + 1);
  const bool in_vain = rest(longest, activity) >= longest;
  const service call;
  return call.caller.misses = in_vain ? call.caller.misses + 1 : 0;
}

void sleep(std::uint64_t nanoseconds) {
  const service call;
  scheduler::instance().sleep(call.caller, thread::status::sleeping, nanoseconds);
}

std::uint64_t now() {
  std::optional<service> call;
  if (running != nullptr) ++call.emplace().caller.clock_reads;
  return scheduler::instance().now();
}

void exit_thread() {
  const service call;
  scheduler::instance().exit(call.caller);
}

void trap(const char* reason) {
  const service call;
  scheduler::instance().trap(call.caller, reason);
}

unsigned lane() { return service{}.caller.number % 32; }
unsigned grid_id() { return static_cast<unsigned>(service{}.caller.owner.grid->number); }
unsigned sm_id() {
  const service call;
  return call.caller.owner.slot / scheduler::instance().settings().blocks_per_sm;
}
unsigned char* dynamic_shared() {
  const service call;
  return reinterpret_cast<unsigned char*>(call.caller.owner.peers->memory_of(call.caller.owner.place));
}
unsigned dynamic_shared_bytes() { return static_cast<unsigned>(service{}.caller.owner.grid->call.shared_bytes); }

}  // namespace interblock::sim::detail
