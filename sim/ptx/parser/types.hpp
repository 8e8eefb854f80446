// PTX's types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace interblock::sim::ptx {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s64 = std::int64_t;

constexpr u64 low_bits(u64 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr u64 round_up(u64 size, u64 unit) { return (size + unit - 1) / unit * unit; }

struct type {
  enum class family : std::uint8_t { untyped, unsigned_integer, signed_integer, real, predicate };

  family kind;
  int width;         // of one number, in bits
  int count = 1;     // 2 for a packed pair
  int exponent = 0;  // the bits of a real's fields
  int mantissa = 0;

  [[nodiscard]] bool is_real() const { return kind == family::real; }
  [[nodiscard]] bool is_signed() const { return kind == family::signed_integer; }
  [[nodiscard]] u64 bytes() const { return (width * count + 7) / 8; }

  /// A register's bits beyond the type mean nothing. This fills them with zeros, or with the sign of a signed integer.
  [[nodiscard]] u64 extended(u64 bits) const {
    const int spare = 64 - width * count;
    return is_signed() ? static_cast<s64>(bits << spare) >> spare : bits << spare >> spare;
  }

  /// For two integers that are extended.
  [[nodiscard]] bool less(u64 a, u64 b) const {
    return is_signed() ? static_cast<s64>(a) < static_cast<s64>(b) : a < b;
  }
};

/// The name has no dot.
std::optional<type> type_named(std::string_view name);

enum class space : std::uint8_t { generic, global, constant, local, parameter, shared, cluster_shared };

std::optional<space> space_named(std::string_view name);

}  // namespace interblock::sim::ptx
