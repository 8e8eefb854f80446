// Cuts a value into pieces that fit into a register, a tagged word or a remote store, and puts it together again.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// The pieces of a value of `Bytes` bytes that lies at a multiple of `Alignment`, a power of two. Each piece has
/// `PieceBytes`: 8, 12 or 16. The value is read and written in the widest units that its alignment allows, and never
/// past its end. The missing part of the last piece is zero.
template <usize Bytes, usize Alignment, usize PieceBytes = sizeof(u64)>
class pieces {
  template <bool First, class A, class B>
  using either = standard::conditional_t<First, A, B>;

 public:
  using unit =
      either<Alignment >= 8 && PieceBytes % 8 == 0, u64, either<Alignment >= 4, u32, either<Alignment == 2, u16, u8>>>;
  using piece = either<PieceBytes == sizeof(u64), u64, u128>;

  /// An empty value still has a piece, so that there is a word to carry its tag.
  static constexpr u32 count = Bytes == 0 ? 1 : divide_up(Bytes, PieceBytes);

  static INTERBLOCK_HOST_DEVICE piece read(const void* value, u32 index) {
    u64 halves[2] = {};
    for (u32 i = 0; i < per_piece; ++i) {
      unit bits = 0;
      if (has(index, i)) INTERBLOCK_MEMCPY(&bits, unit_at(value, index * per_piece + i), sizeof bits);
      halves[i / per_half] |= u64{bits} << (i % per_half * 8 * sizeof bits);
    }
    if constexpr (PieceBytes == sizeof(u64)) {
      return halves[0];
    } else {
      return {halves[0], halves[1]};
    }
  }

  static INTERBLOCK_HOST_DEVICE void write(void* value, u32 index, u64 low, u64 high = 0) {
    for (u32 i = 0; i < per_piece; ++i) {
      const auto bits = static_cast<unit>((i < per_half ? low : high) >> (i % per_half * 8 * sizeof(unit)));
      if (has(index, i)) INTERBLOCK_MEMCPY(unit_at(value, index * per_piece + i), &bits, sizeof bits);
    }
  }

  static INTERBLOCK_HOST_DEVICE void write(void* value, u32 index, u128 bits) {
    write(value, index, bits.low, bits.high);
  }

 private:
  static constexpr u32 units = Bytes / sizeof(unit);
  static constexpr u32 per_piece = PieceBytes / sizeof(unit);
  static constexpr u32 per_half = 8 / sizeof(unit);

  /// Only the last piece can lack a unit.
  static INTERBLOCK_HOST_DEVICE constexpr bool has(u32 index, u32 i) {
    return units != 0 && (i <= (units - 1) % per_piece || index + 1 < count);
  }

  static INTERBLOCK_HOST_DEVICE void* unit_at(const void* value, u32 index) {
    return assume_aligned<sizeof(unit)>(static_cast<const u8*>(value) + index * sizeof(unit));
  }
};

template <class T, usize PieceBytes = sizeof(u64)>
using pieces_of = pieces<sizeof(T), alignof(T), PieceBytes>;

/// How many pieces of 8 bytes a value has, and so how many tagged words it takes.
INTERBLOCK_HOST_DEVICE constexpr usize words_for(usize bytes) { return bytes == 0 ? 1 : divide_up<usize>(bytes, 8); }

template <class T>
inline constexpr u32 words_of = words_for(sizeof(T));

}  // namespace interblock::detail
