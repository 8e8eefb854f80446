// `atom` and `red`.
#include "../../engine/atomics.hpp"

#include "../../engine/scheduler.hpp"
#include "../addresses.hpp"
#include "accesses.hpp"

namespace interblock::sim::ptx {
namespace {

enum class operation : std::uint8_t {
  add,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  increment,
  decrement,
  exchange,
  compare
};

struct atomic_form {
  explicit atomic_form(decoder& d)
      : what(
            static_cast<operation>(d.need_one({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"}))),
        element(d.take_type()),
        elements(d.take_vector()),
        where(d.take_space()),
        ordering(d.take_order().value_or(order::relaxed)),
        thread_scope(d.take_scope().value_or(scope::device)) {
    d.take("noftz"), d.take_hints();
    require(element.is_real() ? what <= operation::max
                              : elements == 1 && (element.width <= 64 || what >= operation::exchange));
  }

  /// Only a sum of f32 in global memory flushes subnormal numbers to zero.
  [[nodiscard]] u64 on_reals(u64 old, u64 given, bool in_global) const {
    const auto flush = [&](u64 bits) {
      return element.width == 32 && in_global ? flushed(element, static_cast<u32>(bits)) : bits;
    };
    u64 result = 0;
    for (int i = 0; i < element.count; ++i) {
      const double a = value_of(element, flush(old), i), b = value_of(element, flush(given), i);
      const double value = what == operation::add   ? a + b
                           : what == operation::min ? __builtin_fmin(a, b)
                                                    : __builtin_fmax(a, b);
      result |= flush(bits_of(element, value)) << (i * element.width);
    }
    return result;
  }

  [[nodiscard]] u64 on_integers(u64 old, u64 given) const {
    const u64 a = element.extended(old), b = element.extended(given);
    const u64 results[] = {a + b, element.less(a, b) ? a : b, element.less(a, b) ? b : a, a & b, a | b,
                           a ^ b, a >= b ? 0 : a + 1,         a == 0 || a > b ? b : a - 1};
    return results[static_cast<int>(what)] & low_bits(element.width);
  }

  operation what;
  type element;
  int elements;
  space where;
  order ordering;
  scope thread_scope;
};

template <bool Reduces>
action modify(decoder& d) {
  const atomic_form form{d};
  const std::size_t at = Reduces ? 0 : 1;
  const std::size_t slots = form.element.width == 128 ? 2 : form.elements;
  const std::vector<u32> results = Reduces ? std::vector<u32>(slots, fixed_slot::sink) : d.outs(0);
  const std::vector<operand> firsts = d.ins(at + 1);
  const std::vector<operand> seconds = form.what == operation::compare ? d.ins(at + 2) : firsts;
  require(results.size() == slots && firsts.size() == slots && seconds.size() == slots);
  return [=, address = d.address(at)](frame& f) {
    const u64 bytes = form.element.bytes();
    const char* memory = reach(f, form.where, f[address], bytes * form.elements, bytes * form.elements);
    const bool in_global = form.element.is_real() && !to_shared(f, reinterpret_cast<u64>(memory));
    for (int i = 0; i < form.elements; ++i) {
      const auto read = [&](const std::vector<operand>& sources) {
        return bytes == 16 ? detail::bits{f[sources[0]], f[sources[1]]}
                           : detail::bits{f[sources[i]] & low_bits(8 * bytes), 0};
      };
      const detail::bits first = read(firsts), second = read(seconds);
      const auto apply = [&](detail::bits old) -> std::optional<detail::bits> {
        if (form.what == operation::compare && old != first) return std::nullopt;
        if (form.what >= operation::exchange) return second;
        return detail::bits{form.element.is_real() ? form.on_reals(old.low, first.low, in_global)
                                                   : form.on_integers(old.low, first.low),
                            0};
      };
      const detail::atomic_access access{memory + i * bytes, bytes, form.ordering, form.thread_scope,
                                         f.thread.self.instruction};
      release_if_for_host(access);
      const detail::bits old =
          detail::modify_for(detail::engine_call{}.caller, access, std::ref(apply), Reduces, form.ordering);
      if (!Reduces) acquire_if_from_host(access);
      f.set(results[i], old.low);
      if (bytes == 16) f.set(results[1], old.high);
    }
    f.thread.has_stored = true;
  };
}

}  // namespace

void add_atomic_opcodes(opcode_table& table) { table.insert({{"atom", modify<false>}, {"red", modify<true>}}); }

}  // namespace interblock::sim::ptx
