// Hands out the block's dynamic shared memory.
//
// The kernel reaches its own dynamic shared memory from the start, as `extern __shared__` gives it. So the library
// allocates from the end downwards, like a stack. `enter` takes the first bytes, for whatever must last until the block
// exits, and notes their number in `entry_kind::shared_taken`. A later user gets the bytes below those.
//
//     | the kernel's own | unused | a later user's | taken by enter |
//
// On the host, `launch` adds up the same sizes. Every size is a multiple of 16.
#pragma once

#include <interblock/core/detail/fault.cuh>

namespace interblock::detail {

/// Returns the start of `bytes` that lie below the `taken` ones. It is the same in all blocks of a launch.
INTERBLOCK_DEVICE u8* allocate_shared(u32 taken, u32 bytes) {
  return platform::dynamic_shared() + ((platform::dynamic_shared_bytes() - taken - bytes) & ~u32{sizeof(u128) - 1});
}

INTERBLOCK_DEVICE bool has_shared(u32 bytes) { return platform::dynamic_shared_bytes() >= bytes; }

/// Ends the block unless the launch has that many `bytes` in all. `code` and `object` say who needs them.
INTERBLOCK_DEVICE void require_shared(const block_group& block, u32 bytes, fault_code code, u32 object = no_object) {
  if (!has_shared(bytes))
    abandon(block, {fault_kind::too_little_shared, code, object, 0, bytes, platform::dynamic_shared_bytes()});
}

}  // namespace interblock::detail
