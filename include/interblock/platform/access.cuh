// The library's way into the private parts of its public classes.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// A public class befriends this struct, and keeps what other parts of the library need in a member `view_`.
struct access {
  template <class Handle>
  static INTERBLOCK_HOST_DEVICE constexpr auto& view(Handle& handle) {
    return handle.view_;
  }

  /// Calls the private `needs()` of a kernel's argument. For any other type this function does not exist.
  template <class Argument>
  static INTERBLOCK_HOST_DEVICE constexpr auto needs(Argument& argument) -> decltype(argument.needs()) {
    return argument.needs();
  }
};

}  // namespace interblock::detail
