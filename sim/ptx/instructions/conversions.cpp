// `cvt`. A `long double` holds any source exactly.
#include <algorithm>
#include <cmath>

#include "../decoder.hpp"

namespace interblock::sim::ptx {
namespace {

class conversion {
 public:
  explicit conversion(decoder& d) : to(d.take_type()), from(d.take_type()) {
    require(to.width <= 64 && from.width <= 64);
    const int for_integer = d.take_one({"rni", "rzi", "rmi", "rpi"});
    makes_integer_ = for_integer >= 0;
    mode_ = static_cast<rounding>(makes_integer_ ? for_integer : d.take_one({"rn", "rz", "rm", "rp", "rna"}, 0));
    flushes_ = d.take("ftz");
    saturates_ = d.take("sat");
    stays_finite_ = d.take("satfinite");
    has_floor_ = d.take("relu");
  }

  [[nodiscard]] bool only_extends() const { return !to.is_real() && !from.is_real() && !saturates_; }

  /// Of number `index` in `bits`.
  u64 operator()(u64 bits, int index = 0) const {
    long double value = source(bits, index);
    if (makes_integer_) value = rounded_to_integer(value, mode_);
    return to.is_real() ? to_real(value) : to_integer(value);
  }

  type to;
  type from;

 private:
  [[nodiscard]] long double source(u64 bits, int index) const {
    if (from.is_signed()) return static_cast<s64>(from.extended(bits));
    if (!from.is_real()) return from.extended(bits);
    return value_of(from, flushes_ && from.width == 32 ? flushed(from, static_cast<u32>(bits)) : bits, index);
  }

  [[nodiscard]] u64 to_real(long double value) const {
    if (saturates_) value = value > 0 ? std::min(value, 1.0L) : 0;
    if (has_floor_ && std::signbit(value) && !std::isnan(value)) value = 0;
    const u64 bits = bits_of(to, value, mode_, stays_finite_);
    return flushes_ && to.width == 32 ? flushed(to, bits) : bits;
  }

  [[nodiscard]] u64 to_integer(long double value) const {
    if (std::isnan(value)) return from.width == 64 || to.width == 64 ? to.extended(u64{1} << (to.width - 1)) : 0;
    const long double most = low_bits(to.is_signed() ? to.width - 1 : to.width);
    value = std::clamp(value, to.is_signed() ? -most - 1 : 0, most);
    return to.is_signed() ? static_cast<s64>(value) : static_cast<u64>(value);
  }

  bool makes_integer_;
  rounding mode_;
  bool flushes_;
  bool saturates_;
  bool stays_finite_;
  bool has_floor_;
};

action convert(decoder& d) {
  const conversion how{d};
  if (how.only_extends())
    return d.pure([to = how.to, from = how.from](u64 a) { return to.extended(from.extended(a)); });
  require(how.from.count <= how.to.count);
  if (how.to.count == 1) return d.pure([=](u64 a) { return how(a); });
  if (how.from.count == 2) return d.pure([=](u64 a) { return how(a, 1) << how.to.width | how(a, 0); });
  return d.pure([=](u64 a, u64 b) { return how(a) << how.to.width | how(b); });
}

}  // namespace

void add_conversion_opcodes(opcode_table& table) { table["cvt"] = convert; }

}  // namespace interblock::sim::ptx
