// The scope, memory order and value of an atomic access, as all parts of the simulator pass them on. Not public.
#pragma once

#include <cstdint>

namespace interblock::sim::detail {

enum class scope : std::uint8_t { block, cluster, device, system };
enum class order : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };

/// The value of an atomic access of up to 16 bytes, zero-extended.
struct bits {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  friend bool operator==(bits a, bits b) { return a.low == b.low && a.high == b.high; }
  friend bool operator!=(bits a, bits b) { return !(a == b); }
};

}  // namespace interblock::sim::detail
