// The chaos option: -DINTERBLOCK_CHAOS=SEED delays hand-offs at random, and starts epochs just short of their wrap.
#pragma once

#include <interblock/core/groups.cuh>

namespace interblock::detail {

/// Stands before each step of a protocol. Without the option it is empty. `salt` tells one hand-off from another.
INTERBLOCK_DEVICE void chaos_delay([[maybe_unused]] u64 epoch, [[maybe_unused]] u64 salt) {
#if defined(INTERBLOCK_CHAOS)
  // Half a warp shares a delay: warps drift apart and also diverge, without taking 32 sleeps in turn.
  const u64 who = u64{block_in_grid()} << 8 | thread_in_block() / 16;
  const u64 dice = hash_step(hash_step(hash_step(hash_step(INTERBLOCK_CHAOS, epoch), salt), who), 0);
  if (dice % 4 != 0) return;
  const u32 longest = dice % 256 == 0 ? 32'768 : 2'048;  // most are near the time of a hand-off, a few far longer
  __nanosleep(static_cast<u32>(dice >> 32) % longest);
#endif
}

}  // namespace interblock::detail
