// The bits of all real types, to and from numbers.
#pragma once

#include <cstring>

#include "parser/types.hpp"

namespace interblock::sim::ptx {

template <class To, class From>
To same_bits(From from) {
  To to{};
  std::memcpy(static_cast<void*>(&to), static_cast<const void*>(&from),
              sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

/// In the order of PTX's rn, rz, rm, rp and rna.
enum class rounding : std::uint8_t { nearest_even, toward_zero, down, up, nearest_away };

long double rounded_to_integer(long double value, rounding mode);

/// Of number `index` in a packed type.
double value_of(const type& format, u64 bits, int index = 0);

/// One number. If it is to `stay_finite`, the largest finite one stands for all beyond it.
u64 bits_of(const type& format, long double value, rounding mode = rounding::nearest_even, bool stay_finite = false);

/// Replaces one subnormal number by a zero of its sign.
inline u64 flushed(const type& format, u64 bits) {
  const u64 sign = u64{1} << (format.width - 1);
  return (bits & (sign - 1)) >> (format.width - 1 - format.exponent) == 0 ? bits & sign : bits;
}

}  // namespace interblock::sim::ptx
