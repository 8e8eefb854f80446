// The mbarriers inside a user's struct in shared memory, which only the struct's own block uses.
//
// `roles` constructs its struct anew in each `play`, and PTX lets nothing overwrite an mbarrier that is still valid. So
// the block keeps a list of them, and invalidates them first.
#pragma once

#include <interblock/core/detail/block_state.cuh>

namespace interblock::detail {

/// Stands right before its mbarriers.
struct alignas(u64) block_mbarriers {
  u32 next;  // as `block_state::mbarriers`
  u32 count;

  /// One thread calls it, and then initialises so many mbarriers if it returns true. It is false outside the dynamic
  /// shared memory, where no struct of a role can be.
  INTERBLOCK_DEVICE bool enlist(u32 mbarriers) {
    const usize offset = reinterpret_cast<usize>(this) - reinterpret_cast<usize>(platform::dynamic_shared());
    if (offset >= platform::dynamic_shared_bytes()) return false;
    *this = {this_block().mbarriers, mbarriers};
    this_block().mbarriers = static_cast<u32>(offset) + 1;
    return true;
  }
};

/// One thread calls it, once the whole block has finished with them.
INTERBLOCK_DEVICE void invalidate_block_mbarriers() {
  INTERBLOCK_NO_UNROLL
  while (this_block().mbarriers != 0) {
    auto* list = reinterpret_cast<block_mbarriers*>(platform::dynamic_shared() + this_block().mbarriers - 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < list->count; ++i) platform::invalidate_mbarrier(platform::block_address_of(list + 1 + i));
    this_block().mbarriers = list->next;
  }
}

}  // namespace interblock::detail
