// The formats of a tagged word.
//
// Data behind a flag costs the sender a fence, and the receiver a second trip. A *tagged word* needs neither: a piece
// of the message and a tag travel together in one atomic access. A reader that sees the tag that it expects has the
// piece that was written with it, so relaxed accesses suffice, and no value of the payload is reserved.
//
// A word always has 16 bytes. The formats differ in how they divide those, and each has `pack`, `piece` and `tag`.
#pragma once

#include <interblock/core/detail/pieces.cuh>

namespace interblock::detail {

/// 8 bytes of payload, and a tag of 64 bits. That is room for an epoch, so no word can lie idle for long enough to look
/// new.
struct long_tag {
  using tag_type = u64;
  static constexpr usize piece_bytes = 8;

  static INTERBLOCK_HOST_DEVICE constexpr u128 pack(u64 piece, u64 tag) { return {piece, tag}; }
  static INTERBLOCK_HOST_DEVICE constexpr u64 piece(u128 word) { return word.low; }
  static INTERBLOCK_HOST_DEVICE constexpr u64 tag(u128 word) { return word.high; }
};

/// 12 bytes of payload, and a tag of 32 bits. It suits a ring in which every lap overwrites every word, since a tag
/// then need only differ from that of the lap before.
struct short_tag {
  using tag_type = u32;
  static constexpr usize piece_bytes = 12;

  static INTERBLOCK_HOST_DEVICE constexpr u128 pack(u128 piece, u32 tag) {
    return {piece.low, u64{tag} << 32 | static_cast<u32>(piece.high)};
  }
  static INTERBLOCK_HOST_DEVICE constexpr u128 piece(u128 word) { return {word.low, static_cast<u32>(word.high)}; }
  static INTERBLOCK_HOST_DEVICE constexpr u32 tag(u128 word) { return static_cast<u32>(word.high >> 32); }
};

/// As `short_tag`, for memory that the host shares. The host's accesses are atomic only up to 8 bytes, so each half of
/// the word has 4 bytes of payload and its own copy of the tag. A word whose halves differ has the tag 0.
struct split_tag {
  using tag_type = u32;
  static constexpr usize piece_bytes = 8;

  static INTERBLOCK_HOST_DEVICE constexpr u128 pack(u64 piece, u32 tag) {
    return {u64{tag} << 32 | static_cast<u32>(piece), u64{tag} << 32 | piece >> 32};
  }
  static INTERBLOCK_HOST_DEVICE constexpr u64 piece(u128 word) { return word.high << 32 | static_cast<u32>(word.low); }
  static INTERBLOCK_HOST_DEVICE constexpr u32 tag(u128 word) {
    return word.low >> 32 == word.high >> 32 ? static_cast<u32>(word.low >> 32) : 0;
  }
};

}  // namespace interblock::detail
