// The barriers of a block and of a cluster, and the collectives of a warp.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// Barriers do not wait for threads that have exited. This takes an exiting thread out of all counts, and completes the
/// barriers and collectives that waited only for that thread.
void leave_collectives(thread& leaver);

}  // namespace interblock::sim::detail
