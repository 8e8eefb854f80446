// The result of a call that may not succeed.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock {

/// A value, or false. From a `try_` form, false means "not yet". From the wait of a group smaller than the block it
/// means that the wait gave up: the fault is logged, and the caller should lead its block to the end of the kernel.
template <class T>
struct [[nodiscard]] outcome {
  T value;  ///< meaningless unless `ok`
  bool ok;  ///< whether the call succeeded

  /// Returns `ok`.
  INTERBLOCK_DEVICE explicit operator bool() const { return ok; }
};

/// The same for a call that has no value.
template <>
struct [[nodiscard]] outcome<void> {
  bool ok;  ///< whether the call succeeded

  /// Returns `ok`.
  INTERBLOCK_DEVICE explicit operator bool() const { return ok; }
};

}  // namespace interblock
