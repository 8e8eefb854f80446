// How the blocks of a band enter a launch, and how those of a dataflow do so while the previous kernel still runs.
#pragma once

#include <interblock/core/enter.cuh>
#include <interblock/transport/implicit_cluster.cuh>

namespace interblock::detail {

/// The last bytes of a block's dynamic shared memory, where the band's first block says how it was admitted.
struct band_porch {
  u128 verdict;  // the epoch, and [turn 32 | rank 32]
  u64 gate;
};

/// The static shared memory of a kernel that calls `enter_early`.
inline constexpr usize entry_shared_bytes =
    sizeof(block_state) + round_up(sizeof(band_state) + sizeof(u32), sizeof(u128));

/// What a block has in its band. A block without gates is in none.
struct band_shape {
  band_memory memory;
  u32 gates;
};

/// Sets up the gates, and fills each block's state from the first block's.
template <class Band>
INTERBLOCK_DEVICE void form_band(const band_shape& shape, block_state& state) {
  auto& porch = *reinterpret_cast<band_porch*>(last_shared_bytes(sizeof(band_porch)));
  const platform::shared_address gate = platform::block_address_of(&porch.gate);
  const u32 thread = thread_in_block();
  INTERBLOCK_NO_UNROLL
  for (u32 i = thread; i < shape.gates; i += threads_in_block())
    Band::set_up(shape.memory.gates + i * Band::gate_bytes);
  if (thread == 0) {
    band<sizeof porch.verdict, false>::set_up(gate);
    shape.memory.pushed()[0] = shape.memory.pushed()[1] = 0;
  }
  platform::fence_release_own_shared();  // edge "formed": publishes the gates to the blocks that push
  platform::sync_cluster_relaxed();
  platform::fence_acquire_shared();  // edge "formed": receives them
  INTERBLOCK_NO_UNROLL
  for (u32 i = thread; i < shape.gates; i += threads_in_block())
    Band::expect(shape.memory.gates + i * Band::gate_bytes);
  if (thread != 0) return;
  if (platform::block_in_cluster() == 0) {
    const u128 verdict{state.epoch, u64{state.scratch | state.bank} << 32 | state.rank};
    INTERBLOCK_NO_UNROLL
    for (u32 peer = 1; peer < platform::blocks_in_cluster(); ++peer) {
      platform::store_async(platform::map_to_block(platform::block_address_of(&porch.verdict), peer), verdict,
                            platform::map_to_block(gate, peer));
    }
    return;
  }
  band<sizeof porch.verdict, false>::expect(gate);
  // Progress: the first block has passed the barrier, and waits for nothing else.
  while (!tried(platform::try_wait_phase(gate, 0))) {
  }
  platform::fence_acquire_shared();  // edge "ranked": receives the verdict
  const auto first = static_cast<u32>(porch.verdict.high);
  const u32 rank = first == nobody ? nobody : first + platform::block_in_cluster();
  const auto turn = static_cast<u32>(porch.verdict.high >> 32);
  state = block_state::initial(porch.verdict.low, rank, turn & 1);
  state.scratch = turn;
}

/// As `enter`, with consecutive ranks for a band, and an early `admit`. Before they wait for the previous grid, one
/// thread calls `ledger_of(rank)`, and then all call `prepare(launch)`, which a barrier follows.
///
/// Only if the workspace's launches overlap does it begin before that wait. The next launch must then find the header
/// as this one leaves it. The trigger that lets it start orders no memory, so each block that has taken ranks fences
/// first.
template <class Band, class LedgerOf, class Prepare>
INTERBLOCK_DEVICE block_group enter_early(const workspace_view& workspace, bool overlaps, const band_shape& shape,
                                          LedgerOf ledger_of, Prepare prepare) {
  const bool banded = Band::exists && shape.gates != 0;
  const bool leads = thread_in_block() == 0;
  block_state& state = this_block();
  const u32 place = banded ? platform::block_in_cluster() : 0;
  const u32 count = banded ? platform::blocks_in_cluster() : 1;
  platform::note_group_call(0, threads_in_block(), "enter", 0);
  if ((thread_in_block() | place) == 0) {
    if (!overlaps) platform::wait_for_previous_grid();
    if (overlaps) platform::fence_acquire();  // edge "triggered": receives the header
    admit<true>(workspace, state, count);
    if (overlaps) platform::fence_release();  // edge "triggered": publishes to the next launch's admit()
  }
  if (banded) form_band<Band>(shape, state);
  if (Band::exists && leads) this_band() = {banded ? ledger_of(state.rank) : nullptr, shape.memory, threads_in_block()};
  hold_block_for_each_thread();
  leave_if_refused(workspace, nullptr);         // a band is refused as a whole
  if (banded) platform::let_next_grid_start();  // which then has time to form its bands
  const launch_view launch = launch_of(workspace, Band::exists ? Band::farewell : nullptr);
  prepare(launch);

  platform::wait_for_previous_grid();
  // The previous launch may have failed since, or be running in another stream. Relaxed: neither word carries data.
  const u32 faults = leads ? platform::load_relaxed(&workspace.head().faults) : 0;
  const u64 exits = leads ? platform::load_relaxed(&workspace.head().exits) : 0;
  offer_overlap();
  clear_idle_bank(launch);
  // After a vote in its place, ptxas would use no uniform registers.
  __shared__ u32 trouble;
  // With `leads`, ptxas would wait for the loads before clearing.
  if (launch.thread == 0) trouble = faults | (static_cast<u32>(exit_word::turn(exits)) ^ state.scratch);
  __syncthreads();
  // As in `finish_entering`, the branch keeps the kernel's loads behind the wait.
  if (trouble != 0) {
    if (launch.thread == 0) turn_away_late(&workspace.head(), workspace.log, workspace.action);
    end_thread(launch.farewell);
  }
  return block_group{launch, /*holds_block=*/true};
}

/// The block, as the `enter` of a chain or a dataflow returns it. It must be kept to the end of the kernel. A copy is
/// an ordinary `block_group`.
template <class Band>
class band_member : public block_group {
 public:
  INTERBLOCK_DEVICE band_member(block_group&& block, u32 duties)
      : block_group(static_cast<block_group&&>(block)), duties_(duties) {}
  INTERBLOCK_DEVICE band_member(const band_member& other) : block_group(other), duties_(0) {}
  band_member& operator=(const band_member&) = delete;

  INTERBLOCK_DEVICE ~band_member() {
    drop_hold();  // waiting for the band is no work
    if (Band::exists && INTERBLOCK_UNLIKELY(duties_ != 0)) Band::farewell();
  }

 protected:
  mutable u32 duties_;  // a bit for each that is left
};

}  // namespace interblock::detail
