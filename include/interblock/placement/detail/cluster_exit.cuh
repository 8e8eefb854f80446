// What `cluster_shared` keeps in each block, and how a block leaves its cluster.
//
// A block's shared memory is gone when the block exits, but the kernel may reach it from any other block of the
// cluster. So the last thread of each block stays until all blocks have left.
#pragma once

#include <interblock/transport/mbarrier_list.cuh>

namespace interblock::detail {

enum class cluster_fault : u32 { missing_block = first_code("cluster_shared"), other_call, other_shape, plain };

inline constexpr usize most_bytes_in_cluster_round = 32;

/// The last bytes of each block's dynamic shared memory. placement/detail/cluster_rounds.cuh explains most of it.
struct cluster_header {
  u128 values[2][most_blocks_in_cluster][most_bytes_in_cluster_round / sizeof(u128)];  // by a round's parity
  u32 calls[2][most_blocks_in_cluster];  // what each block took the round for
  mbarrier_list list;
  counted_mbarrier mbarriers[2];
  static constexpr usize mbarriers_at = sizeof values + sizeof calls + sizeof list;

  // This block's arrivals at each block's mbarriers, modulo those of two phases. It adds them to the counts there only
  // when it leaves, which saves a remote access in each round.
  alignas(16) u32 arrival_counts[most_blocks_in_cluster][2];
  u32 leavers;  // blocks that have finished with the cluster's shared memory
  entry_slot entry;
};

INTERBLOCK_DEVICE cluster_header& this_cluster() {
  return *reinterpret_cast<cluster_header*>(allocate_shared(0, sizeof(cluster_header)));
}

/// What the block's last thread does before it exits.
INTERBLOCK_COLD void wait_for_other_blocks() {
  const u32 blocks = platform::blocks_in_cluster();
  cluster_header& header = this_cluster();
  const auto add = [](u32& word, u32 peer, u32 value) {
    if (value != 0) platform::add_in_block(platform::map_to_block(platform::cluster_address_of(&word), peer), value);
  };
  INTERBLOCK_NO_UNROLL
  for (u32 i = 0; i < 2 * blocks; ++i)
    add(header.mbarriers[i % 2].arrivals, i / 2, header.arrival_counts[i / 2][i % 2]);
  platform::fence_release<scope::cluster>();  // edge "gone": publishes the block's accesses to the others' memory
  INTERBLOCK_NO_UNROLL
  for (u32 peer = 0; peer < blocks; ++peer) add(header.leavers, peer, 1);

  // The hardware's barrier is the rest between polls, and as a rule the first poll is the only one. The barrier cannot
  // take the place of the count, since the kernel may use it too; this way such a kernel does not hang. The wait has no
  // limit, since there is no safe way to give up, and the other blocks' own waits have one.
  do {
    platform::sync_cluster_relaxed();
  } while (!tried(platform::load_relaxed(platform::shared_word{&header.leavers}) == blocks));
  platform::fence_acquire_shared();  // edge "gone": receives them, before the memory is given up
  drain_mbarrier_lists();
}

/// The exit hook of every thread.
INTERBLOCK_DEVICE void leave_cluster() {
  if (is_last_to_leave()) wait_for_other_blocks();
}

}  // namespace interblock::detail
