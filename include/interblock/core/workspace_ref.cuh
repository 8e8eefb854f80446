// The handle of a workspace.
#pragma once

#include <interblock/core/detail/launch_needs.cuh>

namespace interblock {

/// The handle of a workspace that a kernel takes by value and passes to `enter`.
class workspace_ref {
  friend struct detail::access;
  INTERBLOCK_HOST_DEVICE constexpr detail::launch_needs needs() { return {&view_}; }

  detail::workspace_view view_;
};

}  // namespace interblock
