// Cuts a small message into the pieces that a channel's tagged words carry.
#pragma once

#include <interblock/platform/device.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// A channel's tag has 32 bits, which leaves 12 bytes of an atomic word to the message.
struct channel_word {
  u32 parts[3];
  u32 tag;
};

/// A wire's words carry `Parts` parts each.
template <class T, u32 Parts>
class channel_words {
  using unit = typename pieces<sizeof(T), (alignof(T) < sizeof(u32) ? alignof(T) : sizeof(u32))>::unit;
  static constexpr u32 unit_bytes = sizeof(unit);
  static constexpr u32 units = sizeof(T) / unit_bytes;
  static constexpr u32 per_part = sizeof(u32) / unit_bytes;
  static constexpr u32 per_word = Parts * per_part;

  /// The last word may have only some of its units.
  static INTERBLOCK_DEVICE bool has(u32 w, u32 i) { return i <= (units - 1) % per_word || w + 1 < count; }

 public:
  static constexpr u32 count = divide_up(units, per_word);

  static INTERBLOCK_DEVICE channel_word read(const void* message, u32 w, u32 tag) {
    const auto* from = static_cast<const u8*>(message) + w * per_word * sizeof(unit);
    channel_word word{{}, tag};
    INTERBLOCK_UNROLL
    for (u32 i = 0; i < per_word; ++i) {
      unit bits = 0;
      if (has(w, i))
        INTERBLOCK_MEMCPY(&bits, __builtin_assume_aligned(from + i * sizeof bits, sizeof bits), sizeof bits);
      word.parts[i / per_part] |= u32{bits} << (i % per_part * 8 * sizeof bits);
    }
    return word;
  }

  static INTERBLOCK_DEVICE void write(void* message, u32 w, const channel_word& word) {
    auto* to = static_cast<u8*>(message) + w * per_word * sizeof(unit);
    INTERBLOCK_UNROLL
    for (u32 i = 0; i < per_word; ++i) {
      const auto bits = static_cast<unit>(word.parts[i / per_part] >> (i % per_part * 8 * sizeof(unit)));
      if (has(w, i)) INTERBLOCK_MEMCPY(__builtin_assume_aligned(to + i * sizeof bits, sizeof bits), &bits, sizeof bits);
    }
  }
};

}  // namespace interblock::detail
