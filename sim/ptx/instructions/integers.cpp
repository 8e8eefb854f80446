// Arithmetic on integers.
#include <algorithm>

#include "../decoder.hpp"

namespace interblock::sim::ptx {
namespace {

__extension__ using wide = __int128;
__extension__ using unsigned_wide = unsigned __int128;

wide widened(const type& t, u64 bits) {
  return t.is_signed() ? wide{static_cast<s64>(t.extended(bits))} : wide{t.extended(bits)};
}
u64 saturated_32(wide value) { return static_cast<u64>(std::clamp<wide>(value, INT32_MIN, INT32_MAX)); }

/// In the order of lo, hi and wide.
u64 part_of_product(const type& t, int part, u64 a, u64 b) {
  const unsigned_wide product = static_cast<unsigned_wide>(widened(t, a)) * static_cast<unsigned_wide>(widened(t, b));
  return static_cast<u64>(part == 1 ? product >> t.width : product);
}

/// The carry is that of an addition, also for a subtraction, which adds the complement and 1.
template <class First>
action add_with_carry(decoder& d, const type& t, bool subtracts, bool takes_carry, bool gives_carry, First first,
                      operand second) {
  return [=, to = d.out(0)](frame& f) {
    const u64 mask = low_bits(t.width);
    const bool carry = takes_carry ? f.thread.carry : subtracts;
    const unsigned_wide sum = unsigned_wide{first(f) & mask} + ((subtracts ? ~f[second] : f[second]) & mask) + carry;
    if (gives_carry) f.thread.carry = sum >> t.width != 0;
    f.set(to, static_cast<u64>(sum));
  };
}

template <bool Subtracts, bool TakesCarry>
action add(decoder& d) {
  const type t = d.take_integer_type();
  if (const bool gives_carry = d.take("cc"); gives_carry || TakesCarry)
    return add_with_carry(d, t, Subtracts, TakesCarry, gives_carry, [a = d.in(1)](frame& f) { return f[a]; }, d.in(2));
  if (d.take("sat"))
    return d.pure([=](u64 a, u64 b) { return saturated_32(widened(t, a) + (Subtracts ? -1 : 1) * widened(t, b)); });
  return d.pure([](u64 a, u64 b) { return Subtracts ? a - b : a + b; });
}

action multiply(decoder& d) {
  const type t = d.take_integer_type();
  const int part = d.need_one({"lo", "hi", "wide"});
  if (part != 1) return d.pure([=](u64 a, u64 b) { return t.extended(a) * t.extended(b); });
  return d.pure([=](u64 a, u64 b) { return part_of_product(t, part, a, b); });
}

template <bool TakesCarry>
action multiply_and_add(decoder& d) {
  const type t = d.take_integer_type();
  const int part = d.need_one({"lo", "hi", "wide"});
  if (const bool gives_carry = d.take("cc"); gives_carry || TakesCarry) {
    const auto product = [=, a = d.in(1), b = d.in(2)](frame& f) { return part_of_product(t, part, f[a], f[b]); };
    return add_with_carry(d, t, false, TakesCarry, gives_carry, product, d.in(3));
  }
  if (d.take("sat"))
    return d.pure(
        [=](u64 a, u64 b, u64 c) { return saturated_32(widened(t, part_of_product(t, part, a, b)) + widened(t, c)); });
  return d.pure([=](u64 a, u64 b, u64 c) { return part_of_product(t, part, a, b) + c; });
}

template <bool Adds>
action multiply_24(decoder& d) {
  const type t{d.take_integer_type().kind, 24};
  const int shift = 16 * d.need_one({"lo", "hi"});
  const auto product = [=](u64 a, u64 b) { return t.extended(a) * t.extended(b) >> shift; };
  return Adds ? d.pure([=](u64 a, u64 b, u64 c) { return product(a, b) + c; }) : d.pure(product);
}

/// PTX leaves a division by zero open. A GPU gives all ones.
template <bool ForRemainder>
action divide(decoder& d) {
  return d.pure([t = d.take_integer_type()](u64 a, u64 b) {
    if (t.extended(b) == 0) return ~u64{0};
    return static_cast<u64>(ForRemainder ? widened(t, a) % widened(t, b) : widened(t, a) / widened(t, b));
  });
}

template <bool ForGreater>
action choose(decoder& d) {
  return d.pure([t = d.take_integer_type(), has_floor = d.take("relu")](u64 a, u64 b) {
    const u64 chosen = t.extended(t.less(t.extended(a), t.extended(b)) == ForGreater ? b : a);
    return has_floor && t.less(chosen, 0) ? 0 : chosen;
  });
}

action absolute_difference(decoder& d) {
  return d.pure([t = d.take_integer_type()](u64 a, u64 b, u64 c) {
    return c + (t.less(t.extended(a), t.extended(b)) ? b - a : a - b);
  });
}

template <int Count>
action dot_product(decoder& d) {
  const int first = Count == 2 ? 2 * d.need_one({"lo", "hi"}) : 0;
  const type of_a{d.take_integer_type().kind, 32 / Count};
  const type of_b{d.take_integer_type().kind, 8};
  return d.pure([=](u64 a, u64 b, u64 c) {
    for (int i = 0; i < Count; ++i) c += of_a.extended(a >> (i * of_a.width)) * of_b.extended(b >> ((first + i) * 8));
    return c;
  });
}

}  // namespace

void add_integer_opcodes(opcode_table& table) {
  table.insert({{"add", add<false, false>},
                {"addc", add<false, true>},
                {"sub", add<true, false>},
                {"subc", add<true, true>},
                {"mul", multiply},
                {"mad", multiply_and_add<false>},
                {"madc", multiply_and_add<true>},
                {"mul24", multiply_24<false>},
                {"mad24", multiply_24<true>},
                {"div", divide<false>},
                {"rem", divide<true>},
                {"min", choose<false>},
                {"max", choose<true>},
                {"sad", absolute_difference},
                {"dp2a", dot_product<2>},
                {"dp4a", dot_product<4>}});
  table["neg"] = [](decoder& d) { return d.take_integer_type(), d.pure([](u64 a) { return 0 - a; }); };
  table["abs"] = [](decoder& d) {
    return d.pure([t = d.take_integer_type()](u64 a) { return t.less(t.extended(a), 0) ? 0 - a : a; });
  };
}

}  // namespace interblock::sim::ptx
