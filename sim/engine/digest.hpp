// A 64-bit hash of some bytes, to tell whether the bytes have changed without keeping a copy.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace interblock::sim::detail {

class digest {
 public:
  void add(std::uint64_t number) {
    value_ = (value_ ^ number) * 0x9E3779B97F4A7C15ULL;
    value_ ^= value_ >> 32;
  }

  void add(const void* start, std::size_t bytes) {
    add(std::hash<std::string_view>{}({static_cast<const char*>(start), bytes}));
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 1;
};

}  // namespace interblock::sim::detail
