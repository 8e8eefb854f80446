// Doubles as digits of a long fixed-point number. Digits add up without rounding, so their order does not matter.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// One of the digits. The number's bits stand for 2^-160 up to 2^87, which holds every float below 2^88 exactly.
class digit_place {
 public:
  static constexpr u32 count = 8;
  static constexpr int bits = 31;

  INTERBLOCK_DEVICE explicit digit_place(u32 index) : lowest_(lowest_of_all + static_cast<int>(index) * bits) {}

  /// False also for infinities and NaNs.
  static INTERBLOCK_DEVICE bool fits(double value) { return exponent_of(value) < lowest_of_all + int{count} * bits; }

  /// Whether all that is cut off 256 numbers is less than the last bit of this one.
  static INTERBLOCK_DEVICE bool is_ample(double value) { return exponent_of(value) >= lowest_of_all + fraction + 8; }

  static INTERBLOCK_DEVICE bool is_zero(double value) { return recast<u64>(value) << 1 == 0; }

  /// It has the sign of `value`.
  [[nodiscard]] INTERBLOCK_DEVICE int digit_of(double value) const {
    const u64 raw = recast<u64>(value);
    const u64 mantissa = (raw & (one - 1)) | one;  // zeros and subnormals lie far below the lowest digit
    const int up = exponent_of(value) - fraction - lowest_;
    const u32 moved =
        static_cast<u32>(up >= 0 ? mantissa << (up < bits ? up : bits) : mantissa >> (up > -63 ? -up : 63));
    const int size = static_cast<int>(moved & ((1U << bits) - 1));
    return raw >> 63 != 0 ? -size : size;
  }

  /// What a sum of such digits is worth, exactly. It is added to the mantissa of a number whose last bit is this
  /// place's lowest, which is quicker than a conversion and a product.
  [[nodiscard]] INTERBLOCK_DEVICE double worth_of(standard::int64_t digits) const {
    const u64 anchor = static_cast<u64>(lowest_ + fraction + bias) << fraction | one / 2;
    return recast<double>(anchor + static_cast<u64>(digits)) - recast<double>(anchor);
  }

 private:
  static constexpr int lowest_of_all = -160;
  static constexpr int fraction = 52;
  static constexpr int bias = 1023;
  static constexpr u64 one = u64{1} << fraction;

  template <class To, class From>
  static INTERBLOCK_DEVICE To recast(From from) {
    To to;
    INTERBLOCK_MEMCPY(&to, &from, sizeof to);
    return to;
  }

  static INTERBLOCK_DEVICE int exponent_of(double value) {
    return static_cast<int>(recast<u64>(value) >> fraction & 0x7FF) - bias;
  }

  int lowest_;
};

}  // namespace interblock::detail
