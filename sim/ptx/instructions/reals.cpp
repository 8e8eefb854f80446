// Arithmetic on reals. The host computes f32 and f64 in their own types, and the types of 16 bits in `long double`,
// which is wide enough for one more rounding to do no harm. An approximate instruction gives the result that is rounded
// correctly, which is within PTX's bounds but may differ from a GPU's in its last bits.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "../decoder.hpp"

namespace interblock::sim::ptx {
namespace {

struct real_form {
  type format;
  rounding direction;
  int mode;  // the same, as in <cfenv>
  bool flushes;
  bool saturates;
  bool has_floor;

  explicit real_form(decoder& d) : format(d.take_real_type()) {
    constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    direction = static_cast<rounding>(d.take_one({"rn", "rz", "rm", "rp"}, 0));
    mode = modes[static_cast<int>(direction)];
    flushes = d.take("ftz");
    saturates = d.take("sat");
    has_floor = d.take("relu");
    require(format.width == 16 ? mode == FE_TONEAREST : format.mantissa >= 23);
  }

  [[nodiscard]] u64 magnitude(u64 bits) const { return bits & low_bits(format.width - 1); }
  [[nodiscard]] u64 least_normal() const { return u64{1} << format.mantissa; }
  /// A GPU rounds as if exponents had no bound, and then flushes. So fewer results reach the least normal number.
  [[nodiscard]] bool is_tiny(long double exact) const {
    return magnitude(bits_of(format, 2 * exact, direction)) < 2 * least_normal();
  }

  template <class Real>
  [[nodiscard]] Real source(u64 bits) const {
    if (flushes) bits = flushed(format, bits & low_bits(format.width));
    if constexpr (std::is_same_v<Real, long double>)
      return value_of(format, bits);
    else
      return same_bits<Real>(bits);
  }

