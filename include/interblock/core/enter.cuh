// The first thing that every block does.
#pragma once

#include <interblock/core/chaos.cuh>
#include <interblock/core/fault.cuh>

namespace interblock {
namespace detail {

inline constexpr u64 max_blocks = 0x7FFF'FFFF;

/// One thread's part of `enter`: a single round trip to L2, with the three accesses in flight together.
INTERBLOCK_DEVICE block_state admit(const workspace_view& workspace) {
  header& head = workspace.head();
  const u64 step = entry_word::step(platform::grid_id());
  const u64 blocks = blocks_in_grid();
  chaos_delay(0, step);

  // Relaxed: ranks need only be distinct, and this launch's stamp was written before the launch began. The other stamp
  // may be changing, and is not used.
  const u64 word = platform::fetch_add_relaxed(&head.entry, step);
  const u128 even = platform::load_relaxed(&head.lines[0].stamp);
  const u128 odd = platform::load_relaxed(&head.lines[1].stamp);

  const u64 turn = entry_word::turn(word);
  const u32 rank = entry_word::rank(word);
  const u32 bank = turn & 1;
  const u128 stamp = bank != 0 ? odd : even;
  const bool zeroed = (stamp.low | stamp.high | turn) == 0;
  const bool sealed = zeroed || stamp.high == seal(workspace.fingerprint, turn);
  const bool alone = word == (turn << entry_word::turn_shift) + rank * step && rank < blocks &&
                     !platform::known_to_be_in_use(workspace.base);

  if (INTERBLOCK_UNLIKELY(!sealed || !alone || blocks > max_blocks)) {
    platform::add_relaxed(&head.entry, 0 - step);  // or refused launches would count on into the fault bit
    const auto ours = [&](u128 other) { return seal(other.high, 0) == seal(workspace.fingerprint, 0); };
    if (!zeroed && !ours(even) && !ours(odd)) {
      refuse(workspace, fault_kind::foreign_workspace);
    } else if ((word & entry_word::fault_bit) == 0) {
      refuse(workspace, blocks > max_blocks ? fault_kind::too_many_blocks : fault_kind::overlap);
    } else if (block_in_grid() == 0) {
      // Only a flag: the block that set the bit decides whether and when to trap.
      platform::store_for_host(&workspace.log->refusals[static_cast<u32>(fault_kind::not_reset)], 1);
    }
    return {0, nobody, 0, 0, 0, 0};
  }

  const u64 epoch = next_epoch(stamp.low);
  if (rank + 1 == blocks) {
    // The last block in readies the header for the next launch. Relaxed: the end of the kernel publishes both writes.
    // An addition, where a store could erase the fault bit.
    const u64 next_turn = (turn + 1) & entry_word::turn_mask;
    platform::store_relaxed(&head.lines[bank ^ 1].stamp, {epoch, seal(workspace.fingerprint, next_turn)});
    platform::add_relaxed(&head.entry, ((next_turn - turn) << entry_word::turn_shift) - blocks * step);
  }
  return {epoch, rank, bank, 0, 0, platform::cycles()};
}

/// Zeroes this block's share of the bank that the next launch will use. Nothing else touches it in this launch.
INTERBLOCK_DEVICE void clear_idle_bank(launch_view launch) {
  launch.bank ^= 1;
  const usize words = launch.workspace.bank_bytes / sizeof(u128);
  const usize threads = threads_in_block();
  INTERBLOCK_NO_UNROLL
  for (usize i = launch.rank * threads + thread_in_block(); i < words; i += blocks_in_grid() * threads) {
    launch.cleared<u128>(0)[i] = {};
  }
}

}  // namespace detail

/// Joins the launch and returns the block as a group. Every thread of every block calls it once, before anything else.
/// Afterwards a block may return whenever it likes.
///
/// If the workspace cannot be used, the block ends here and the host gets a report. Under programmatic dependent launch
/// it first waits for the previous grid. A grid has at most 2^31 - 1 blocks.
INTERBLOCK_DEVICE block_group enter(const workspace_ref& workspace) {
  const detail::workspace_view& view = detail::access::view(workspace);
  detail::block_state& state = detail::this_block();
  detail::platform::wait_for_previous_grid();
  if (detail::thread_in_block() == 0) state = detail::admit(view);
  __syncthreads();
  if (state.rank == detail::nobody) detail::platform::exit_thread();

  const detail::launch_view launch{view, state.epoch, state.rank, state.bank};
  detail::platform::let_next_grid_start();
  detail::clear_idle_bank(launch);
  return block_group{launch};
}

}  // namespace interblock
