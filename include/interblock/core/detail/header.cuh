// The first bytes of every workspace, which let one launch follow another with no clearing in between.
//
// Each launch needs a number that no earlier launch had, its *epoch*. A CUDA graph freezes a kernel's arguments, so the
// epoch must come from device memory. The header has two *epoch records*. A launch reads one and writes the other for
// the next launch, and the parity of the *launch count* says which is which.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// All zero is a valid state.
struct header {
  // Every block touches the entry word, the exits and both epoch records. L2 serves one access to a line at a time, so
  // each has a line of its own.
  struct alignas(cache_line) line {
    u128 epoch_record;  // {the previous launch's epoch, the check value of the launch that is to read the record}
  };

  alignas(cache_line) u64 entry;
  alignas(cache_line) u64 exits;
  // Waiters read these two while other blocks enter and exit.
  alignas(cache_line) u32 faults;  // the *abort flag*: it counts the logged faults, and any but 0 ends every wait
  u64 waiting;                     // [changes 32 | blocks that wait 32]; core/detail/activity.cuh explains it
  line lines[2];
};

/// `header::entry` is [signatures 16 | launch count 15 | fault 1 | blocks entered 32].
///
/// Each block adds 1 to the low half, and so gets its rank. It also adds a signature that is the same for all blocks of
/// its launch. A block that finds anything but rank × signature there knows that another launch is entering too.
namespace entry_word {

inline constexpr u64 fault_bit = u64{1} << 32;
inline constexpr int count_shift = 33;
inline constexpr u64 count_mask = 0x7FFF;
inline constexpr int signature_shift = 48;

INTERBLOCK_HOST_DEVICE constexpr u32 rank(u64 word) { return static_cast<u32>(word); }
INTERBLOCK_HOST_DEVICE constexpr u64 launch_count(u64 word) { return (word >> count_shift) & count_mask; }

/// What one block of the launch `grid_id` adds.
INTERBLOCK_HOST_DEVICE constexpr u64 step(u32 grid_id) { return (u64{2 * grid_id + 1} << signature_shift) + 1; }

}  // namespace entry_word

/// `header::exits` is [launch count 32 | exits 32]. Each block adds 1 when it exits, but the last rank adds so much
/// that a whole launch adds 2^32. A block that enters and finds another launch count here than in the entry word thus
/// knows that an earlier launch still runs.
namespace exit_word {

inline constexpr u64 whole_launch = u64{1} << 32;

INTERBLOCK_HOST_DEVICE constexpr u64 launch_count(u64 word) { return word / whole_launch & entry_word::count_mask; }

}  // namespace exit_word

/// A launch trusts its epoch record only if it finds this value there. That exposes bytes that were overwritten, or
/// that belong to a layout with another `fingerprint`.
INTERBLOCK_HOST_DEVICE constexpr u64 check_value(u64 fingerprint, u64 launch_count) {
  return (fingerprint & ~entry_word::count_mask) | (launch_count & entry_word::count_mask);
}

/// Epoch 0 is never used, since zeroed memory has that tag.
INTERBLOCK_HOST_DEVICE constexpr u64 next_epoch(u64 epoch) { return epoch + 1 == 0 ? 1 : epoch + 1; }

/// How many of a launch's `blocks` have started and not exited.
INTERBLOCK_HOST_DEVICE constexpr u32 running_blocks(u64 entry, u64 exits, u32 blocks) {
  const u32 started =
      entry_word::launch_count(entry) == exit_word::launch_count(exits) ? entry_word::rank(entry) : blocks;
  const auto counted = static_cast<u32>(exits);
  return started - (counted > max_blocks ? counted + blocks : counted);
}

INTERBLOCK_HOST_DEVICE constexpr bool no_block_runs(u64 entry, u64 exits) {
  return entry_word::launch_count(entry) == exit_word::launch_count(exits) &&
         entry_word::rank(entry) == static_cast<u32>(exits);
}

}  // namespace interblock::detail
