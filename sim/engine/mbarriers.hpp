// mbarriers, and the asynchronous stores that complete on them. operations.hpp has the simpler forms.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// Lets an asynchronous store arrive: writes the value, and counts its bytes at the store's mbarrier.
void deliver(const async_store& arrived);

/// Counts the bytes of a bulk copy that has just started, and whose data is there.
void count_bytes(thread& self, void* word, std::size_t bytes);

struct mbarrier_change {
  u32 arrivals = 0;
  int bytes = 0;       // that the phase is to wait for; negative for bytes that have come
  bool drops = false;  // whether later phases need so many arrivals fewer
};

/// Relaxed, at an mbarrier of any block of the cluster. Returns the parity of the phase that the change was for.
u32 change_mbarrier(thread& self, void* word, mbarrier_change change, const void* code);

/// As `test_phase`, but the engine parks a thread that keeps failing. With `order::acquire` a test that succeeds
/// receives the phase's asynchronous accesses. The arrivals are the caller's to acquire, by a fence.
bool poll_phase(thread& self, void* own, u32 parity, order ordering);

}  // namespace interblock::sim::detail
