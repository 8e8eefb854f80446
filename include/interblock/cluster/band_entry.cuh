// How the blocks of a band enter a launch, and how those of a dataflow do so while the previous kernel still runs.
#pragma once

#include <interblock/cluster/band.cuh>
#include <interblock/core/enter.cuh>

namespace interblock::detail {

/// The last bytes of a block's dynamic shared memory, where the band's first block says what the entry word held.
struct band_porch {
  u128 verdict;  // the word, and whether it was sound
  u64 gate;
};

/// What a block has in its band. A block without gates is in none.
struct band_shape {
  band_memory memory;
  u32 gates;
};

/// Takes `count` ranks. The last block in waits for the reply to its addition, and no block lets the next grid start
/// before this returns. So a launch that begins early finds the word ready.
INTERBLOCK_DEVICE u128 take_ranks(const workspace_view& workspace, u32 count) {
  u64* word = &workspace.head().entry;
  const u64 step = count * entry::step();
  chaos_delay(0, step);
  const entry mine{platform::fetch_add_relaxed(word, step), count};  // relaxed: ranks need only be distinct
  if (INTERBLOCK_UNLIKELY(!mine.is_sound(workspace))) return {mine.word, 0};
  if (!mine.is_last()) return {mine.word, 1};
  const bool alone = entry_word::rank(platform::fetch_add_relaxed(word, mine.closing())) == blocks_in_grid();
  return {mine.word, alone ? 1U : 0U};
}

/// Sets up the gates, and gives each block's first thread the `verdict` of the first block's.
template <class Band>
INTERBLOCK_DEVICE void form_band(const band_shape& shape, u128& verdict) {
  auto& porch = *reinterpret_cast<band_porch*>(last_shared_bytes(sizeof(band_porch)));
  const platform::chip_address gate = platform::own_address_of(&porch.gate);
  const u32 thread = thread_in_block();
  INTERBLOCK_NO_UNROLL
  for (u32 i = thread; i < shape.gates; i += threads_in_block())
    Band::set_up(shape.memory.gates + i * Band::gate_bytes);
  if (thread == 0) band<sizeof verdict, false>::set_up(gate);
  platform::fence_release_own_shared();  // edge "formed": publishes the gates to the blocks that push
  platform::sync_cluster_relaxed();
  platform::fence_acquire_shared();  // edge "formed": receives them
  if (thread != 0) return;
  if (platform::block_in_cluster() == 0) {
    INTERBLOCK_NO_UNROLL
    for (u32 peer = 1; peer < platform::blocks_in_cluster(); ++peer) {
      platform::store_async(platform::map_to_block(platform::own_address_of(&porch.verdict), peer), verdict,
                            platform::map_to_block(gate, peer));
    }
    return;
  }
  // Progress: the first block has passed the barrier, and waits for nothing else.
  while (!tried(platform::linger_for_phase(gate, 0))) {
  }
  platform::fence_acquire_shared();  // edge "ranked": receives the verdict
  verdict = porch.verdict;
}

/// As `enter`, with consecutive ranks for a band. It touches only the entry word before it waits for the previous grid.
/// In between, one thread calls `ledger_of(rank)`, and then all call `prepare(rank)`, which a barrier follows.
template <class Band, class LedgerOf, class Prepare>
INTERBLOCK_DEVICE block_group enter_early(const workspace_view& workspace, const band_shape& shape, LedgerOf ledger_of,
                                          Prepare prepare) {
  const bool banded = Band::exists && shape.gates != 0;
  const bool leads = thread_in_block() == 0;
  const u32 place = banded ? platform::block_in_cluster() : 0;
  const u32 count = banded ? platform::blocks_in_cluster() : 1;
  block_state& state = this_block();
  u128 verdict{};
  if (leads && place == 0) verdict = take_ranks(workspace, count);
  if (banded) form_band<Band>(shape, verdict);
  entry mine{verdict.low + place, 1};
  const bool sound = verdict.high != 0;
  if (leads) {
    state = {0, nobody, 0, 0, sound ? mine.rank() : nobody, 0, {}, 0};
    if constexpr (Band::exists)
      this_band() = {banded && sound ? ledger_of(mine.rank()) : nullptr, shape.memory, threads_in_block(), 0};
  }
  __syncthreads();
  if (const u32 rank = state.scratch; INTERBLOCK_LIKELY(rank != nobody)) {
    offer_overlap();
    prepare(rank);
  }
  if (leads) {
    platform::wait_for_previous_grid();
    const stamps found{workspace.head()};
    const bool failed = alarm_is_raised(workspace);  // it may have been raised since the ranks were taken
    if (failed && sound) mine.word |= entry_word::fault_bit;
    judge(workspace, state, mine, sound && !failed, found, sound ? 0 : entry::step());
  }
  return finish_entering(workspace, Band::exists ? Band::farewell : nullptr);
}

/// The block, as the `enter` of a chain or a dataflow returns it. It must be kept to the end of the kernel. A copy is
/// an ordinary `block_group`.
template <class Band>
class band_member : public block_group {
 public:
  INTERBLOCK_DEVICE band_member(const block_group& block, u32 duties) : block_group(block), duties_(duties) {}
  INTERBLOCK_DEVICE band_member(const band_member& other) : block_group(other), duties_(0) {}
  band_member& operator=(const band_member&) = delete;

  INTERBLOCK_DEVICE ~band_member() {
    if (Band::exists && INTERBLOCK_UNLIKELY(duties_ != 0)) Band::farewell();
  }

 protected:
  mutable u32 duties_;  // a bit for each that is left
};

}  // namespace interblock::detail
