// Tagged words: a message that needs no flag and no fence.
//
// A message is cut into pieces of 8 bytes, and each travels with the launch's epoch in one atomic 16-byte word. A
// reader that sees the epoch has the piece that was written with it, so relaxed accesses suffice and no payload is
// reserved. Epochs have 64 bits: no slot can lie idle for long enough to look new.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock {

/// A hand-off also publishes everything that the sending group wrote before it. The default.
struct ordered {};

/// A hand-off carries its message and nothing else: the receiver must not read what the sender wrote elsewhere.
struct message_only {};

namespace detail {

template <class Ordering>
struct is_ordered : standard::is_same<Ordering, ordered> {
  static_assert(standard::is_same_v<Ordering, ordered> || standard::is_same_v<Ordering, message_only>,
                "the ordering is interblock::ordered or interblock::message_only");
};

INTERBLOCK_HOST_DEVICE constexpr u128 tagged(u64 piece, u64 epoch) { return {piece, epoch}; }
INTERBLOCK_HOST_DEVICE constexpr u64 piece_of(u128 word) { return word.low; }
INTERBLOCK_HOST_DEVICE constexpr u64 tag_of(u128 word) { return word.high; }

/// The most bytes of a value that is passed or returned as such, and so lies in every thread's registers.
inline constexpr usize most_bytes_by_value = 1024;

/// An empty message still takes a word, for its tag.
INTERBLOCK_HOST_DEVICE constexpr usize words_for(usize bytes) { return bytes == 0 ? 1 : divide_up<usize>(bytes, 8); }

/// Reads and writes the pieces of a message of `Bytes` bytes that lies at a multiple of `Alignment`, a power of two.
template <usize Bytes, usize Alignment>
class pieces {
  template <bool Wide, class A, class B>
  using either = standard::conditional_t<Wide, A, B>;

 public:
  using unit = either<Alignment >= 8, u64, either<Alignment == 4, u32, either<Alignment == 2, u16, u8>>>;

 private:
  static constexpr u32 units = Bytes / sizeof(unit);
  static constexpr u32 per_piece = 8 / sizeof(unit);

  static INTERBLOCK_HOST_DEVICE constexpr bool inside(u32 index) {
    return (units % per_piece == 0 && units != 0) || index + 1 <= units;
  }

  template <class Void>
  static INTERBLOCK_HOST_DEVICE auto* unit_at(Void* message, u32 index) {
    using byte = either<standard::is_const_v<Void>, const u8, u8>;
    return static_cast<byte*>(
        __builtin_assume_aligned(static_cast<byte*>(message) + index * sizeof(unit), sizeof(unit)));
  }

 public:
  static constexpr u32 count = words_for(Bytes);

  static INTERBLOCK_HOST_DEVICE u64 read(const void* message, u32 piece) {
    u64 bits = 0;
    for (u32 i = 0; i < per_piece; ++i) {
      unit part = 0;
      if (inside(piece * per_piece + i)) INTERBLOCK_MEMCPY(&part, unit_at(message, piece * per_piece + i), sizeof part);
      bits |= u64{part} << (i * 8 * sizeof(unit));
    }
    return bits;
  }

  static INTERBLOCK_HOST_DEVICE void write(void* message, u32 piece, u64 bits) {
    for (u32 i = 0; i < per_piece; ++i) {
      const auto part = static_cast<unit>(bits >> (i * 8 * sizeof(unit)));
      if (inside(piece * per_piece + i)) INTERBLOCK_MEMCPY(unit_at(message, piece * per_piece + i), &part, sizeof part);
    }
  }
};

}  // namespace detail
}  // namespace interblock
