// Doubles as the digits of a long fixed-point number, for the added rounds.
//
// A sum of floating-point numbers depends on the order of the additions, since each addition rounds. Integers add up
// without rounding. So a double is cut into 8 digits of 31 bits, which stand for the powers 2^-160 to 2^87. That range
// holds every float below 2^88 exactly. The digits of each place are summed on their own, with no carries, and only the
// 8 sums are turned back into doubles.
#pragma once

#include <interblock/core/detail/values.cuh>

namespace interblock::detail {

/// The place of one digit in the fixed-point number.
class digit_place {
 public:
  static constexpr u32 count = 8;
  static constexpr int bits = 31;

  INTERBLOCK_DEVICE explicit digit_place(u32 index) : lowest_(lowest_of_all + static_cast<int>(index) * bits) {}

  /// Whether `value` has no bit above the highest digit. That is false for infinities and NaNs too.
  static INTERBLOCK_DEVICE bool fits(double value) { return exponent_of(value) < lowest_of_all + int{count} * bits; }

  /// Bits below the lowest digit are cut off. Returns whether `value` is so large that this loss, summed over 256
  /// numbers, is less than the last bit of `value`.
  static INTERBLOCK_DEVICE bool is_large(double value) { return exponent_of(value) >= lowest_of_all + fraction + 8; }

  static INTERBLOCK_DEVICE bool is_zero(double value) { return to_bits(value) << 1 == 0; }

  /// The digit that `value` has in this place, with the sign of `value`.
  [[nodiscard]] INTERBLOCK_DEVICE int digit_of(double value) const {
    const u64 raw = to_bits(value);
    const u64 mantissa = (raw & (one - 1)) | one;  // zeros and subnormals lie far below the lowest digit
    const int up = exponent_of(value) - fraction - lowest_;
    const u32 moved =
        static_cast<u32>(up >= 0 ? mantissa << (up < bits ? up : bits) : mantissa >> (up > -63 ? -up : 63));
    const int size = static_cast<int>(moved & ((1U << bits) - 1));
    return raw >> 63 != 0 ? -size : size;
  }

  /// The exact value of a sum of `digits` of this place. A conversion and a product would be slow. So the sum is added
  /// to the mantissa of a double whose last bit is this place's lowest bit, and that double is then subtracted again.
  [[nodiscard]] INTERBLOCK_DEVICE double worth_of(standard::int64_t digits) const {
    const u64 anchor = static_cast<u64>(lowest_ + fraction + bias) << fraction | one / 2;
    return from_bits(anchor + static_cast<u64>(digits)) - from_bits(anchor);
  }

 private:
  static constexpr int lowest_of_all = -160;
  static constexpr int fraction = 52;
  static constexpr int bias = 1023;
  static constexpr u64 one = u64{1} << fraction;

  static INTERBLOCK_DEVICE u64 to_bits(double value) { return pieces_of<double>::read(&value, 0); }
  static INTERBLOCK_DEVICE double from_bits(u64 raw) { return read_buffer<double>(&raw).value; }

  static INTERBLOCK_DEVICE int exponent_of(double value) {
    return static_cast<int>(to_bits(value) >> fraction & 0x7FF) - bias;
  }

  int lowest_;
};

}  // namespace interblock::detail
