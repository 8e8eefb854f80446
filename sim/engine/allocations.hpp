// The memory that counts as the device's.
//
// Device memory is ordinary memory of the host process, so the engine cannot tell it by its address. Whoever allocates
// device memory enters it here. The checker then follows accesses to it, and the search for deadlocks reads it.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// By start address, in descending order, so that `lower_bound` finds the allocation at or before an address.
using allocation_map = std::map<const void*, span, std::greater<>>;

inline allocation_map& allocations() {
  static auto* const all = new allocation_map;  // never destroyed: static objects may free memory until the very end
  return *all;
}

inline bool is_allocated(const void* address) {
  const auto found = allocations().lower_bound(address);
  return found != allocations().end() && found->second.holds(address);
}

}  // namespace interblock::sim::detail
