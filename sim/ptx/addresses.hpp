// From PTX's addresses to the host's.
//
// Generic addresses are the host's own, and so are those of global, constant and local memory and of parameters. Only
// shared memory has addresses of another kind, of 32 bits.
#pragma once

#include "machine.hpp"

namespace interblock::sim::ptx {

/// Between a generic address and one in the shared memory of the cluster.
std::optional<u64> to_shared(const frame& f, u64 generic);
u64 from_shared(const frame& f, u64 shared);

/// The state space that a generic address lies in. Whatever is not another's counts as global.
space space_of(const frame& f, u64 generic);

/// Returns the memory of an access, or ends the launch with a finding if it is misaligned or out of bounds.
char* reach(const frame& f, space where, u64 address, u64 bytes, u64 alignment);

}  // namespace interblock::sim::ptx
