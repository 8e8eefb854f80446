// Asynchronous copies: `cp.async`, and bulk copies through the async proxy.
//
// A copy moves its data at once. But for the checker it goes on until a wait completes it, so a read that comes too
// early is a race whatever the schedule.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

struct copy {
  void* to;
  const void* from;
  std::size_t bytes;
  std::size_t zeros = 0;  // that it writes behind those
  bool is_bulk = false;
};

/// The copy joins the thread's next group of its kind.
void start_copy(thread& self, const copy& wanted, const void* code);
void commit_copies(thread& self, bool are_bulk);
/// Completes all groups but the `pending` latest, or only their reads.
void wait_for_copies(thread& self, bool are_bulk, std::size_t pending, bool only_reads);

/// A bulk copy that counts its bytes at an mbarrier of the block that it writes to.
void start_copy_for(thread& self, const copy& wanted, void* mbarrier, const void* code = nullptr);
/// The present phase of an mbarrier of the thread's block also covers all of the thread's `cp.async` so far.
void await_copies_at(thread& self, void* mbarrier);

}  // namespace interblock::sim::detail
