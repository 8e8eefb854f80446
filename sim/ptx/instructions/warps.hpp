// How the lanes of a warp meet.
#pragma once

#include <interblock/sim/operations.hpp>

#include "../machine.hpp"

namespace interblock::sim::ptx {

/// Waits for the lanes of `mask`, and returns the value of each.
inline const detail::warp_values& exchange(const frame& f, u64 mask, u64 value, bool orders_memory = false) {
  const detail::warp_values& all = detail::exchange_in_warp(static_cast<u32>(mask), value, orders_memory);
  f.thread.path = static_cast<u32>(~all.lanes);
  return all;
}

/// The state of a lane in the caller's warp. Null if there is no such lane, or if it has not started.
inline thread_state* lane_of(const frame& f, u32 lane) {
  auto& threads = f.thread.self.owner.threads;
  const std::size_t number = f.thread.self.number / 32 * 32 + lane;
  return number < threads.size() ? static_cast<thread_state*>(threads[number].interpreter.get()) : nullptr;
}

}  // namespace interblock::sim::ptx
