// The first thing that every block does.
#pragma once

#include <interblock/core/chaos.cuh>
#include <interblock/core/fault.cuh>

namespace interblock {
namespace detail {

inline constexpr u64 most_blocks_to_overlap = 1024;

/// Says why the header was not as a block expected, and takes the block's step back, or refused launches would count on
/// into the fault bit. Out of line: a kernel starts with cold instruction caches, and a jump over code costs a miss.
INTERBLOCK_COLD void turn_away(header* head, fault_log* log, on_fault action, bool foreign, u64 word, u64 step) {
  // Relaxed: alarms and counts, which carry no data.
  platform::add_relaxed(&head->entry, 0 - step);
  if (!foreign && (word & entry_word::fault_bit) != 0) {
    // Only a flag: the block that set the bit decides whether and when to trap.
    if (block_in_grid() == 0) platform::store_for_host(&log->refusals[static_cast<u32>(fault_kind::not_reset)], 1);
    return;
  }
  const fault_kind kind = foreign                         ? fault_kind::foreign_workspace
                          : blocks_in_grid() > max_blocks ? fault_kind::too_many_blocks
                                                          : fault_kind::overlap;
  platform::store_for_host(&log->refusals[static_cast<u32>(kind)], 1);
  platform::or_relaxed(&head->entry, entry_word::fault_bit);
  platform::store_relaxed(&head->faults, fault_log::capacity);
  if (action == on_fault::trap) trap_after(0);
}

/// What the entry word held when a block took `count` ranks.
struct entry {
  u64 word;
  u32 count;

  [[nodiscard]] static INTERBLOCK_DEVICE u64 step() { return entry_word::step(platform::grid_id()); }
  [[nodiscard]] INTERBLOCK_DEVICE u64 turn() const { return entry_word::turn(word); }
  [[nodiscard]] INTERBLOCK_DEVICE u64 next_turn() const { return (turn() + 1) & entry_word::turn_mask; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 rank() const { return entry_word::rank(word); }
  [[nodiscard]] INTERBLOCK_DEVICE bool is_last() const { return rank() + count == blocks_in_grid(); }

  /// Whether it shows no fault and no other launch.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_sound(const workspace_view& workspace) const {
    return word == (turn() << entry_word::turn_shift) + rank() * step() && rank() < blocks_in_grid() &&
           !platform::known_to_be_in_use(workspace.base) && blocks_in_grid() <= max_blocks;
  }

  /// What the last block in adds, to ready the word for the next launch. A store could erase the fault bit.
  [[nodiscard]] INTERBLOCK_DEVICE u64 closing() const {
    return ((next_turn() - turn()) << entry_word::turn_shift) - blocks_in_grid() * step();
  }
};

/// Relaxed: this launch's stamp was written before the previous grid ended. The other may be changing, and is not used.
struct stamps {
  u128 even, odd;

  INTERBLOCK_DEVICE explicit stamps(const header& head)
      : even(platform::load_relaxed(&head.lines[0].stamp)), odd(platform::load_relaxed(&head.lines[1].stamp)) {}
};

/// Fills the block's state if the entry is `sound` and its stamp fits. Otherwise it turns the block away, and takes
/// `step_back` off the entry word.
INTERBLOCK_DEVICE bool judge(const workspace_view& workspace, block_state& state, entry mine, bool sound,
                             const stamps& found, u64 step_back) {
  const u64 fingerprint = seal(workspace.fingerprint, 0);
  const u32 bank = mine.turn() & 1;
  const u128 stamp = bank != 0 ? found.odd : found.even;
  const bool zeroed = (stamp.low | stamp.high | mine.turn()) == 0;
  if (INTERBLOCK_UNLIKELY(!sound || !(zeroed || stamp.high == seal(fingerprint, mine.turn())))) {
    // Both stamps are zero until the first launch has readied the second turn, which a fault may keep it from doing.
    const bool unstamped =
        (found.even.high | found.odd.high) == 0 && (mine.turn() <= 1 || (mine.word & entry_word::fault_bit) != 0);
    const bool foreign =
        !unstamped && seal(found.even.high, 0) != fingerprint && seal(found.odd.high, 0) != fingerprint;
    turn_away(&workspace.head(), workspace.log, workspace.action, foreign, mine.word, step_back);
    return false;
  }
  const u64 epoch = next_epoch(stamp.low);
  state.epoch = epoch;
  state.rank = mine.rank();
  state.bank = bank;
  // Relaxed: the end of the kernel publishes it.
  if (mine.is_last())
    platform::store_relaxed(&workspace.head().lines[bank ^ 1].stamp, {epoch, seal(fingerprint, mine.next_turn())});
  return true;
}

/// One thread's part of `enter`: a single round trip to L2, with the three accesses in flight together. It takes
/// `count` ranks.
INTERBLOCK_DEVICE void admit(const workspace_view& workspace, block_state& state, u32 count) {
  header& head = workspace.head();
  const u64 step = count * entry::step();
  state = {0, nobody, 0, 0, 0, 0, {}, 0};
  platform::wait_for_previous_grid();
  chaos_delay(0, step);
  const entry mine{platform::fetch_add_relaxed(&head.entry, step), count};  // relaxed: ranks need only be distinct
  const stamps found{head};
  if (judge(workspace, state, mine, mine.is_sound(workspace), found, step) && mine.is_last())
    platform::add_relaxed(&head.entry, mine.closing());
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

/// Blocks that start early are dispatched more slowly and spread less evenly, which outweighs the gain on a large grid.
INTERBLOCK_DEVICE void offer_overlap() {
  if (blocks_in_grid() <= most_blocks_to_overlap) platform::let_next_grid_start();
}

/// All threads' part of `enter`, once the first has filled the block's state.
INTERBLOCK_DEVICE block_group finish_entering(const workspace_view& workspace, void (*farewell)()) {
  const block_state& state = this_block();
  platform::wait_for_previous_grid();  // for the other threads
  __syncthreads();
  // No load can be moved above a branch that may end the thread, not even one through a __restrict__ pointer. So this
  // also keeps the kernel's loads behind the wait for the previous grid.
  if (state.rank == nobody) end_thread(farewell);

  const launch_view launch{
      workspace, state.epoch, state.rank, state.bank, platform::pinned(thread_in_block(), state.zero), farewell};
  offer_overlap();
  clear_idle_bank(launch);
  return block_group{launch};
}

}  // namespace detail

/// Joins the launch and returns the block as a group. Every thread of every block calls it once, before anything else.
/// Afterwards a block may return whenever it likes.
///
/// If the workspace cannot be used, the block ends here and the host gets a report. Under programmatic dependent launch
/// it first waits for the previous grid. A grid has at most 2^31 - 1 blocks.
INTERBLOCK_DEVICE block_group enter(const workspace_ref& workspace) {
  const detail::workspace_view& view = detail::access::view(workspace);
  if (detail::thread_in_block() == 0) detail::admit(view, detail::this_block(), 1);
  return detail::finish_entering(view, nullptr);
}

}  // namespace interblock
