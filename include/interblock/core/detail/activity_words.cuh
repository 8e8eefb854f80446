// The format of the header's words that count exits and waits. core/detail/activity.cuh says how they are used.
#pragma once

#include <interblock/core/detail/entry_word.cuh>

namespace interblock::detail {

/// `header::exits` is [turn 32 | exits 32]. The last rank adds so much that a whole launch adds 2^32, which advances
/// the turn. A block that enters and finds another turn than its own thus knows that an earlier launch still runs.
namespace exit_word {

inline constexpr u64 whole_launch = u64{1} << 32;

INTERBLOCK_HOST_DEVICE constexpr u64 turn(u64 word) { return word / whole_launch & entry_word::turn_mask; }

}  // namespace exit_word

/// `header::waiting` is [changes 32 | blocks that wait 32]. Every change of the count, and every sign of life from a
/// block that waits only in part, is also counted as a change.
inline constexpr u64 one_change = u64{1} << 32;

/// How many of a launch's `blocks` have started and not exited.
INTERBLOCK_HOST_DEVICE constexpr u32 running_blocks(u64 entry, u64 exits, u32 blocks) {
  const u32 started = entry_word::turn(entry) == exit_word::turn(exits) ? entry_word::rank(entry) : blocks;
  const auto counted = static_cast<u32>(exits);
  return started - (counted > max_blocks ? counted + blocks : counted);
}

INTERBLOCK_HOST_DEVICE constexpr bool no_block_runs(u64 entry, u64 exits) {
  return entry_word::turn(entry) == exit_word::turn(exits) && entry_word::rank(entry) == static_cast<u32>(exits);
}

}  // namespace interblock::detail
