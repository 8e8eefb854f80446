// Which blocks of a launch have exited, which wait, and which are busy.
//
// A wait must not give up while some block is busy, since that block may yet end it. CUDA has no way to ask what other
// blocks do, so the library keeps count. The entry word says how many blocks have started. A block adds itself to
// `header::exits` when its last thread drops the result of `enter`, and to `header::waiting` while one of its threads
// is in a long wait. Any other block is busy. All these accesses are relaxed: the counts carry no data.
#pragma once

#include <interblock/core/detail/block_state.cuh>

namespace interblock::detail {

/// Adding this to `header::waiting` counts a change. Every change of the number of waiting blocks is counted as one,
/// and so is every sign of life from a block that waits only in part.
inline constexpr u64 one_change = u64{1} << 32;

/// A *hold* keeps the block from counting as exited, until `let_block_go` has been called for it.
INTERBLOCK_DEVICE void hold_block(u32 count = 1) { platform::fetch_add_shared(&this_block().holds, count); }

INTERBLOCK_DEVICE void let_block_go(const workspace_view& workspace) {
  if (platform::fetch_add_shared(&this_block().holds, ~0U) != 1) return;
  const auto blocks = static_cast<u32>(blocks_in_grid());
  platform::add_relaxed(&workspace.head().exits,
                        this_block().rank + 1 == blocks ? exit_word::whole_launch - blocks + 1 : 1);
}

/// A barrier, at which each thread that has come to `enter` gets a hold on the block. Returns how many have.
INTERBLOCK_DEVICE u32 hold_block_for_each_thread() {
  const auto threads = static_cast<u32>(__syncthreads_count(1));
  if (thread_in_block() == 0) hold_block(threads - block_state::holds_before_counting);
  return threads;
}

/// The bit for the warp of the calling `thread`. The compiler must work it out where it is used: ahead of the caller's
/// loops it would hold a register.
INTERBLOCK_DEVICE u32 warp_bit(u32 thread) {
  return 1U << (platform::in_register(thread, this_block().zero) / warp_threads);
}

/// A block counts as waiting while any of its warps does: the others may be behind it, at a barrier.
INTERBLOCK_DEVICE void start_waiting(const workspace_view& workspace, u32 thread) {
  if (platform::fetch_or_shared(&this_block().waiting_warps, warp_bit(thread)) != 0) return;
  platform::add_relaxed(&workspace.head().waiting, one_change + 1);
}

/// Another lane of the warp may still wait. That lane calls `start_waiting` again at its next look.
INTERBLOCK_DEVICE void stop_waiting(const workspace_view& workspace, u32 thread) {
  const u32 own = warp_bit(thread);
  if (platform::fetch_and_shared(&this_block().waiting_warps, ~own) != own) return;
  platform::add_relaxed(&workspace.head().waiting, one_change - 1);
}

/// Whether a part of the caller's block is known to work although another part waits: it has made a call since the last
/// look, or it is a group that works on its own and has no warp that waits.
INTERBLOCK_DEVICE bool rest_of_block_is_busy() {
  block_state& state = this_block();
  const u32 at_work = platform::fetch_or_shared(&state.independent_warps, 0);
  const u32 firsts = platform::fetch_or_shared(&state.first_warps, 0);
  const u32 waiting = platform::fetch_or_shared(&state.waiting_warps, 0);
  // Adding a group's first bit to its warps that do not wait carries past its last warp only if none of them waits.
  const u32 lasts = at_work & (~(at_work >> 1) | firsts >> 1);
  const u32 running = at_work & ~waiting;
  const u32 carried = ((running & ~lasts) + (firsts & at_work)) & running & lasts;
  const u32 looping = platform::fetch_or_shared(&state.looping_warps, 0) & ~waiting;
  return (platform::exchange_shared(&state.has_acted, 0) | carried | looping) != 0;
}

/// What a waiter sees of the whole launch.
struct launch_activity {
  bool all_wait;  // whether every block that has started has exited or waits
  u32 changes;    // differs from an earlier value if a block has started, exited or shown life since
};

INTERBLOCK_DEVICE launch_activity look_at_launch(const workspace_view& workspace) {
  const header& head = workspace.head();
  const u64 exits = platform::load_relaxed(&head.exits);
  const u32 running = running_blocks(platform::load_relaxed(&head.entry), exits, static_cast<u32>(blocks_in_grid()));
  const u64 waiting = platform::load_relaxed(&head.waiting);
  return {static_cast<u32>(waiting) >= running,
          static_cast<u32>(waiting / one_change) + 2 * static_cast<u32>(exits) + running};
}

}  // namespace interblock::detail
