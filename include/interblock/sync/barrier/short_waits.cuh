// The end of a short wait, where every instruction delays the next round.
#pragma once

#include <interblock/core/detail/values.cuh>

namespace interblock::detail {

/// A bounded number of polls by all lanes of the group's first warp, until one succeeds in all. They leave together,
/// which is quicker than it is for some lanes to rejoin the others.
template <class Group, class Ready>
INTERBLOCK_DEVICE bool poll_in_step(Ready ready) {
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return poll_briefly(ready);
  } else {
    return poll_briefly([&] { return __all_sync(all_lanes, static_cast<int>(ready())) != 0; });
  }
}

}  // namespace interblock::detail
