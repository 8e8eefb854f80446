// Clusters: the memory that their blocks share, mbarriers, and asynchronous stores.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// The block whose dynamic shared memory `by` is about to access, or null if the address lies elsewhere. If that block
/// has not started, or has exited, it is a finding and the launch ends.
block* reach(thread& by, const void* address, const void* code);

/// Writes the value, and counts its bytes at the mbarrier.
void deliver(const parcel& arrived);

}  // namespace interblock::sim::detail
