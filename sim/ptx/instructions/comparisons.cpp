// Comparisons and selections.
#include <cmath>

#include "../decoder.hpp"

namespace interblock::sim::ptx {
namespace {

class comparison {
 public:
  /// The type of the sources is the next that `d` has.
  explicit comparison(decoder& d)
      : format(d.take_type()), flushes_(d.take("ftz")), combination_(d.take_one({"and", "or", "xor"})) {
    // A bit for each outcome that makes it true: less, equal, greater, unordered.
    constexpr int outcomes[] = {2, 5, 1, 3, 4, 6, 1, 3, 4, 6, 10, 13, 9, 11, 12, 14, 7, 8};
    outcomes_ = outcomes[d.need_one({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu",
                                     "leu", "gtu", "geu", "num", "nan"})];
    require(format.width <= 64);
    a_ = d.in(1), b_ = d.in(2);
    if (combination_ >= 0) c_ = d.in(3);
  }

  /// For number `index` of a packed type.
  [[nodiscard]] bool holds(const frame& f, int index) const {
    if (!format.is_real()) {
      const u64 a = format.extended(f[a_]), b = format.extended(f[b_]);
      return (outcomes_ & (a == b ? 2 : format.less(a, b) ? 1 : 4)) != 0;
    }
    const auto number = [&](u64 bits) {
      bits = bits >> (index * format.width) & low_bits(format.width);
      return value_of(format, flushes_ ? flushed(format, bits) : bits);
    };
    const double a = number(f[a_]), b = number(f[b_]);
    return (outcomes_ & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
  }

  [[nodiscard]] bool combined(const frame& f, bool own) const {
    return combination_ < 0    ? own
           : combination_ == 0 ? own && f.holds(c_)
           : combination_ == 1 ? own || f.holds(c_)
                               : own != f.holds(c_);
  }

  type format;

 private:
  bool flushes_;
  int combination_;
  int outcomes_;
  operand a_, b_, c_;
};

action set_predicate(decoder& d) {
  const comparison test{d};
  const std::vector<u32> results = d.outs(0);
  require(results.size() == 1 || results.size() == 2);
  if (results.size() == 1) return [=, to = results[0]](frame& f) { f.set(to, test.combined(f, test.holds(f, 0))); };
  return [=](frame& f) {
    const bool first = test.combined(f, test.holds(f, 0));
    f.set(results[1], test.combined(f, test.format.count == 2 ? test.holds(f, 1) : !test.holds(f, 0)));
    f.set(results[0], first);
  };
}

action set_number(decoder& d) {
  const type result = d.take_type();
  const comparison test{d};
  const int width = test.format.count == 2 ? test.format.width : result.width;
  const u64 truth = result.is_real() ? bits_of(result, 1) : low_bits(width);
  return [=, to = d.out(0)](frame& f) {
    u64 bits = 0;
    for (int i = 0; i < test.format.count; ++i) bits |= test.combined(f, test.holds(f, i)) ? truth << (i * width) : 0;
    f.set(to, bits);
  };
}

action select(decoder& d) {
  require(d.take_type().width <= 64);
  return d.pure([](u64 a, u64 b, u64 c) { return (c & 1) != 0 ? a : b; });
}

action select_by_sign(decoder& d) {
  require(d.take_type().width <= 64);
  return d.pure([t = d.take_type(), flushes = d.take("ftz")](u64 a, u64 b, u64 c) {
    c = static_cast<u32>(c);
    return (t.is_real() ? value_of(t, flushes ? flushed(t, c) : c) >= 0 : c >> 31 == 0) ? a : b;
  });
}

}  // namespace

void add_comparison_opcodes(opcode_table& table) {
  table.insert({{"setp", set_predicate}, {"set", set_number}, {"selp", select}, {"slct", select_by_sign}});
}

}  // namespace interblock::sim::ptx
