// Logic, shifts, and operations on bits and bytes. Of a predicate's slot only the lowest bit counts.
#include <algorithm>

#include "../decoder.hpp"

namespace interblock::sim::ptx {
namespace {

u64 shifted_left(u64 bits, u64 count) { return count >= 64 ? 0 : bits << count; }
u64 shifted_right(u64 bits, u64 count) { return count >= 64 ? 0 : bits >> count; }
int bit_length(u64 bits) { return bits == 0 ? 0 : 64 - __builtin_clzll(bits); }

template <class Operation>
action logic(decoder& d) {
  return d.take_integer_type(), d.pure([](u64 a, u64 b) { return Operation{}(a, b); });
}

action look_up_three(decoder& d) {
  return d.take_integer_type(), d.pure([](u64 a, u64 b, u64 c, u64 table) {
    u64 result = 0;
    for (int row = 0; row < 8; ++row)
      result |= (table >> row & 1) == 0
                    ? 0
                    : ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    return result;
  });
}

action shift_right(decoder& d) {
  return d.pure([t = d.take_integer_type()](u64 a, u64 b) {
    const u64 sign = t.less(t.extended(a), 0) ? ~u64{0} : 0;
    return shifted_right(t.extended(a) ^ sign, static_cast<u32>(b)) ^ sign;
  });
}

/// A count of bits, under `.clamp` or `.wrap`.
auto take_limit(decoder& d) {
  return [clamps = d.need_one({"wrap", "clamp"}) == 1](u64 count) {
    return clamps ? std::min<u32>(count, 32) : count % 32;
  };
}

action funnel_shift(decoder& d) {
  d.take_integer_type();
  return d.pure([is_right = d.need_one({"l", "r"}) == 1, limited = take_limit(d)](u64 a, u64 b, u64 c) {
    const u64 both = b << 32 | static_cast<u32>(a);
    return is_right ? both >> limited(c) : both << limited(c) >> 32;
  });
}

action find_highest(decoder& d) {
  return d.pure([t = d.take_integer_type(), gives_shift = d.take("shiftamt")](u64 a) -> u64 {
    const int length = bit_length(t.less(t.extended(a), 0) ? ~t.extended(a) : t.extended(a));
    return length != 0 && gives_shift ? t.width - length : length - 1;
  });
}

action find_nth(decoder& d) {
  return d.take_integer_type(), d.pure([](u64 mask, u64 base, u64 offset) -> u64 {
    const s64 count = static_cast<std::int32_t>(offset);
    s64 left = count == 0 ? 1 : std::abs(count);
    for (u32 at = base; at < 32; at += count < 0 ? -1 : 1) {
      if ((mask >> at & 1) != 0 && --left == 0) return at;
      if (count == 0) break;
    }
    return ~u64{0};
  });
}

action reverse(decoder& d) {
  return d.pure([t = d.take_integer_type()](u64 a) {
    u64 result = 0;
    for (int i = 0; i < t.width; ++i) result = result << 1 | (a >> i & 1);
    return result;
  });
}

/// A field's position or length. PTX takes the lowest byte, but for 64 bits a GPU takes the whole number.
u64 field_size(const type& t, u64 given) { return t.width == 64 ? static_cast<u32>(given) : given & 0xFF; }

action extract_field(decoder& d) {
  return d.pure([t = d.take_integer_type()](u64 a, u64 b, u64 c) -> u64 {
    const u64 position = field_size(t, b), length = field_size(t, c);
    if (length == 0) return 0;
    const u64 last = std::min<u64>(position + length, t.width) - 1;
    const u64 kept = position > last ? 0 : low_bits(last - position + 1);
    return (shifted_right(a, position) & kept) | (t.is_signed() && (a >> last & 1) != 0 ? ~kept : 0);
  });
}

action insert_field(decoder& d) {
  return d.pure([t = d.take_integer_type()](u64 a, u64 b, u64 position, u64 length) {
    const u64 field = shifted_left(low_bits(field_size(t, length)), field_size(t, position));
    return (b & ~field) | (shifted_left(a, field_size(t, position)) & field);
  });
}

action extend(decoder& d) {
  return d.pure([kind = d.take_integer_type().kind, limited = take_limit(d)](u64 a, u64 b) {
    return limited(b) == 0 ? 0 : type{kind, static_cast<int>(limited(b))}.extended(a);
  });
}

action make_mask(decoder& d) {
  d.take_integer_type();
  return d.pure(
      [limited = take_limit(d)](u64 position, u64 length) { return low_bits(limited(length)) << limited(position); });
}

action permute(decoder& d) {
  // For each mode, and each value of the selector's two low bits, the selector of the plain form.
  static constexpr u32 selectors[6][4] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                          {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                          {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  d.take_integer_type();
  return d.pure([mode = d.take_one({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})](u64 a, u64 b, u64 c) {
    const u64 both = b << 32 | static_cast<u32>(a);
    u64 result = 0;
    for (u64 i = 0, selector = mode < 0 ? c : selectors[mode][c % 4]; i < 4; ++i, selector >>= 4) {
      const u64 byte = both >> (selector % 8 * 8) & 0xFF;
      result |= ((selector & 8) != 0 ? (byte >> 7) * 0xFF : byte) << (8 * i);
    }
    return result;
  });
}

}  // namespace

void add_bit_opcodes(opcode_table& table) {
  table.insert({{"and", logic<std::bit_and<>>},
                {"or", logic<std::bit_or<>>},
                {"xor", logic<std::bit_xor<>>},
                {"lop3", look_up_three},
                {"shr", shift_right},
                {"shf", funnel_shift},
                {"bfind", find_highest},
                {"fns", find_nth},
                {"brev", reverse},
                {"bfe", extract_field},
                {"bfi", insert_field},
                {"szext", extend},
                {"bmsk", make_mask},
                {"prmt", permute}});
  table["not"] = [](decoder& d) { return d.take_integer_type(), d.pure([](u64 a) { return ~a; }); };
  table["cnot"] = [](decoder& d) { return d.pure([t = d.take_integer_type()](u64 a) { return t.extended(a) == 0; }); };
  table["shl"] = [](decoder& d) {
    return d.take_integer_type(), d.pure([](u64 a, u64 b) { return shifted_left(a, static_cast<u32>(b)); });
  };
  table["popc"] = [](decoder& d) {
    return d.pure([t = d.take_integer_type()](u64 a) { return __builtin_popcountll(t.extended(a)); });
  };
  table["clz"] = [](decoder& d) {
    return d.pure([t = d.take_integer_type()](u64 a) { return t.width - bit_length(t.extended(a)); });
  };
}

}  // namespace interblock::sim::ptx
