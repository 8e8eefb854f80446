// How the blocks of a cluster start and end together.
#pragma once

#include <interblock/core/enter.cuh>
#include <interblock/transport/mbarrier_list.cuh>

namespace interblock::detail {

inline constexpr usize most_bytes_in_cluster_round = 32;

/// The last bytes of each block's dynamic shared memory.
struct cluster_header {
  u128 values[2][most_blocks_in_cluster][most_bytes_in_cluster_round / sizeof(u128)];  // by a round's parity
  u32 calls[2][most_blocks_in_cluster];  // what each block took the round for
  inflow rounds;
  gate gates[2];
  static constexpr usize gates_at = sizeof values + sizeof calls + sizeof rounds;
  // This block's arrivals at each block's gates, modulo those of two phases. It adds them there when it leaves.
  alignas(16) u32 knocks[most_blocks_in_cluster][2];
  block_state admitted;  // the first block's, for the others to copy
  u32 memory;            // as in `role_state`, for other blocks' reports
  u32 leavers;           // blocks that have done with all shared memory
};

INTERBLOCK_DEVICE cluster_header& this_cluster() {
  return *reinterpret_cast<cluster_header*>(last_shared_bytes(sizeof(cluster_header)));
}

/// What the block's last thread does before it exits.
INTERBLOCK_COLD void outstay_peers() {
  const u32 blocks = platform::blocks_in_cluster();
  cluster_header& header = this_cluster();
  const auto add = [](u32& word, u32 peer, u32 value) {
    if (value != 0) platform::add_in_block(platform::map_to_block(platform::cluster_address_of(&word), peer), value);
  };
  INTERBLOCK_NO_UNROLL
  for (u32 i = 0; i < 2 * blocks; ++i) add(header.gates[i % 2].arrivals, i / 2, header.knocks[i / 2][i % 2]);
  platform::fence_release<scope::cluster>();  // edge "left": publishes the block's accesses to its peers' memory
  INTERBLOCK_NO_UNROLL
  for (u32 peer = 0; peer < blocks; ++peer) add(header.leavers, peer, 1);
  // The hardware's barrier is the rest between polls, and as a rule the first is the only one. It cannot take the
  // count's place, since the kernel may use it too; that way it does not hang. There is no limit, since there is no
  // safe way to give up, and the peers' own waits have one.
  do {
    platform::sync_cluster_relaxed();
  } while (!tried(platform::load_relaxed(platform::shared_word{&header.leavers}) == blocks));
  platform::fence_acquire_shared();  // edge "left": receives them, before the memory is given up
  drain_inflows();
}

/// Every thread's last act. Only the last of a block stays, so the others count as exited at the block's barriers.
INTERBLOCK_DEVICE void leave_cluster() {
  platform::fence_release<scope::block>();  // edge "done": publishes the thread's accesses to the last one
  if (platform::fetch_add_relaxed(platform::shared_word{&this_role().staying}, ~0U) != 1) return;
  platform::fence_acquire<scope::block>();  // edge "done": receives them
  outstay_peers();
}

/// As `enter`. The first block takes ranks for all, so a cluster is admitted or refused as a whole. One thread of each
/// block calls `construct`, and nobody returns before all have.
template <class Construct>
INTERBLOCK_DEVICE block_group enter_cluster(const workspace_view& workspace, Construct construct) {
  const u32 blocks = platform::blocks_in_cluster();
  const u32 place = platform::block_in_cluster();
  const bool leads = thread_in_block() == 0;
  cluster_header& header = this_cluster();
  if (leads) {
    platform::wait_for_previous_grid();  // `construct` runs the user's code
    if (place == 0) admit(workspace, header.admitted, blocks);
    construct();
    header.memory = this_role().memory;
    header.leavers = 0;
    INTERBLOCK_MEMSET(header.knocks, 0, sizeof header.knocks);
    this_role().staying = threads_in_block();
    header.rounds.enlist(header.gates, 2, blocks);
  }
  platform::sync_cluster();
  if (leads) {
    block_state& state = this_block();
    state = *platform::map_to_block(&header.admitted, 0);
    if (state.rank != nobody) state.rank += place;
  }
  return finish_entering(workspace, leave_cluster);
}

}  // namespace interblock::detail
