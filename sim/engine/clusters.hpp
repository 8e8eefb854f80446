// Distributed shared memory: the blocks of a cluster can access the dynamic shared memory of each other.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// The block whose dynamic shared memory `by` is about to access, or null if the address lies elsewhere. If that block
/// has not started or has exited, this function adds a finding and stops the launch.
block* shared_memory_owner(thread& by, const void* address, const void* code);

/// The rank in the caller's cluster of the block whose dynamic shared memory holds `address`. Traps if there is none.
u32 rank_holding_or_trap(thread& caller, const void* address);

}  // namespace interblock::sim::detail
