#include "reals.hpp"

#include <algorithm>
#include <cmath>

namespace interblock::sim::ptx {
namespace {

int bias_of(const type& format) { return (1 << (format.exponent - 1)) - 1; }

/// tf32 leaves the low bits of its word unused.
int unused_bits(const type& format) { return format.width - 1 - format.exponent - format.mantissa; }

/// The bits of the least magnitude that is not finite. e4m3 has no infinity, and only one NaN.
u64 first_not_finite(const type& format) {
  return format.exponent == 4 ? low_bits(7) : low_bits(format.exponent) << format.mantissa;
}

}  // namespace

long double rounded_to_integer(long double value, rounding mode) {
  switch (mode) {
    case rounding::nearest_even:
      return std::rint(value);
    case rounding::toward_zero:
      return std::trunc(value);
    case rounding::down:
      return std::floor(value);
    case rounding::up:
      return std::ceil(value);
    default:
      return std::round(value);
  }
}

double value_of(const type& format, u64 bits, int index) {
  if (format.width == 64) return same_bits<double>(bits);
  bits = bits >> (index * format.width) & low_bits(format.width);
  if (format.exponent == 8) return same_bits<float>((bits & ~low_bits(unused_bits(format))) << (32 - format.width));
  const u64 magnitude = bits & low_bits(format.width - 1);
  const double sign = bits == magnitude ? 1 : -1;
  if (magnitude >= first_not_finite(format))
    return std::copysign((magnitude & low_bits(format.mantissa)) == 0 ? INFINITY : NAN, sign);
  // With its fields in a double's, the number is off only by the difference of the biases.
  return sign * same_bits<double>(magnitude << (52 - format.mantissa)) *
         same_bits<double>(u64{2046U - bias_of(format)} << 52);
}

u64 bits_of(const type& format, long double value, rounding mode, bool stay_finite) {
  const int unused = unused_bits(format);
  if (std::isnan(value)) return low_bits(format.width - 1) >> unused << unused;
  const bool is_negative = std::signbit(value);
  u64 magnitude = first_not_finite(format);
  if (std::isfinite(value)) {
    // A carry out of the mantissa raises the exponent, as it should.
    const int least = 1 - bias_of(format);
    const int exponent = value == 0 ? least : std::clamp(std::ilogb(value), least, bias_of(format) + 2);
    const long double units = std::fabs(rounded_to_integer(std::ldexp(value, format.mantissa - exponent), mode));
    magnitude = (static_cast<u64>(exponent - least) << format.mantissa) + static_cast<u64>(std::min(units, 0x1p54L));
    stay_finite = stay_finite || mode == rounding::toward_zero || mode == (is_negative ? rounding::up : rounding::down);
  }
  magnitude = std::min(magnitude, first_not_finite(format) - (stay_finite ? 1 : 0));
  return u64{is_negative} << (format.width - 1) | magnitude << unused;
}

}  // namespace interblock::sim::ptx
