// Barriers and the collectives of a warp.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// Takes an exiting thread out of its block's counts, and completes the meetings that waited only for it.
void leave_collectives(thread& leaver);

}  // namespace interblock::sim::detail