  template <class Real>
  [[nodiscard]] u64 result(Real value) const {
    if (saturates) value = value > 0 ? std::min<Real>(value, 1) : 0;
    if (has_floor && std::signbit(value) && !std::isnan(value)) value = 0;
    const u64 bits =
        std::is_same_v<Real, long double> || std::isnan(value) ? bits_of(format, value) : same_bits<u64>(value);
    return flushes ? flushed(format, bits) : bits;
  }
};

/// Being volatile keeps the computation between the two changes of the rounding mode.
template <class Real, class Compute>
Real in_mode(int mode, Compute compute, volatile Real a, volatile Real b, volatile Real c) {
  std::fesetround(mode);
  const volatile Real result = compute(Real{a}, Real{b}, Real{c});
  std::fesetround(FE_TONEAREST);
  return result;
}

template <class Real, class Compute>
action compute_as(decoder& d, const real_form& form, std::size_t sources, Compute compute) {
  const auto source = [&](std::size_t i) { return i <= sources ? d.in(i) : operand{}; };
  return [=, to = d.out(0), first = source(1), second = source(2), third = source(3)](frame& f) {
    u64 result = 0;
    for (int shift = 0; shift < form.format.count * form.format.width; shift += form.format.width) {
      const Real a = form.source<Real>(f[first] >> shift), b = form.source<Real>(f[second] >> shift),
                 c = form.source<Real>(f[third] >> shift);
      u64 bits =
          form.result<Real>(form.mode == FE_TONEAREST ? compute(a, b, c) : in_mode<Real>(form.mode, compute, a, b, c));
      if (form.flushes && form.magnitude(bits) == form.least_normal()) {
        if (form.is_tiny(compute(1.0L * a, 1.0L * b, 1.0L * c))) bits ^= form.least_normal();
      }
      result |= bits << shift;
    }
    f.set(to, result);
  };
}

/// `compute` takes three numbers of any real type, of which the instruction has so many `sources`.
template <class Compute>
action real(decoder& d, std::size_t sources, Compute compute) {
  const real_form form{d};
  return form.format.width == 64   ? compute_as<double>(d, form, sources, compute)
         : form.format.width == 32 ? compute_as<float>(d, form, sources, compute)
                                   : compute_as<long double>(d, form, sources, compute);
}

action approximate(decoder& d, long double (*function)(long double)) {
  require(d.take("approx"));
  return real(d, 1, [=](auto a, auto, auto) { return static_cast<decltype(a)>(function(a)); });
}

float fused(float a, float b, float c) { return std::fma(a, b, c); }
double fused(double a, double b, double c) { return std::fma(a, b, c); }

/// The product is exact. If the sum is not, a small step toward the exact one takes it off any tie of the narrow type.
long double fused(long double a, long double b, long double c) {
  const long double product = a * b, sum = product + c;
  const long double of_c = sum - product, error = (product - (sum - of_c)) + (c - of_c);
  return error == 0 || !std::isfinite(sum) ? sum : sum + std::copysign(sum * 0x1p-62L, error);
}

action multiply_and_add(decoder& d) {
  return real(d, 3, [](auto a, auto b, auto c) { return fused(a, b, c); });
}

action divide(decoder& d) {
  const bool is_by_reciprocal = d.take_one({"approx", "full"}) == 0;  // which is 0 for a very large divisor
  return real(d, 2,
              [=](auto a, auto b, auto) { return is_by_reciprocal && std::fabs(b) > 0x1p126F ? a * (0 / b) : a / b; });
}

template <bool ForGreater>
action choose_real(decoder& d) {
  const bool keeps_nan = d.take("NaN");
  const bool by_magnitude = d.take("xorsign") && d.take("abs");
  return real(d, 2, [=](auto a, auto b, auto) {
    const bool signs_differ = std::signbit(a) != std::signbit(b);
    if (by_magnitude) a = std::fabs(a), b = std::fabs(b);
    const bool is_less = a < b || (a == b && std::signbit(a));
    const auto chosen = std::isnan(a) || std::isnan(b) ? (std::isnan(a) == keeps_nan ? a : b)
                        : is_less == ForGreater        ? b
                                                       : a;
    return by_magnitude && signs_differ ? -chosen : chosen;
  });
}

action copy_sign(decoder& d) {
  return d.pure([magnitude = low_bits(d.take_real_type().width - 1)](u64 a, u64 b) {
    return (a & ~magnitude) | (b & magnitude);
  });
}

action test_property(decoder& d) {
  const int property = d.need_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  return d.pure([=, t = d.take_real_type()](u64 a) {
    const double value = value_of(t, a);
    const bool is_subnormal = flushed(t, t.extended(a)) != t.extended(a);
    const bool properties[] = {std::isfinite(value),
                               std::isinf(value),
                               !std::isnan(value),
                               std::isnan(value),
                               std::isfinite(value) && !is_subnormal,
                               is_subnormal};
    return properties[property];
  });
}

}  // namespace

void add_real_opcodes(opcode_table& table) {
  table.insert({{"fma", multiply_and_add},
                {"mad", multiply_and_add},
                {"div", divide},
                {"min", choose_real<false>},
                {"max", choose_real<true>},
                {"copysign", copy_sign},
                {"testp", test_property}});
  table["add"] = [](decoder& d) { return real(d, 2, [](auto a, auto b, auto) { return a + b; }); };
  table["sub"] = [](decoder& d) { return real(d, 2, [](auto a, auto b, auto) { return a - b; }); };
  table["mul"] = [](decoder& d) { return real(d, 2, [](auto a, auto b, auto) { return a * b; }); };
  table["neg"] = [](decoder& d) { return real(d, 1, [](auto a, auto, auto) { return -a; }); };
  table["abs"] = [](decoder& d) { return real(d, 1, [](auto a, auto, auto) { return std::fabs(a); }); };
  table["rcp"] = [](decoder& d) { return d.take("approx"), real(d, 1, [](auto a, auto, auto) { return 1 / a; }); };
  table["sqrt"] = [](decoder& d) {
    return d.take("approx"), real(d, 1, [](auto a, auto, auto) { return std::sqrt(a); });
  };
  table["rsqrt"] = [](decoder& d) { return approximate(d, [](long double a) { return 1 / std::sqrt(a); }); };
  table["sin"] = [](decoder& d) { return approximate(d, sinl); };
  table["cos"] = [](decoder& d) { return approximate(d, cosl); };
  table["lg2"] = [](decoder& d) { return approximate(d, log2l); };
  table["ex2"] = [](decoder& d) { return approximate(d, exp2l); };
  table["tanh"] = [](decoder& d) { return approximate(d, tanhl); };
}

}  // namespace interblock::sim::ptx
