// How the blocks of a cluster enter a launch together, and how a block picks the thread that leaves last.
//
// A block may wait only for lower ranks and for its own cluster, whose blocks start together. So the cluster's first
// block takes consecutive ranks for all of them, and a cluster is admitted or refused as a whole.
#pragma once

#include <interblock/core/detail/shared_memory.cuh>
#include <interblock/core/detail/wait.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/transport/route.cuh>

namespace interblock::detail {

INTERBLOCK_DEVICE entry_slot& this_entry_slot() {
  return *reinterpret_cast<entry_slot*>(allocate_shared(0, sizeof(entry_slot)));
}

/// Whether the calling thread is the one to call `admit`, and how many ranks it takes.
INTERBLOCK_DEVICE bool admits(bool in_cluster) {
  return (thread_in_block() | (in_cluster ? platform::block_in_cluster() : 0)) == 0;
}
INTERBLOCK_DEVICE u32 ranks_to_take(bool in_cluster) { return in_cluster ? platform::blocks_in_cluster() : 1; }

/// Fills the state of each block of the cluster from that of the first, whose first thread has called `admit`.
///
/// No block may reach into another before that one has started and has set its memory up. So all threads call
/// `set_up` with their number, and then meet at the cluster's barrier. That publishes what `set_up` wrote to the
/// block's own shared memory, and with `PublishesAll`, at the price of a full fence, also what it wrote elsewhere.
template <bool PublishesAll, class SetUp>
INTERBLOCK_DEVICE void enter_cluster(SetUp set_up) {
  entry_slot& slot = this_entry_slot();
  const platform::shared_address mbarrier = platform::block_address_of(&slot.mbarrier);
  const auto present = static_cast<u32>(__syncthreads_count(1));  // a thread that has returned will never leave
  if (INTERBLOCK_UNLIKELY(platform::same_in_warp(present != threads_in_block()))) require_first_thread();
  set_up(present);
  if (thread_in_block() == 0) {
    platform::init_mbarrier(mbarrier, 1);
    slot.staying = present;
  }
  if constexpr (PublishesAll) {
    platform::sync_cluster();
  } else {
    platform::fence_release_own_shared();  // edge "set up": publishes the mbarriers to the blocks that store to them
    platform::sync_cluster_relaxed();
    platform::fence_acquire_shared();  // edge "set up": receives them
  }

  block_state& state = this_block();
  if (platform::block_in_cluster() == 0) {
    // The first warp shares the stores, unless it is short or some of its threads have returned.
    const u32 senders = __ballot_sync(all_lanes, 1) == all_lanes ? warp_threads : 1;
    if (thread_in_block() >= senders) return;
    const u128 admission{state.epoch, u64{state.spare | state.scratch_copy} << 32 | state.rank};
    INTERBLOCK_NO_UNROLL
    for (u32 peer = 1 + thread_in_block(); peer < platform::blocks_in_cluster(); peer += senders) {
      platform::store_async(platform::map_to_block(platform::block_address_of(&slot.admission), peer), admission,
                            platform::map_to_block(mbarrier, peer));
    }
    return;
  }
  if (thread_in_block() != 0) return;
  platform::arrive_at(mbarrier, sizeof slot.admission);
  // Progress: the first block has passed the barrier, and waits for nothing else.
  while (!tried(platform::try_wait_phase(mbarrier, 0))) {
  }
  platform::fence_acquire_shared();  // edge "admitted": receives the admission
  const auto first = static_cast<u32>(slot.admission.high);
  const auto launches = static_cast<u32>(slot.admission.high >> 32);
  state = block_state::initial(slot.admission.low, first == nobody ? nobody : first + platform::block_in_cluster(),
                               launches & 1);
  state.spare = launches;
}

/// A block must not exit while another can still reach its shared memory, so one of its threads has to stay behind.
/// Each thread calls this as it leaves, and only the last gets true. The others exit, so that they cannot stall the
/// block's barriers.
INTERBLOCK_DEVICE bool is_last_to_leave() {
  platform::fence_release<scope::block>();  // edge "left": publishes the thread's accesses to the last thread
  if (platform::fetch_add_relaxed(platform::shared_word{&this_entry_slot().staying}, ~0U) != 1) return false;
  platform::fence_acquire<scope::block>();  // edge "left": receives them
  return true;
}

}  // namespace interblock::detail
