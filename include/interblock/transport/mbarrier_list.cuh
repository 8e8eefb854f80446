// The mbarriers inside a user's struct in shared memory, at which other blocks' remote stores arrive.
//
// No fence and no barrier waits for an `st.async`, and it must not reach a block that has exited. A block may end in
// any wait, and with messages unread. So the block keeps a list of all its mbarriers, each with a count of arrivals
// that tells which phase is the last, and waits for those phases before it exits.
#pragma once

#include <interblock/transport/cluster_entry.cuh>

namespace interblock::detail {

/// What the library keeps in static shared memory about the block's struct.
struct struct_state {
  u32 offset;      // where the struct starts in dynamic shared memory
  u32 first_list;  // 1 more than the offset of the first `mbarrier_list`, or 0; `nobody` if no other block can reach it
};

INTERBLOCK_DEVICE struct_state& this_struct() {
  __shared__ struct_state state;
  return state;
}

struct alignas(16) counted_mbarrier {
  u64 mbarrier;
  u32 arrivals;  // modulo those of two phases; it is right once all blocks have left
};

/// Stands right before its mbarriers.
struct alignas(16) mbarrier_list {
  u32 next;  // as `struct_state::first_list`
  u32 count;
  u32 senders;  // that arrive in each phase

  /// One thread calls it before the cluster's first barrier. Outside a cluster it makes no mbarrier: nothing could use
  /// one, and the memory may be constructed again while the mbarrier is still valid.
  INTERBLOCK_DEVICE void enlist(counted_mbarrier* first, u32 mbarriers, u32 arrivals) {
    if (this_struct().first_list == nobody) return;
    *this = {this_struct().first_list, mbarriers, arrivals};
    this_struct().first_list = static_cast<u32>(reinterpret_cast<u8*>(this) - platform::dynamic_shared()) + 1;
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < mbarriers; ++i) {
      first[i].arrivals = 0;
      platform::init_mbarrier(platform::cluster_address_of(first + i), arrivals);
    }
  }
};

/// Waits for all stores to this block. Progress: no block sends any more, so the stores are in the hardware's hands.
INTERBLOCK_DEVICE void drain_mbarrier_lists() {
  INTERBLOCK_NO_UNROLL
  for (u32 offset = this_struct().first_list; offset != 0;) {
    auto* start = reinterpret_cast<mbarrier_list*>(platform::dynamic_shared() + offset - 1);
    const mbarrier_list list = *start;
    auto* mbarriers = reinterpret_cast<counted_mbarrier*>(start + 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < list.count; ++i) {
      const platform::shared_address at = platform::cluster_address_of(mbarriers + i);
      u32 arrivals = mbarriers[i].arrivals;
      if (list.senders != 1) {
        for (; arrivals % list.senders != 0; ++arrivals) platform::arrive_at(at, 0);  // for senders that gave up
        arrivals /= list.senders;
      }
      while (!tried(platform::test_phase(at, (arrivals + 1) % 2))) {
      }
    }
    offset = list.next;
  }
  platform::fence_acquire_shared();  // edge "drained": receives the stores, before the memory is given up
}

}  // namespace interblock::detail
