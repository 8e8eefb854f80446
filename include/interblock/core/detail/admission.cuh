// How a block joins a launch: it gets its rank and the launch's epoch, or is refused.
#pragma once

#include <interblock/core/detail/chaos.cuh>
#include <interblock/core/detail/fault.cuh>

namespace interblock::detail {

INTERBLOCK_DEVICE void refuse(header* head, fault_log* log, bool traps, fault_kind kind) {
  // Relaxed, all three: they are flags, and carry no data.
  platform::store_relaxed<scope::system>(&log->refusals[static_cast<u32>(kind)], u64{1});
  platform::or_relaxed(&head->entry, entry_word::fault_bit);
  platform::store_relaxed(&head->faults, fault_log::capacity);
  if (traps) trap_after(log, 0);
}

/// Says why the header was not as a block expected. It also takes the block's `step` back from the entry word, or
/// refused launches would count on into the fault bit. It is out of line because a kernel starts with cold instruction
/// caches, where a jump over this code would cost a miss.
INTERBLOCK_COLD void turn_away(header* head, fault_log* log, bool traps, u64 fingerprint, u64 word, u64 step) {
  // Relaxed: flags and counts, which carry no data.
  platform::add_relaxed(&head->entry, 0 - step);
  const u64 even = platform::load_relaxed(&head->lines[0].epoch_record).high;
  const u64 odd = platform::load_relaxed(&head->lines[1].epoch_record).high;
  // A workspace is new until its first launch has readied the header for the second.
  const bool is_new = (even | odd) == 0 && entry_word::launch_count(word) <= 1;
  const bool foreign = !is_new && check_value(even, 0) != fingerprint && check_value(odd, 0) != fingerprint;
  if (!foreign && (word & entry_word::fault_bit) != 0) {
    // The block that set the fault bit decides whether and when to trap.
    if (block_in_grid() == 0)
      platform::store_relaxed<scope::system>(&log->refusals[static_cast<u32>(fault_kind::not_reset)], u64{1});
    return;
  }
  const fault_kind kind = foreign                         ? fault_kind::foreign_workspace
                          : blocks_in_grid() > max_blocks ? fault_kind::too_many_blocks
                                                          : fault_kind::overlap;
  refuse(head, log, traps, kind);
}

/// Ends the thread if its block was refused. The block's state then has the entry word in place of the epoch, and the
/// number of steps to take back in place of the scratch copy. No other block reaches a refused one, so there is no exit
/// hook to call.
INTERBLOCK_DEVICE void leave_if_refused(const workspace_view& workspace) {
  const block_state& state = this_block();
  if (INTERBLOCK_LIKELY(state.rank != nobody)) return;
  platform::wait_for_previous_grid();  // or the next grid, which waits for this one, could run beside the previous one
  if (thread_in_block() == 0) {
    turn_away(&workspace.head(), workspace.log, workspace.traps, check_value(workspace.fingerprint, 0), state.epoch,
              state.scratch_copy * entry_word::step(platform::grid_id()));
  }
  platform::exit_thread();
}

/// One thread takes `count` consecutive ranks, and fills the block's state for the first of them. That is a single trip
/// to L2, with all four accesses in flight together.
///
/// An `early` admission does not wait for the previous grid. The count of exits is not final then, so the caller must
/// compare it later with the launch count, which this function leaves in `block_state::spare`.
///
/// The trigger that starts the next grid orders no memory. So where admissions can be early, the last ranks to enter
/// publish the header that they have readied; all other additions to the entry word come before theirs. A refused
/// thread fences too, which rules out that it has read an epoch record of the very launch that its exit starts.
INTERBLOCK_DEVICE void admit(const workspace_view& workspace, u32 count, bool early = false) {
  header& head = workspace.head();
  const u64 step = entry_word::step(platform::grid_id());
  const u64 blocks = blocks_in_grid();
  const u64 fingerprint = check_value(workspace.fingerprint, 0);
  block_state& state = this_block();
  state = block_state::initial(0, nobody, 0);
  if (early) platform::fence_acquire();  // edge "triggered": receives the header
  if (!early) platform::wait_for_previous_grid();
  chaos_delay(0, step);

  // Relaxed: ranks need only be distinct, and this launch's epoch record was written before the launch began. The other
  // record may be changing, and is not used.
  const u64 word = platform::fetch_add_relaxed(&head.entry, count * step);
  const u128 even = platform::load_relaxed(&head.lines[0].epoch_record);
  const u128 odd = platform::load_relaxed(&head.lines[1].epoch_record);
  const u64 exits = early ? 0 : platform::load_relaxed(&head.exits);

  const u64 launches = entry_word::launch_count(word);
  const u32 rank = entry_word::rank(word);
  const u32 parity = launches & 1;
  const u128 record = parity != 0 ? odd : even;
  const bool is_valid = (record.low | record.high | launches) == 0 || record.high == check_value(fingerprint, launches);
  const bool alone = word == (launches << entry_word::count_shift) + rank * step && rank < blocks &&
                     (early || exit_word::launch_count(exits) == launches);
  if (INTERBLOCK_UNLIKELY(!is_valid || !alone || blocks > max_blocks)) {
    state.epoch = word;
    state.scratch_copy = 1;
    if (workspace.admits_early) platform::fence_release();  // edge "triggered": orders its reads before its exit
    return;
  }

  const u64 epoch = next_epoch(record.low);
  if (rank + count == blocks) {
    // The last block in readies the header for the next launch. Relaxed: the end of the kernel publishes both writes.
    // It adds to the entry word, since a store could erase the fault bit.
    const u64 next = (launches + 1) & entry_word::count_mask;
    platform::store_relaxed(&head.lines[parity ^ 1].epoch_record, {epoch, check_value(fingerprint, next)});
    platform::add_relaxed(&head.entry, ((next - launches) << entry_word::count_shift) - blocks * step);
    if (workspace.admits_early) platform::fence_release();  // edge "triggered": publishes to the next admission
  }
  state.epoch = epoch;
  state.rank = rank;
  state.scratch_copy = parity;
  if (early) state.spare = static_cast<u32>(launches);
}

/// Zeroes this block's share of the scratch copy that the next launch will use. Nothing else touches it in this launch.
INTERBLOCK_DEVICE void zero_other_copy(launch_view launch) {
  launch.scratch_copy ^= 1;
  const usize words = launch.workspace.scratch_bytes / sizeof(u128);
  const usize threads = threads_in_block();
  INTERBLOCK_NO_UNROLL
  for (usize i = launch.rank * threads + thread_in_block(); i < words; i += blocks_in_grid() * threads)
    launch.zeroed<u128>(0)[i] = {};
}

/// Lets the stream's next kernel start early, if it asks to. Blocks that start early are dispatched more slowly and
/// spread less evenly, which outweighs the gain on a large grid.
INTERBLOCK_DEVICE void offer_overlap() {
  constexpr u64 most_blocks = 1024;
  if (blocks_in_grid() <= most_blocks) platform::let_next_grid_start();
}

[[noreturn]] INTERBLOCK_COLD void trap_without_first_thread() {
  platform::trap_and_print("enter", "thread 0 of the block returned before enter, which all threads must call");
}

/// A barrier. Without its first thread a block has no rank and no state, so it can neither log a fault nor leave its
/// cluster safely.
INTERBLOCK_DEVICE void require_first_thread() {
  if (__syncthreads_or(static_cast<int>(thread_in_block() == 0)) == 0) trap_without_first_thread();
}

/// Ends a block of which some threads have returned before `enter`. Their shares of its work, such as the zeroing,
/// would stay undone.
[[noreturn]] INTERBLOCK_DEVICE void leave_incomplete(const launch_view& launch, u32 present) {
  require_first_thread();
  leave_if_refused(launch.workspace);
  platform::wait_for_previous_grid();
  abandon(block_group{launch}, {fault_kind::partial_group, {}, no_object, 0, threads_in_block(), present});
}

/// All threads meet once the first has filled the block's state. Returns what they need of it, unless the block was
/// refused or is incomplete.
INTERBLOCK_DEVICE launch_view meet_after_admission(const workspace_view& workspace, const entry_kind& entered) {
  platform::note_group_call(0, threads_in_block(), "enter", 0);
  const u32 present = platform::same_in_warp(hold_block_for_each_thread());
  const block_state& state = this_block();
  const launch_view launch{entered,    workspace,          state.epoch,
                           state.rank, state.scratch_copy, platform::in_register(thread_in_block(), state.zero)};
  if (INTERBLOCK_UNLIKELY(present != threads_in_block())) leave_incomplete(launch, present);
  leave_if_refused(workspace);
  return launch;
}

/// All threads' part of `enter`, after an admission that was not early.
INTERBLOCK_DEVICE block_group finish_entering(const workspace_view& workspace, const entry_kind& entered = {}) {
  platform::wait_for_previous_grid();  // only the admitting thread has done so
  // No load can be moved above a branch that may end the thread, not even one through a __restrict__ pointer. So the
  // test for a refusal also keeps the kernel's loads behind the wait for the previous grid.
  const launch_view launch = meet_after_admission(workspace, entered);
  offer_overlap();
  zero_other_copy(launch);
  return block_group{launch, /*holds_block=*/true};
}

}  // namespace interblock::detail
