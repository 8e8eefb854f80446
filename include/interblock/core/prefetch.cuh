// A hint for memory that a block will need.
#pragma once

#include <interblock/platform/device.cuh>

namespace interblock {

/// Starts to bring the bytes around an `address` in global memory into L2, and waits for nothing. Any thread may call
/// it at any time: it reads nothing, and orders nothing.
INTERBLOCK_DEVICE void prefetch(const void* address) { detail::platform::prefetch(address); }

}  // namespace interblock
