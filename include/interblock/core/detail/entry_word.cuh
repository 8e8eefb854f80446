// The format of the two header fields that give each launch its epoch.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// The entry word: [signatures 16 | turn 15 | fault 1 | blocks entered 32].
///
/// The turn counts launches, and its parity picks the launch's stamp and bank. Each block adds its launch's signature,
/// so a block that finds anything but rank × signature there knows that another launch is entering too.
namespace entry_word {

inline constexpr u64 fault_bit = u64{1} << 32;
inline constexpr int turn_shift = 33;
inline constexpr u64 turn_mask = 0x7FFF;
inline constexpr int signature_shift = 48;

INTERBLOCK_HOST_DEVICE constexpr u32 rank(u64 word) { return static_cast<u32>(word); }
INTERBLOCK_HOST_DEVICE constexpr u64 turn(u64 word) { return (word >> turn_shift) & turn_mask; }

/// What one block of the launch `grid_id` adds.
INTERBLOCK_HOST_DEVICE constexpr u64 step(u32 grid_id) { return (u64{2 * grid_id + 1} << signature_shift) + 1; }

}  // namespace entry_word

/// A stamp holds the previous launch's epoch (low) and the seal of the launch that is to read it (high). A launch reads
/// one stamp and writes the other, so an epoch has 64 bits without having to share the entry word.
INTERBLOCK_HOST_DEVICE constexpr u64 seal(u64 fingerprint, u64 turn) {
  return (fingerprint & ~entry_word::turn_mask) | (turn & entry_word::turn_mask);
}

/// Epoch 0 is never used: it is the tag of zeroed memory.
INTERBLOCK_HOST_DEVICE constexpr u64 next_epoch(u64 epoch) { return epoch + 1 == 0 ? 1 : epoch + 1; }

}  // namespace interblock::detail
