// The first thing that every block does.
#pragma once

#include <interblock/core/detail/chaos.cuh>
#include <interblock/core/detail/fault.cuh>

namespace interblock {
namespace detail {

inline constexpr u64 most_blocks_to_overlap = 1024;

INTERBLOCK_DEVICE void refuse(header* head, fault_log* log, on_fault action, fault_kind kind) {
  platform::store_relaxed<scope::system>(&log->refusals[static_cast<u32>(kind)], 1);
  platform::or_relaxed(&head->entry, entry_word::fault_bit);  // relaxed, both: alarms carry no data
  platform::store_relaxed(&head->faults, fault_log::capacity);
  if (action == on_fault::trap) trap_after(log, 0);
}

/// Says why the header was not as a block expected, and takes the block's step back, or refused launches would count on
/// into the fault bit. Out of line: a kernel starts with cold instruction caches, and a jump over code costs a miss.
INTERBLOCK_COLD void turn_away(header* head, fault_log* log, on_fault action, u64 fingerprint, u64 word, u64 step) {
  // Relaxed: alarms and counts, which carry no data.
  platform::add_relaxed(&head->entry, 0 - step);
  const u64 even = platform::load_relaxed(&head->lines[0].stamp).high;
  const u64 odd = platform::load_relaxed(&head->lines[1].stamp).high;
  const bool unstamped = (even | odd) == 0 && entry_word::turn(word) <= 1;  // until the first launch readies the second
  const bool foreign = !unstamped && seal(even, 0) != fingerprint && seal(odd, 0) != fingerprint;
  if (!foreign && (word & entry_word::fault_bit) != 0) {
    // Only a flag: the block that set the bit decides whether and when to trap.
    if (block_in_grid() == 0)
      platform::store_relaxed<scope::system>(&log->refusals[static_cast<u32>(fault_kind::not_reset)], 1);
    return;
  }
  const fault_kind kind = foreign                         ? fault_kind::foreign_workspace
                          : blocks_in_grid() > max_blocks ? fault_kind::too_many_blocks
                                                          : fault_kind::overlap;
  refuse(head, log, action, kind);
}

/// For a block that has entered early, and then found that the previous launch has failed or is still running.
INTERBLOCK_COLD void turn_away_late(header* head, fault_log* log, on_fault action) {
  if (platform::load_relaxed(&head->faults) == 0) refuse(head, log, action, fault_kind::overlap);
}

/// Ends the thread if its block was not admitted. The state's epoch then has the entry word, and its bank the number of
/// steps to take back.
INTERBLOCK_DEVICE void leave_if_refused(const workspace_view& workspace, void (*farewell)()) {
  const block_state& state = this_block();
  if (INTERBLOCK_LIKELY(state.rank != nobody)) return;
  platform::wait_for_previous_grid();  // or the next grid, which waits for this one, could run beside it
  if (thread_in_block() == 0) {
    turn_away(&workspace.head(), workspace.log, workspace.action, seal(workspace.fingerprint, 0), state.epoch,
              state.bank * entry_word::step(platform::grid_id()));
  }
  end_thread(farewell);
}

/// One thread's part of `enter`: a single round trip to L2, with the four accesses in flight together. It takes
/// `count` ranks.
///
/// An `Early` one does not wait for the previous grid, whose blocks were all admitted before they let this one start
/// (`enter_early`). It leaves the count of exits, which is not final yet, to its caller, with the turn in `scratch`.
template <bool Early = false>
INTERBLOCK_DEVICE void admit(const workspace_view& workspace, block_state& state, u32 count) {
  header& head = workspace.head();
  const u64 step = entry_word::step(platform::grid_id());
  const u64 blocks = blocks_in_grid();
  const u64 fingerprint = seal(workspace.fingerprint, 0);
  state = block_state::initial(0, nobody, 0);
  if (!Early) platform::wait_for_previous_grid();
  chaos_delay(0, step);

  // Relaxed: ranks need only be distinct, and this launch's stamp was written before the launch began. The other stamp
  // may be changing, and is not used.
  const u64 word = platform::fetch_add_relaxed(&head.entry, count * step);
  const u128 even = platform::load_relaxed(&head.lines[0].stamp);
  const u128 odd = platform::load_relaxed(&head.lines[1].stamp);
  const u64 exits = Early ? 0 : platform::load_relaxed(&head.exits);

  const u64 turn = entry_word::turn(word);
  const u32 rank = entry_word::rank(word);
  const u32 bank = turn & 1;
  const u128 stamp = bank != 0 ? odd : even;
  const bool is_sealed = (stamp.low | stamp.high | turn) == 0 || stamp.high == seal(fingerprint, turn);
  const bool alone = word == (turn << entry_word::turn_shift) + rank * step && rank < blocks &&
                     (Early || exit_word::turn(exits) == turn);
  if (INTERBLOCK_UNLIKELY(!is_sealed || !alone || blocks > max_blocks)) {
    state.epoch = word;
    state.bank = 1;
    return;
  }

  const u64 epoch = next_epoch(stamp.low);
  if (rank + count == blocks) {
    // The last block in readies the header for the next launch. Relaxed: the end of the kernel publishes both writes.
    // An addition, where a store could erase the fault bit.
    const u64 next_turn = (turn + 1) & entry_word::turn_mask;
    platform::store_relaxed(&head.lines[bank ^ 1].stamp, {epoch, seal(fingerprint, next_turn)});
    const u64 closing = ((next_turn - turn) << entry_word::turn_shift) - blocks * step;
    platform::add_relaxed(&head.entry, closing);
  }
  state.epoch = epoch;
  state.rank = rank;
  state.bank = bank;
  if (Early) state.scratch = static_cast<u32>(turn);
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

/// From the block's state.
INTERBLOCK_DEVICE launch_view launch_of(const workspace_view& workspace, void (*farewell)()) {
  const block_state& state = this_block();
  return {workspace, state.epoch, state.rank, state.bank, platform::in_register(thread_in_block(), state.zero),
          farewell};
}

/// All threads' part of `enter`, once the first has filled the block's state.
INTERBLOCK_DEVICE block_group finish_entering(const workspace_view& workspace, void (*farewell)()) {
  platform::note_group_call(0, threads_in_block(), "enter", 0);
  platform::wait_for_previous_grid();  // for the other threads
  hold_block_for_each_thread();
  // No load can be moved above a branch that may end the thread, not even one through a __restrict__ pointer. So this
  // also keeps the kernel's loads behind the wait for the previous grid.
  leave_if_refused(workspace, farewell);
  const launch_view launch = launch_of(workspace, farewell);
  offer_overlap();
  clear_idle_bank(launch);
  return block_group{launch, /*holds_block=*/true};
}

}  // namespace detail

/// Joins the launch and returns the block as a group. Every thread of every block calls it once, before anything else.
/// Afterwards a block may return whenever it likes. It counts as exited once all its threads have destroyed the result.
///
/// If the workspace cannot be used, the block ends here and the host gets a report. Under programmatic dependent launch
/// it first waits for the previous grid. A grid has at most 2^31 - 1 blocks.
INTERBLOCK_DEVICE block_group enter(const workspace_ref& workspace) {
  const detail::workspace_view& view = detail::access::view(workspace);
  if (detail::thread_in_block() == 0) detail::admit(view, detail::this_block(), 1);
  return detail::finish_entering(view, nullptr);
}

}  // namespace interblock
