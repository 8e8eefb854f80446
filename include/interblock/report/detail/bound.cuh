// A limit on a number, in a form that constant expressions and device code can carry to the host.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// A number that the user gave, and the range that it must lie in.
struct bound {
  const char* what = nullptr;  // what the number counts, such as "blocks"
  u64 value = 0;
  u64 least = 0;
  u64 most = 0;

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr bool holds() const { return least <= value && value <= most; }
};

}  // namespace interblock::detail
